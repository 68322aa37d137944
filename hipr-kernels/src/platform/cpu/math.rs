//! Accurate stand-ins for a GPU's approximate math instructions.

pub(crate) use crate::math::real::{scale_in_two_steps as scale, scale_in_two_steps as scale_f64};

inline! {
    pub exp2(x: f32) -> f32 = x.exp2();
    pub log2(x: f32) -> f32 = x.log2();
    pub sin(x: f32) -> f32 = x.sin();
    pub cos(x: f32) -> f32 = x.cos();
    pub recip(x: f32) -> f32 = x.recip();
    pub rsqrt(x: f32) -> f32 = f64::from(x).sqrt().recip() as f32;
    pub rsqrt_of_any(x: f32) -> f32 = rsqrt(x);
    pub saturate(x: f32) -> f32 = if x > 0.0 { x.min(1.0) } else { 0.0 };
    pub recip_estimate(x: f64) -> f64 = x.recip();
    pub top_magnitude(x: f64) -> f32 = f32::from_bits((x.to_bits() >> 32) as u32).abs();
    pub from_halves(low: i32, high: i32) -> f64 = f64::from_bits(u64::from(low as u32) | (high as u64) << 32);
    pub rsqrt_estimate(x: f64) -> f64 = x.sqrt().recip();
}
