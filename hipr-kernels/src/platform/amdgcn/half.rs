//! The 16-bit float instructions.

use half::f16;
use hipr_target::Feature;

use crate::half_precision::Unary;
pub use crate::platform::half_types::*;
use crate::platform::has;

macro_rules! unary_ir {
    ($intrinsic:literal) => {
        concat!(
            "i16 (i16 %x.bits) {
                %x = bitcast i16 %x.bits to half
                %y = call half @llvm.amdgcn.",
            $intrinsic,
            ".f16(half %x)
                %bits = bitcast half %y to i16
                ret i16 %bits
            }"
        )
    };
}

llvm! {
    safe fn exp2(x: f16) -> f16 = unary_ir!("exp2");
    safe fn log2(x: f16) -> f16 = unary_ir!("log");
    safe fn rsqrt(x: f16) -> f16 = unary_ir!("rsq");
    safe fn sqrt(x: f16) -> f16 = unary_ir!("sqrt");
    safe fn dot2(a: u32, b: u32, sum: f32) -> f32 = "float (i32 %a.bits, i32 %b.bits, float %sum) {
        %a = bitcast i32 %a.bits to <2 x half>
        %b = bitcast i32 %b.bits to <2 x half>
        %total = call float @llvm.amdgcn.fdot2(<2 x half> %a, <2 x half> %b, float %sum, i1 false)
        ret float %total
    }";
}

/// Computes `function` with its `f16` instruction, which every AMD GPU has.
#[inline]
pub fn unary_f16(function: Unary, x: f16) -> Option<f16> {
    Some(match function {
        Unary::Exp2 => exp2(x),
        Unary::Log2 => log2(x),
        Unary::Rsqrt => rsqrt(x),
        Unary::Sqrt => sqrt(x),
    })
}

/// Adds the dot product of two packed pairs of `f16` to `sum`. Returns `None` if the processor has no such instruction,
/// or one that flushes subnormals.
#[inline]
pub fn dot_add_f16(a: u32, b: u32, sum: f32) -> Option<f32> {
    if has(Feature::Dot) && !has(Feature::DotFlushes) { Some(dot2(a, b, sum)) } else { None }
}

/// Whether to use an instruction for the fused multiply-add of `bf16`. This is always false on AMD.
#[inline]
pub fn can_fuse_bf16() -> bool {
    false
}
