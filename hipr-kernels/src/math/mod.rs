//! Floating-point functions.
//!
//! A kernel calls the methods of `f32` and `f64` as host code does. This module has what std lacks: the [`Float`]
//! trait, which adds `rsqrt` and `exp10` and provides the functions of `f16` and `bf16`, and [`erf`]. The hardware's
//! own approximations are in [`fast`](crate::fast).

// On a GPU, the functions that kernels call here and in `rounding` are `inline(never)`, so that rustc leaves them whole. The
// compiler inlines them itself, after it has fused the arithmetic of a kernel that is marked `fma`.
//
// The CPU device calls std for whatever std has.
#![cfg_attr(not(hipr_device), allow(dead_code))]

mod coefficients;
mod exp;
#[cfg(hipr_device)]
mod exports;
mod float;
mod hyperbolic;
mod inverse_trig;
mod log;
mod power;
pub(crate) mod real;
mod trig;
pub(crate) mod wide;

pub use float::Float;
pub(crate) use log::reproducible_ln;

/// The error function, within 2 ulp.
///
/// This is not a method because std has reserved that name.
#[doc(alias = "erff")]
#[inline]
pub fn erf<F: Float>(x: F) -> F {
    x.error_function()
}

/// `1 / sqrt(x)`, rounded to nearest. [`Float::rsqrt`] is faster, and within 2 ulp.
#[doc(alias = "__frsqrt_rn")]
#[inline]
pub fn rsqrt_nearest(x: f32) -> f32 {
    power::rsqrt_nearest(x)
}

/// Splits an `f64` into its high and low 32 bits. The high half holds the sign, the exponent and the top of the
/// significand.
#[doc(alias("__double2hiint", "__double2loint"))]
#[inline]
pub const fn to_words(x: f64) -> (u32, u32) {
    ((x.to_bits() >> 32) as u32, x.to_bits() as u32)
}

/// Joins the high and low 32 bits of an `f64`. It is the inverse of [`to_words`].
#[doc(alias = "__hiloint2double")]
#[inline]
pub const fn from_words(high: u32, low: u32) -> f64 {
    f64::from_bits((high as u64) << 32 | low as u64)
}
