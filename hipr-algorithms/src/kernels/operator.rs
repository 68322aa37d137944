//! The operators with which reductions and scans combine items.

use hipr::prelude::*;

/// An associative operation with an identity, for [`reduce`](crate::reduce) and the scans.
///
/// Items are combined in order, so the operation need not be commutative. A closure is shorter to write, but cannot
/// say that it is commutative or exact. The [crate's front page](crate) has an example.
pub trait Operator: DeviceCopy {
    /// The type of the items that it combines.
    type Value: Pod + DeviceCopy;

    /// Whether the operands of [`combine`](Self::combine) may be swapped. Setting this makes reductions faster.
    const COMMUTATIVE: bool = false;

    /// Whether the operation is exactly associative: every grouping of a sequence gives the same bits. Float arithmetic
    /// is not.
    ///
    /// Setting this lets a scan combine its tiles' totals in whichever grouping they arrive in. Otherwise a scan groups
    /// them the same way on every run.
    const EXACT: bool = false;

    /// Returns the identity element: combining it with any value leaves that value unchanged.
    fn identity(self) -> Self::Value;

    /// Combines two values, of which `left` comes first in the sequence.
    fn combine(self, left: Self::Value, right: Self::Value) -> Self::Value;
}

/// What a scan needs of an [`Operator`]. A pair of an identity and a closure has it too.
pub trait Operation: Copy {
    type Value: Pod;
    const EXACT: bool;

    fn identity(self) -> Self::Value;

    fn combine(self, left: Self::Value, right: Self::Value) -> Self::Value;
}

impl<O: Operator> Operation for O {
    type Value = O::Value;
    const EXACT: bool = O::EXACT;

    #[inline(always)]
    fn identity(self) -> O::Value {
        Operator::identity(self)
    }

    #[inline(always)]
    fn combine(self, left: O::Value, right: O::Value) -> O::Value {
        Operator::combine(self, left, right)
    }
}

impl<T: Pod, F: Fn(T, T) -> T> Operation for (T, &F) {
    type Value = T;
    const EXACT: bool = false;

    #[inline(always)]
    fn identity(self) -> T {
        self.0
    }

    #[inline(always)]
    fn combine(self, left: T, right: T) -> T {
        self.1(left, right)
    }
}

/// The [`Operator`] that [`Sum`](crate::Sum) is converted to. Signed integers use the kernels of the unsigned ones.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Add<T>([T; 0]);

impl<T> Add<T> {
    /// The only value of this type, which holds no data.
    pub const NEW: Self = Self([]);
}

/// The [`Operator`] that [`Min`](crate::Min) and [`Max`](crate::Max) are converted to.
///
/// It flips some bits of its operands, takes the minimum, and flips those bits back. The flip can reverse the order, or
/// let signed integers be compared as unsigned ones.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Extreme<T> {
    flip: T,
}

impl<T> Extreme<T> {
    /// Makes the operator that flips the bits set in `flip`. For a float, that must be the sign bit or none.
    pub const fn new(flip: T) -> Self {
        Self { flip }
    }
}

macro_rules! operators {
    ($($value:ty: $exact:literal, $zero:expr, $top:expr, |$a:ident, $b:ident| $add:expr, $xor:expr;)*) => {$(
        impl Operator for Add<$value> {
            type Value = $value;
            const COMMUTATIVE: bool = true;
            const EXACT: bool = $exact;

            #[inline(always)]
            fn identity(self) -> $value {
                $zero
            }

            #[inline(always)]
            fn combine(self, $a: $value, $b: $value) -> $value {
                $add
            }
        }

        impl Extreme<$value> {
            #[inline(always)]
            fn flipped(self, $a: $value) -> $value {
                let $b = self.flip;
                $xor
            }
        }

        impl Operator for Extreme<$value> {
            type Value = $value;
            const COMMUTATIVE: bool = true;
            const EXACT: bool = $exact;

            #[inline(always)]
            fn identity(self) -> $value {
                self.flipped($top)
            }

            #[inline(always)]
            fn combine(self, left: $value, right: $value) -> $value {
                self.flipped(self.flipped(left).min(self.flipped(right)))
            }
        }
    )*};
}

// Each line is a type, its `EXACT`, the identities of its sum and its minimum, and its addition and XOR.
operators! {
    u8: true, 0, u8::MAX, |a, b| a.wrapping_add(b), a ^ b;
    u16: true, 0, u16::MAX, |a, b| a.wrapping_add(b), a ^ b;
    u32: true, 0, u32::MAX, |a, b| a.wrapping_add(b), a ^ b;
    u64: true, 0, u64::MAX, |a, b| a.wrapping_add(b), a ^ b;
    f32: false, -0.0, f32::INFINITY, |a, b| a + b, f32::from_bits(a.to_bits() ^ b.to_bits());
    f64: false, -0.0, f64::INFINITY, |a, b| a + b, f64::from_bits(a.to_bits() ^ b.to_bits());
}
