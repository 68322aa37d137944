//! The 16-bit float instructions.

use half::{bf16, f16};

use crate::half_precision::{Unary, fused_in_f32};
pub use crate::platform::half_types::*;
use crate::platform::processor;

#[inline]
pub fn fused_bf16(a: bf16, b: bf16, c: bf16) -> bf16 {
    if processor() >= 80 { native_fused_bf16(a, b, c) } else { fused_in_f32(a, b, c) }
}

/// The one instruction of this kind, `ex2.approx.f16`, can be off by more than an ulp.
#[inline]
pub fn unary_f16(_function: Unary, _x: f16) -> Option<f16> {
    None
}

#[inline]
pub fn dot_add_f16(_a: u32, _b: u32, _sum: f32) -> Option<f32> {
    None
}
