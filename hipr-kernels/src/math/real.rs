//! The few operations on `f32` and `f64` that every function here is built from.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::coefficients::Coefficients;
use crate::platform::math as hardware;

/// `f32` or `f64`, with the operations that the generic math functions need.
///
/// A GPU's registers have 32 bits, so signs and exponents are read from a number's top 32 bits alone.
pub(crate) trait Real:
    Coefficients
    + Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// Bits of precision, the hidden one included.
    const DIGITS: i32;
    /// The exponent bias, which is the stored exponent of 1.
    const BIAS: i32;
    /// Whether this is `f32`.
    const SINGLE: bool = Self::DIGITS == 24;
    /// The position of the exponent's lowest bit in [`top`](Self::top).
    const SHIFT: i32 = (Self::DIGITS - 1) % 32;

    /// Converts from `f64`, rounding to nearest. A constant argument is folded, so it brings no `f64` arithmetic into
    /// `f32` code.
    fn of(value: f64) -> Self;
    fn to_f64(self) -> f64;
    fn to_f32(self) -> f32;
    fn from_i32(value: i32) -> Self;
    fn from_u64(value: u64) -> Self;

    fn bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
    /// The top 32 bits: the sign, the exponent and the start of the significand.
    fn top(self) -> i32;
    /// Returns `self` with its top 32 bits replaced.
    fn with_top(self, top: i32) -> Self;

    /// `mul_add`: `self * factor + addend`, rounded once.
    fn fma(self, factor: Self, addend: Self) -> Self;
    /// `sqrt`: the square root.
    fn root(self) -> Self;
    /// `abs`: the absolute value.
    fn magnitude(self) -> Self;
    /// `copysign`: the magnitude of `self` with the sign of `sign`.
    fn with_sign_of(self, sign: Self) -> Self;
    /// `round_ties_even`: the nearest integer.
    fn nearest_integer(self) -> Self;

    /// `1 / self` within an ulp, if both `self` and the result are normal.
    fn quick_recip(self) -> Self;
    /// `1 / sqrt(self)` within two ulp, where `self` is positive and normal.
    fn quick_rsqrt(self) -> Self;
    /// `self * 2^k`, for `|k| <= 2 * (BIAS - 1)`. It rounds once if `self * 2^(k / 2)` is normal.
    fn scale(self, k: i32) -> Self;

    #[inline]
    fn zero() -> Self {
        Self::of(0.0)
    }

    #[inline]
    fn one() -> Self {
        Self::of(1.0)
    }

    #[inline]
    fn infinity() -> Self {
        Self::of(f64::INFINITY)
    }

    #[inline]
    fn nan() -> Self {
        Self::of(f64::NAN)
    }

    /// `2^k`, which must be normal.
    #[inline]
    fn power_of_two(k: i32) -> Self {
        Self::with_bits(u64::from(k.wrapping_add(Self::BIAS) as u32) << (Self::DIGITS - 1))
    }

    /// The exponent of a normal number.
    #[inline]
    fn exponent(self) -> i32 {
        ((self.top() & i32::MAX) >> Self::SHIFT) - Self::BIAS
    }

    /// Whether `self` is positive, normal and finite.
    #[inline]
    fn is_positive_normal(self) -> bool {
        (self.top().wrapping_sub(1 << Self::SHIFT) as u32) < ((2 * Self::BIAS) << Self::SHIFT) as u32
    }

    /// Whether the magnitude of `self` is below `limit`, judged by their top 32 bits alone. It is false for a NaN.
    ///
    /// Those bits are compared as an `f32`, which has the same order, and takes one instruction that is not an `f64` one.
    #[inline]
    fn is_roughly_within(self, limit: Self) -> bool {
        let top = if Self::SINGLE { self.to_f32().abs() } else { hardware::top_magnitude(self.to_f64()) };
        top < f32::from_bits(limit.top() as u32)
    }

    /// Whether `self` is neither zero, infinite nor NaN.
    #[inline]
    fn is_finite_nonzero(self) -> bool {
        self != Self::zero() && self.magnitude() < Self::infinity()
    }

    /// Returns `(m, k)` with `self = m * 2^k` and `1 <= |m| < 2`, for a finite number other than zero.
    #[inline]
    fn split(self) -> (Self, i32) {
        let subnormal = self.exponent() == -Self::BIAS;
        let (x, lift) = if subnormal { (self * Self::power_of_two(Self::DIGITS), Self::DIGITS) } else { (self, 0) };
        (x.with_top(x.top().wrapping_sub(x.exponent() << Self::SHIFT)), x.exponent() - lift)
    }

    /// Returns the integer nearest to `self * factor`, both as a float and as an `i32`. It must be below 2^22 (2^31 for
    /// `f64`).
    ///
    /// Adding 1.5 times a large power of two pushes the fraction out and leaves the integer in the low bits. That is
    /// quicker than a GPU's rounding and conversion instructions.
    #[inline]
    fn round_product(self, factor: Self) -> (Self, i32) {
        let shifter = Self::of(1.5) * Self::power_of_two(Self::DIGITS - 1);
        let shifted = self.fma(factor, shifter);
        (shifted - shifter, (shifted.bits() as i32).wrapping_sub(shifter.bits() as i32))
    }

    /// Evaluates at `self` the polynomial with these coefficients, lowest degree first, by Horner's rule.
    #[inline(always)]
    fn polynomial(self, coefficients: &[Self]) -> Self {
        let mut degree = coefficients.len() - 1;
        let mut sum = coefficients[degree];
        while degree > 0 {
            degree -= 1;
            sum = sum.fma(self, coefficients[degree]);
        }
        sum
    }
}

/// The items of [`Real`] whose code is the same for `f32` and `f64`.
macro_rules! common {
    ($bits:ty) => {
        const DIGITS: i32 = Self::MANTISSA_DIGITS as i32;
        const BIAS: i32 = Self::MAX_EXP - 1;

        inline! {
            of(value: f64) -> Self = value as Self;
            to_f64(self) -> f64 = self as f64;
            to_f32(self) -> f32 = self as f32;
            from_i32(value: i32) -> Self = value as Self;
            from_u64(value: u64) -> Self = value as Self;
            bits(self) -> u64 = self.to_bits().into();
            with_bits(bits: u64) -> Self = Self::from_bits(bits as $bits);
            top(self) -> i32 = (self.to_bits() >> (<$bits>::BITS - 32)) as i32;
            fma(self, factor: Self, addend: Self) -> Self = self.mul_add(factor, addend);
            root(self) -> Self = self.sqrt();
            magnitude(self) -> Self = self.abs();
            with_sign_of(self, sign: Self) -> Self = self.copysign(sign);
            nearest_integer(self) -> Self = self.round_ties_even();
        }
    };
}

impl Real for f32 {
    common!(u32);

    #[inline]
    fn with_top(self, top: i32) -> Self {
        Self::from_bits(top as u32)
    }

    #[inline]
    fn quick_recip(self) -> Self {
        hardware::recip(self)
    }

    #[inline]
    fn quick_rsqrt(self) -> Self {
        hardware::rsqrt(self)
    }

    #[inline]
    fn scale(self, k: i32) -> Self {
        hardware::scale(self, k)
    }
}

impl Real for f64 {
    common!(u64);

    #[inline]
    fn with_top(self, top: i32) -> Self {
        hardware::from_halves(self.to_bits() as i32, top)
    }

    #[inline]
    fn quick_recip(self) -> Self {
        // One third-order refinement takes the estimate from 20 correct bits to 60.
        let estimate = hardware::recip_estimate(self);
        let error = estimate.fma(-self, 1.0);
        estimate.fma(error.fma(error, error), estimate)
    }

    #[inline]
    fn quick_rsqrt(self) -> Self {
        let estimate = hardware::rsqrt_estimate(self);
        let error = (self * estimate).fma(-estimate, 1.0);
        (estimate * error).fma(error.fma(0.375, 0.5), estimate)
    }

    #[inline]
    fn scale(self, k: i32) -> Self {
        hardware::scale_f64(self, k)
    }
}

/// [`Real::scale`] for a processor with no instruction for it.
#[allow(dead_code, reason = "AMD has an instruction for this")]
#[inline]
pub(crate) fn scale_in_two_steps<F: Real>(x: F, k: i32) -> F {
    x * F::power_of_two(k >> 1) * F::power_of_two(k.wrapping_sub(k >> 1))
}
