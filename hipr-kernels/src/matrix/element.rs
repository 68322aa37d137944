//! The types of a product's factors and of its sums.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::DeviceCopy;
use crate::half_precision::Half;

/// Which type a factor has, for the code that chooses an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    F16,
    Bf16,
    Tf32,
    F64,
    I8,
}

mod sealed {
    pub trait Sealed {}
}

/// A type that factors can have.
///
/// | Type | Sums | On a matrix unit with |
/// |---|---|---|
/// | `f16` | `f32` | CDNA 2, RDNA 3, Turing, and later |
/// | `bf16` | `f32` | CDNA 2, RDNA 3, Ampere, and later |
/// | `i8` | `i32`, which wrap | CDNA 2, RDNA 3, Turing, and later |
/// | [`Tf32`] | `f32` | CDNA 2, Ampere, and later |
/// | `f64` | `f64` | CDNA 2, Ampere, and later |
///
/// Other devices use plain arithmetic.
#[diagnostic::on_unimplemented(
    message = "matrix units cannot multiply `{Self}`",
    note = "a factor is `f16`, `bf16`, `i8` or `f64`, or `Tf32` for `f32` values that may be rounded to 11 bits"
)]
pub trait Element: Copy + 'static + sealed::Sealed {
    /// The type that the factor has in memory: `f32` for [`Tf32`], and otherwise itself.
    type Stored: Pod + DeviceCopy;
    /// The type of the product's sums.
    type Sum: Sum;

    #[doc(hidden)]
    const KIND: Kind;

    /// Converts an element to a sum, which is exact.
    fn to_sum(value: Self::Stored) -> Self::Sum;

    /// Converts a sum to the nearest value that a factor can hold.
    fn from_sum(sum: Self::Sum) -> Self::Stored;
}

/// A type that sums can have: `f32`, `i32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "an accumulator cannot hold `{Self}`",
    note = "sums are `f32`, `i32` or `f64`, and `store_clipped` converts them to any other type"
)]
pub trait Sum: Pod + DeviceCopy + sealed::Sealed {
    /// `self + a * b`, which is rounded once or wraps.
    #[doc(hidden)]
    fn plus_product(self, a: Self, b: Self) -> Self;
}

/// The [`Element`] for `f32` values that are rounded to 11 significant bits as they are loaded, with ties away from zero.
///
/// That is the precision of `f16` with the range of `f32`. AMD calls it `xf32`.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "xf32", alias = "TensorFloat")]
pub enum Tf32 {}

/// Rounds to the precision of [`Tf32`].
#[inline(always)]
pub fn round_to_tf32(value: f32) -> f32 {
    // The payload of a NaN may be all in the bits that are dropped, or carry into its sign.
    if value.is_nan() { f32::NAN } else { f32::from_bits(value.to_bits().wrapping_add(0x1000) & !0x1fff) }
}

macro_rules! elements {
    ($($type:ty: $kind:ident, $stored:ty => $sum:ty, $to_sum:expr, $from_sum:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            type Stored = $stored;
            type Sum = $sum;
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn to_sum(value: $stored) -> $sum {
                $to_sum(value)
            }

            #[inline(always)]
            fn from_sum(sum: $sum) -> $stored {
                $from_sum(sum)
            }
        }
    )*};
}

elements! {
    f16: F16, f16 => f32, Half::widen, Half::narrow;
    bf16: Bf16, bf16 => f32, Half::widen, Half::narrow;
    Tf32: Tf32, f32 => f32, f32::from, round_to_tf32;
    f64: F64, f64 => f64, f64::from, f64::from;
    i8: I8, i8 => i32, i32::from, |sum: i32| sum.clamp(-128, 127) as i8;
}

impl sealed::Sealed for f32 {}
impl sealed::Sealed for i32 {}

impl Sum for f32 {
    inline!(plus_product(self, a: Self, b: Self) -> Self = crate::Float::mul_add(a, b, self););
}

impl Sum for f64 {
    inline!(plus_product(self, a: Self, b: Self) -> Self = crate::Float::mul_add(a, b, self););
}

impl Sum for i32 {
    inline!(plus_product(self, a: Self, b: Self) -> Self = self.wrapping_add(a.wrapping_mul(b)););
}
