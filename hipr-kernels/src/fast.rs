//! The GPU's own approximations of `f32` functions, each one to three instructions.
//!
//! They may treat a subnormal argument as zero and flush a subnormal result to zero, and their last bits differ among
//! devices. The CPU device computes them accurately.
//!
//! ```
//! use hipr_kernels::fast;
//!
//! let sigmoid = |x: f32| fast::recip(1.0 + fast::exp(-x));
//! assert!((sigmoid(1.0) - 0.731_058_6).abs() < 1e-6);
//! ```

use core::f32::consts;

use crate::platform::math as hardware;

/// The sine, within 2^-20 for `|x| <= π`. Beyond that the error grows in proportion to `|x|`.
#[doc(alias = "__sinf")]
#[inline]
pub fn sin(x: f32) -> f32 {
    hardware::sin(x)
}

/// The cosine, within 2^-20 for `|x| <= π`. Beyond that the error grows in proportion to `|x|`.
#[doc(alias = "__cosf")]
#[inline]
pub fn cos(x: f32) -> f32 {
    hardware::cos(x)
}

/// Returns `(sin(x), cos(x))`, with the accuracy of [`sin`] and [`cos`].
#[doc(alias = "__sincosf")]
#[inline]
pub fn sin_cos(x: f32) -> (f32, f32) {
    (sin(x), cos(x))
}

/// The tangent, computed as [`sin`] divided by [`cos`].
#[doc(alias = "__tanf")]
#[inline]
pub fn tan(x: f32) -> f32 {
    div(sin(x), cos(x))
}

/// `2^x`, within 3 ulp.
#[inline]
pub fn exp2(x: f32) -> f32 {
    hardware::exp2(x)
}

/// `e^x`, within `3 + 1.25 |x|` ulp.
#[doc(alias = "__expf")]
#[inline]
pub fn exp(x: f32) -> f32 {
    exp2(x * consts::LOG2_E)
}

/// `10^x`, within `3 + 3.25 |x|` ulp.
#[doc(alias = "__exp10f")]
#[inline]
pub fn exp10(x: f32) -> f32 {
    exp2(x * consts::LOG2_10)
}

/// The logarithm to base 2, within 2^-21 for `x` from 1/2 to 2, and within 4 ulp elsewhere.
#[doc(alias = "__log2f")]
#[inline]
pub fn log2(x: f32) -> f32 {
    hardware::log2(x)
}

/// The natural logarithm, computed as [`log2`] times a constant.
#[doc(alias = "__logf")]
#[inline]
pub fn ln(x: f32) -> f32 {
    log2(x) * consts::LN_2
}

/// The logarithm to base 10, computed as [`log2`] times a constant.
#[doc(alias = "__log10f")]
#[inline]
pub fn log10(x: f32) -> f32 {
    log2(x) * consts::LOG10_2
}

/// `x` to the power `y`, computed as `exp2(y * log2(x))`. It is NaN for a negative `x`, and for `0^0`.
#[doc(alias = "__powf")]
#[inline]
pub fn powf(x: f32, y: f32) -> f32 {
    exp2(y * log2(x))
}

/// `1 / x`, within 1 ulp.
#[inline]
pub fn recip(x: f32) -> f32 {
    hardware::recip(x)
}

/// `x / y`, within 3 ulp for `|y|` from 2^-126 to 2^126.
#[doc(alias = "__fdividef")]
#[inline]
pub fn div(x: f32, y: f32) -> f32 {
    x * recip(y)
}

/// `1 / sqrt(x)`, within 2 ulp.
#[inline]
pub fn rsqrt(x: f32) -> f32 {
    hardware::rsqrt(x)
}

/// Clamps `x` to `0.0..=1.0`, and returns 0 for a NaN. It is exact, and usually folds into the instruction that
/// computes `x`.
#[doc(alias = "__saturatef")]
#[inline]
pub fn saturate(x: f32) -> f32 {
    hardware::saturate(x)
}
