//! `f16` and `bf16`, as the `half` crate converts them.

use half::{bf16, f16};

use crate::half_precision::{Pairwise, Unary};
pub(crate) use crate::half_precision::{fused_in_f32 as fused_bf16, fused_in_f32 as fused_f16};

inline! {
    pub widen_f16(x: f16) -> f32 = x.to_f32();
    pub widen_bf16(x: bf16) -> f32 = x.to_f32();
    pub narrow_f16(x: f32) -> f16 = f16::from_f32(x);
    pub narrow_bf16(x: f32) -> bf16 = bf16::from_f32(x);
    pub unary_f16(_function: Unary, _x: f16) -> Option<f16> = None;
    pub pairwise_f16(_operation: Pairwise, _operands: [u32; 3]) -> Option<u32> = None;
    pub pairwise_bf16(_operation: Pairwise, _operands: [u32; 3]) -> Option<u32> = None;
    pub dot_add_f16(_a: u32, _b: u32, _sum: f32) -> Option<f32> = None;
}
