//! The 16-bit float instructions.

use half::f16;
use hipr_target::Feature;

use crate::half_precision::Unary;
pub use crate::platform::half_types::*;
use crate::platform::has;

/// Whether the processor has a fused multiply-add for `bf16`.
#[inline]
pub fn can_fuse_bf16() -> bool {
    has(Feature::Bf16Fma)
}

/// Returns `None`. NVIDIA's only instruction of this kind, `ex2.approx.f16`, can be off by more than an ulp.
#[inline]
pub fn unary_f16(_function: Unary, _x: f16) -> Option<f16> {
    None
}

#[inline]
pub fn dot_add_f16(_a: u32, _b: u32, _sum: f32) -> Option<f32> {
    None
}
