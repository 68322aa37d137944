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
    pub fn from_halves(low: i32, high: i32) -> f64 = "nvvm.lohi.i2d";
    pub fn rsqrt_estimate(x: f64) -> f64 = "nvvm.rsqrt.approx.ftz.d";
}

llvm! {
    /// The absolute value of an `f64`'s top 32 bits as an `f32`. This way it costs nothing, where LLVM would clear the sign bit.
    pub safe fn top_magnitude(x: f64) -> f32 = r#"float (double %x) {
        %high = call float asm "{ .reg .b32 low; mov.b64 {low, $0}, $1; abs.f32 $0, $0; }", "=f,d"(double %x) nounwind willreturn memory(none)
        ret float %high
    }"#;
}
