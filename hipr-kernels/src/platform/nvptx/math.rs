//! The approximate math instructions. All but `rsqrt_of_any` treat a subnormal number as zero.

pub(crate) use crate::math::real::{scale_in_two_steps as scale, scale_in_two_steps as scale_f64};

intrinsics! {
    pub fn exp2(x: f32) -> f32 = "nvvm.ex2.approx.ftz.f32";
    pub fn log2(x: f32) -> f32 = "nvvm.lg2.approx.ftz.f";
    pub fn sin(x: f32) -> f32 = "nvvm.sin.approx.ftz.f";
    pub fn cos(x: f32) -> f32 = "nvvm.cos.approx.ftz.f";
    pub fn recip(x: f32) -> f32 = "nvvm.rcp.approx.ftz.f";
    pub fn rsqrt(x: f32) -> f32 = "nvvm.rsqrt.approx.ftz.f";
    pub fn rsqrt_of_any(x: f32) -> f32 = "nvvm.rsqrt.approx.f";
    pub fn saturate(x: f32) -> f32 = "nvvm.saturate.f";
    pub fn recip_estimate(x: f64) -> f64 = "nvvm.rcp.approx.ftz.d";
    pub fn rsqrt_estimate(x: f64) -> f64 = "nvvm.rsqrt.approx.ftz.d";
}
