//! What a reduction or a scan combines its items with.

use hipr::prelude::*;

/// An associative operation with an identity, for [`reduce`](crate::reduce) and the scans.
///
/// Items keep their order, so it need not be commutative. The [crate's front page](crate) has an example.
pub trait Operator: DeviceCopy {
    /// What it combines.
    type Value: Pod + DeviceCopy;

    /// Whether the two sides of [`combine`](Self::combine) may trade places. Saying so speeds reductions up.
    const COMMUTATIVE: bool = false;

    /// Whether no grouping of a sequence can change a bit of its result, which is untrue of float arithmetic.
    /// Saying so lets a scan group its tiles as they arrive. Otherwise it groups them the same way on every run.
    const EXACT: bool = false;

    /// The value that changes nothing it is combined with.
    fn identity(self) -> Self::Value;

    /// The result of `left` followed by `right`.
    fn combine(self, left: Self::Value, right: Self::Value) -> Self::Value;
}

/// What [`Sum`](crate::Sum) runs as. Signed integers share the kernels of the unsigned ones.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Add<T>([T; 0]);

impl<T> Add<T> {
    /// The only value.
    pub const NEW: Self = Self([]);
}

/// What [`Min`](crate::Min) and [`Max`](crate::Max) run as: the minimum of the items with some bits flipped,
/// which can reverse their order or make signed integers compare as unsigned.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Extreme<T> {
    flip: T,
}

impl<T> Extreme<T> {
    /// `flip` has the bits to flip. For a float that is the sign or nothing.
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

operators! {
    u32: true, 0, u32::MAX, |a, b| a.wrapping_add(b), a ^ b;
    u64: true, 0, u64::MAX, |a, b| a.wrapping_add(b), a ^ b;
    f32: false, -0.0, f32::INFINITY, |a, b| a + b, f32::from_bits(a.to_bits() ^ b.to_bits());
    f64: false, -0.0, f64::INFINITY, |a, b| a + b, f64::from_bits(a.to_bits() ^ b.to_bits());
}
