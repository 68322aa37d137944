//! The number types that the algorithms are built for, and the types with which the kernels represent them.

use hipr::prelude::*;

use crate::kernels::codec::Codec;

/// A 32- or 64-bit integer or float.
#[diagnostic::on_unimplemented(
    message = "the algorithms are not built for `{Self}`",
    note = "they take `u32`, `i32`, `f32`, `u64`, `i64`, `f64`, `usize` and `isize`; for other types pass a \
            `hipr::closure!` as the operator, the predicate, the binning or the key"
)]
pub trait Number: Pod + DeviceCopy + PartialOrd + Sealed {}

/// What the algorithms know about a [`Number`]. Other crates cannot name this trait, so they cannot add numbers.
pub trait Sealed: Sized {
    /// The unsigned integer of the same size.
    type Bits: crate::kernels::codec::Bits;
    /// The type that a reduction or a scan computes in: `Bits` for an integer, and the type itself for a float.
    type Arithmetic: super::origin::Arithmetic;
    const IS_FLOAT: bool;
    /// Maps numbers to codes in ascending order. For floats, that is the order of `total_cmp`.
    const CODEC: Codec;
    /// The least and the greatest value, apart from NaNs.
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

// Each line has the types, their `Bits` and `Arithmetic`, whether they are floats, whether they are signed, and their
// `ENDS`.
numbers! {
    u32: u32, u32, false, false, MIN..MAX;
    i32: u32, u32, false, true, MIN..MAX;
    f32: u32, f32, true, true, NEG_INFINITY..INFINITY;
    u64, usize: u64, u64, false, false, MIN..MAX;
    i64, isize: u64, u64, false, true, MIN..MAX;
    f64: u64, f64, true, true, NEG_INFINITY..INFINITY;
}

impl Codec {
    /// Returns the codec whose codes are in the opposite order.
    pub(super) fn reversed(self) -> Self {
        Self { always: !self.always, ..self }
    }

    /// Returns the code of `number`, widened to 64 bits.
    pub(super) fn code<T: Number>(self, number: T) -> u64 {
        self.encode(bytemuck::cast::<T, T::Bits>(number)).into()
    }
}

/// Whether `T` has 4 or 8 bytes, so that the kernels that are built with this crate can treat it as plain bits.
pub(super) const fn is_word<T>() -> bool {
    matches!(size_of::<T>(), 4 | 8)
}

/// Whether a type of 4 or 8 bytes has 4. That chooses between the 32-bit and 64-bit instances of a kernel.
pub(super) const fn is_narrow<T>() -> bool {
    size_of::<T>() == 4
}
