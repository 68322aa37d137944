//! The types that work out of the box, and the kernels' types that stand in for them.

use hipr::prelude::*;

use crate::kernels::codec::Codec;

/// A 32- or 64-bit integer or float.
#[diagnostic::on_unimplemented(
    message = "the algorithms are not built for `{Self}`",
    note = "they take `u32`, `i32`, `f32`, `u64`, `i64`, `f64`, `usize` and `isize`; other types need an `Operator`, \
            a `Predicate` or a `Binning` of your own"
)]
pub trait Number: Pod + DeviceCopy + PartialOrd + Sealed {}

pub trait Sealed: Sized {
    /// The unsigned integer of this size.
    type Bits: crate::kernels::codec::Bits;
    /// `Bits` for an integer, and a float itself.
    type Arithmetic: Pod + DeviceCopy;
    const IS_FLOAT: bool;
    /// Gives codes in ascending order, which for floats is that of `total_cmp`.
    const CODEC: Codec;
    /// The ends of the order, but for NaNs.
    const ENDS: [Self; 2];
}

macro_rules! numbers {
    ($($($number:ident),*: $bits:ty, $arithmetic:ty, $float:literal, $signed:literal, $low:ident..$high:ident;)*) => {$($(
        impl Number for $number {}

        impl Sealed for $number {
            type Bits = $bits;
            type Arithmetic = $arithmetic;
            const IS_FLOAT: bool = $float;
            const CODEC: Codec = Codec {
                always: ($signed as u64) << (<$bits>::BITS - 1),
                if_negative: if $float { <$bits>::MAX as u64 >> 1 } else { 0 },
            };
            const ENDS: [Self; 2] = [$number::$low, $number::$high];
        }
    )*)*};
}

numbers! {
    u32: u32, u32, false, false, MIN..MAX;
    i32: u32, u32, false, true, MIN..MAX;
    f32: u32, f32, true, true, NEG_INFINITY..INFINITY;
    u64, usize: u64, u64, false, false, MIN..MAX;
    i64, isize: u64, u64, false, true, MIN..MAX;
    f64: u64, f64, true, true, NEG_INFINITY..INFINITY;
}

impl Codec {
    pub(super) fn reversed(self) -> Self {
        Self { always: !self.always, ..self }
    }

    pub(super) fn code<T: Number>(self, number: T) -> u64 {
        self.encode(bytemuck::cast::<T, T::Bits>(number)).into()
    }
}

/// Whether items that are only moved go to the 32-bit kernels, and not the 64-bit ones.
pub(super) const fn is_narrow<T>() -> bool {
    const { assert!(matches!(size_of::<T>(), 4 | 8), "the items must have 4 or 8 bytes") };
    size_of::<T>() == 4
}
