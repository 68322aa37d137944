//! Integer operations that GPUs have instructions for and std has no name for.
//!
//! std already has `reverse_bits`, `leading_zeros`, `trailing_zeros` and `count_ones`, and in a kernel each
//! is the GPU's own instruction.

use bytemuck::cast;

use crate::platform::integer as hardware;
use crate::vector::{Scalar, Vector4};

/// Extra operations on `i32`, `u32`, `i64` and `u64`. A method overflows only where its description says that it wraps.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// assert_eq!(u32::MAX.halving_add(u32::MAX), u32::MAX);
/// assert_eq!((-3i32).halving_add(0), -2);
/// assert_eq!((1u64 << 63).mul_high(6), 3);
/// assert_eq!(i32::MIN.abs_diff_add(i32::MAX, 0), u32::MAX);
/// ```
pub trait Integer: Scalar {
    /// The unsigned type of the same width.
    type Unsigned;

    /// The upper half of the full product.
    #[doc(alias("__mulhi", "__umulhi", "__mul64hi", "__umul64hi"))]
    #[must_use]
    fn mul_high(self, other: Self) -> Self;

    /// The wrapping product of the low 24 bits of each operand, which are sign-extended if the type is signed.
    #[doc(alias("__mul24", "__umul24"))]
    #[must_use]
    fn mul24(self, other: Self) -> Self;

    /// Half the sum, rounded down, without overflow. std's `midpoint` differs in that it rounds toward zero.
    #[doc(alias("__hadd", "__uhadd"))]
    #[must_use]
    fn halving_add(self, other: Self) -> Self;

    /// Half the sum, rounded up, without overflow.
    #[doc(alias("__rhadd", "__urhadd"))]
    #[must_use]
    fn rounding_halving_add(self, other: Self) -> Self;

    /// `|self - other| + sum`, where the addition wraps.
    #[doc(alias("__sad", "__usad"))]
    fn abs_diff_add(self, other: Self, sum: Self::Unsigned) -> Self::Unsigned;

    /// The position of the lowest set bit, counted from 1, or 0 if there is none.
    #[doc(alias("__ffs", "__ffsll"))]
    fn first_set(self) -> u32;
}

macro_rules! integers {
    ($($integer:ty: $unsigned:ty, $double:ty $(, $native:ident)?;)*) => {$(
        impl Integer for $integer {
            type Unsigned = $unsigned;

            inline! {
                mul_high(self, other: Self) -> Self =
                    ((self as $double).wrapping_mul(other as $double) >> Self::BITS) as Self;
                mul24(self, other: Self) -> Self = {
                    let low = |x: Self| x << (Self::BITS - 24) >> (Self::BITS - 24);
                    low(self).wrapping_mul(low(other))
                };
                halving_add(self, other: Self) -> Self = (self & other).wrapping_add((self ^ other) >> 1);
                rounding_halving_add(self, other: Self) -> Self = (self | other).wrapping_sub((self ^ other) >> 1);
                abs_diff_add(self, other: Self, sum: $unsigned) -> $unsigned = None
                    $(.or(hardware::$native(self, other, sum)))?
                    .unwrap_or(self.abs_diff(other).wrapping_add(sum));
                first_set(self) -> u32 = if self == 0 { 0 } else { self.trailing_zeros() + 1 };
            }
        }
    )*};
}

integers! {
    i32: u32, i64, abs_diff_add_i32;
    u32: u32, u64, abs_diff_add_u32;
    i64: u64, i128;
    u64: u64, u128;
}

/// Picks four of the eight bytes of `low` and `high`. Bytes 0 to 3 are those of `low` and 4 to 7 those of `high`, least
/// significant first.
///
/// The low three bits of nibble `i` of `selector` are the number of the byte that becomes byte `i` of the result.
///
/// ```
/// assert_eq!(hipr_kernels::byte_permute(0x3322_1100, 0x7766_5544, 0x0527), 0x0055_2277);
/// ```
#[doc(alias = "__byte_perm")]
#[inline]
pub fn byte_permute(low: u32, high: u32, selector: u32) -> u32 {
    hardware::byte_permute(low, high, selector & 0x7777)
}

/// The top bit of each byte. Leaving these bits out of a sum keeps carries from crossing into the next byte.
const TOPS: u32 = 0x8080_8080;

macro_rules! packed_bytes {
    ($($byte:ty),*) => {$(
        impl Vector4<$byte> {
            /// Adds the four pairs of bytes in one register, wrapping each.
            #[doc(alias = "__hip_hc_add8pk")]
            #[inline]
            #[must_use]
            pub fn wrapping_add(self, other: Self) -> Self {
                let (a, b): (u32, u32) = (cast(self), cast(other));
                cast((a & !TOPS).wrapping_add(b & !TOPS) ^ (a ^ b) & TOPS)
            }

            /// Subtracts the four pairs of bytes in one register, wrapping each.
            #[doc(alias = "__hip_hc_sub8pk")]
            #[inline]
            #[must_use]
            pub fn wrapping_sub(self, other: Self) -> Self {
                let (a, b): (u32, u32) = (cast(self), cast(other));
                cast((a | TOPS).wrapping_sub(b & !TOPS) ^ (a ^ !b) & TOPS)
            }

            /// Multiplies the four pairs of bytes, wrapping each.
            #[doc(alias = "__hip_hc_mul8pk")]
            #[inline]
            #[must_use]
            pub fn wrapping_mul(self, other: Self) -> Self {
                self.zip_map(other, <$byte>::wrapping_mul)
            }
        }
    )*};
}

packed_bytes!(i8, u8);
