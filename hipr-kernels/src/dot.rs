//! Dot products of the elements packed in a 32-bit register.

use bytemuck::{Pod, Zeroable, cast};
use half::{bf16, f16};

use crate::half_precision::Half;
use crate::platform::integer as hardware;
use crate::vector::{Scalar, Vector2, Vector4, Vector8};

/// Elements packed in 32 bits, with a dot product that is added to an accumulator.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// let (a, b) = (Vector4::new(1i8, -2, 3, -128), Vector4::new(10, 10, 10, -128));
/// assert_eq!(a.dot_add(b, 1), 16_405);
/// assert_eq!(a.saturating_dot_add(b, i32::MAX - 5), i32::MAX);
/// ```
#[doc(alias = "amd_mixed_dot")]
pub trait Dot: Pod + Send + Sync + sealed::Sealed {
    /// The accumulator: `i32` for signed elements, `u32` for unsigned ones and `f32` for floats.
    type Sum: Scalar;

    /// Returns `sum` plus the products of the corresponding elements of `self` and `other`.
    ///
    /// An integer sum wraps. A float sum is rounded at most twice, and on AMD it may also be off by a subnormal `f32`.
    #[doc(alias("__dp4a", "__ockl_fdot2"))]
    fn dot_add(self, other: Self, sum: Self::Sum) -> Self::Sum;

    /// Returns `sum` plus the products of the corresponding elements, as [`dot_add`](Self::dot_add) does, but clamped.
    ///
    /// An integer result is clamped to the range of its type, and a float result to `0.0..=1.0`.
    fn saturating_dot_add(self, other: Self, sum: Self::Sum) -> Self::Sum;
}

mod sealed {
    pub trait Sealed {}
}

/// How a 32-bit register is divided into integers: the `bits` in each, and whether they are `signed`.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub bits: u32,
    pub signed: bool,
}

impl Packing {
    /// Extracts element `index` of `packed`, counting from the low bits, and extends it by its sign or by zeros.
    #[inline]
    const fn element(self, packed: u32, index: u32) -> i64 {
        let top = packed << (32 - self.bits * (index + 1));
        if self.signed { (top as i32 >> (32 - self.bits)) as i64 } else { (top >> (32 - self.bits)) as i64 }
    }

    /// Adds the dot product of `a` and `b` to `sum`, with the device's instruction if it has one.
    #[inline(always)]
    fn dot_add(self, a: u32, b: u32, sum: u32, saturate: bool) -> u32 {
        hardware::dot_add(self, a, b, sum, saturate).unwrap_or_else(|| {
            let mut total = if self.signed { i64::from(sum as i32) } else { i64::from(sum) };
            for index in 0..32 / self.bits {
                total = total.wrapping_add(self.element(a, index).wrapping_mul(self.element(b, index)));
            }
            match (saturate, self.signed) {
                (false, _) => total as u32,
                (true, false) => total.min(u32::MAX.into()) as u32,
                (true, true) => total.clamp(i32::MIN.into(), i32::MAX.into()) as u32,
            }
        })
    }
}

macro_rules! integer_dots {
    ($($packed:ty: $bits:literal => $sum:ty;)*) => {$(
        impl sealed::Sealed for $packed {}

        impl Dot for $packed {
            type Sum = $sum;

            inline! {
                dot_add(self, other: Self, sum: $sum) -> $sum =
                    cast(Packing { bits: $bits, signed: <$sum>::MIN != 0 }.dot_add(cast(self), cast(other), cast(sum), false));
                saturating_dot_add(self, other: Self, sum: $sum) -> $sum =
                    cast(Packing { bits: $bits, signed: <$sum>::MIN != 0 }.dot_add(cast(self), cast(other), cast(sum), true));
            }
        }
    )*};
}

integer_dots! {
    Vector2<i16>: 16 => i32;
    Vector2<u16>: 16 => u32;
    Vector4<i8>: 8 => i32;
    Vector4<u8>: 8 => u32;
    I4x8: 4 => i32;
    U4x8: 4 => u32;
}

macro_rules! float_dots {
    ($($half:ty $(: $native:path)?;)*) => {$(
        impl sealed::Sealed for Vector2<$half> {}

        impl Dot for Vector2<$half> {
            type Sum = f32;

            inline! {
                dot_add(self, other: Self, sum: f32) -> f32 = None
                    $(.or($native(cast(self), cast(other), sum)))?
                    .unwrap_or(self.y.widen().mul_add(other.y.widen(), self.x.widen().mul_add(other.x.widen(), sum)));
                saturating_dot_add(self, other: Self, sum: f32) -> f32 =
                    crate::fast::saturate(self.dot_add(other, sum));
            }
        }

        impl Vector8<$half> {
            /// Returns `sum` plus the products of the corresponding elements, as [`Dot::dot_add`] does for each pair in turn.
            #[inline]
            pub fn dot_add(self, other: Self, sum: f32) -> f32 {
                let [a, b]: [[Vector2<$half>; 4]; 2] = [cast(self), cast(other)];
                a[3].dot_add(b[3], a[2].dot_add(b[2], a[1].dot_add(b[1], a[0].dot_add(b[0], sum))))
            }
        }
    )*};
}

float_dots! {
    f16: crate::platform::half::dot_add_f16;
    bf16;
}

macro_rules! nibbles {
    ($($(#[$doc:meta])* $name:ident of $element:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        // SAFETY: the type is a transparent wrapper of a `u32`, for which zero is valid.
        unsafe impl Zeroable for $name {}
        // SAFETY: the type is a transparent wrapper of a `u32`, so it has no padding and any bits are valid.
        unsafe impl Pod for $name {}

        impl $name {
            /// Packs the low four bits of each element.
            #[inline]
            pub fn from_array(elements: [$element; 8]) -> Self {
                Self(elements.iter().rfold(0, |packed, &element| packed << 4 | element as u32 & 0xf))
            }

            /// Unpacks the eight elements.
            #[inline]
            pub fn to_array(self) -> [$element; 8] {
                let packing = Packing { bits: 4, signed: <$element>::MIN != 0 };
                core::array::from_fn(|index| packing.element(self.0, index as u32) as $element)
            }
        }
    )*};
}

nibbles! {
    /// Eight integers from -8 to 7, the first in the lowest four bits.
    I4x8 of i8;
    /// Eight integers from 0 to 15, the first in the lowest four bits.
    U4x8 of u8;
}
