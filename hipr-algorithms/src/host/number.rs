//! The number types that the algorithms are built for, and the types with which the kernels represent them.

use hipr::prelude::*;

use super::origin::Arithmetic;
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
    type Arithmetic: Arithmetic;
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

/// A type that [`Sum`](super::Sum), [`Min`](super::Min) and [`Max`](super::Max) combine: a [`Number`], or an integer of 8 or
/// 16 bits.
#[diagnostic::on_unimplemented(
    message = "`Sum`, `Min` and `Max` cannot combine items of type `{Self}`",
    note = "they take `f32`, `f64` and integers up to 64 bits; for anything else write `hipr::closure!(|a, b| ..)`"
)]
pub trait Operand: Pod + DeviceCopy + Computed {}

/// How the built-in operators compute with an [`Operand`]. Other crates cannot name this trait, so they cannot add types.
pub trait Computed {
    /// The type that a kernel computes in: the unsigned integer of an integer's size, and a float itself.
    type Arithmetic: Arithmetic;
    /// The bits that `Min` and `Max` flip, so that each is a minimum of that type.
    const FLIPS: [u64; 2];
}

#[diagnostic::do_not_recommend]
impl<T: Number> Operand for T {}

impl<T: Number> Computed for T {
    type Arithmetic = <T as Sealed>::Arithmetic;
    // `always` is the sign bit of a signed type, and 0 for an unsigned one.
    const FLIPS: [u64; 2] = if T::IS_FLOAT { [0, T::CODEC.always] } else { [T::CODEC.always, !T::CODEC.always] };
}

macro_rules! short_integers {
    ($($($integer:ty),* as $unsigned:ty;)*) => {$($(
        impl Operand for $integer {}

        impl Computed for $integer {
            type Arithmetic = $unsigned;
            const FLIPS: [u64; 2] = [Self::MIN as u64, Self::MAX as u64];
        }
    )*)*};
}

short_integers! {
    u8, i8 as u8;
    u16, i16 as u16;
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
