//! The approximate math instructions. Those on `f32` treat a subnormal number as zero.

use hipr_target::Feature;

use crate::platform::has;

intrinsics! {
    pub fn exp2(x: f32) -> f32 = "amdgcn.exp2.f32";
    pub fn log2(x: f32) -> f32 = "amdgcn.log.f32";
    pub fn recip(x: f32) -> f32 = "amdgcn.rcp.f32";
    pub fn rsqrt(x: f32) -> f32 = "amdgcn.rsq.f32";
    pub fn recip_estimate(x: f64) -> f64 = "amdgcn.rcp.f64";
    pub fn rsqrt_estimate(x: f64) -> f64 = "amdgcn.rsq.f64";
    pub fn scale(x: f32, k: i32) -> f32 = "ldexp.f32.i32";
    pub fn scale_f64(x: f64, k: i32) -> f64 = "ldexp.f64.i32";
    fn sin_of_turns(x: f32) -> f32 = "amdgcn.sin.f32";
    fn cos_of_turns(x: f32) -> f32 = "amdgcn.cos.f32";
    fn fraction(x: f32) -> f32 = "amdgcn.fract.f32";
}

inline! {
    pub sin(x: f32) -> f32 = sin_of_turns(turns(x));
    pub cos(x: f32) -> f32 = cos_of_turns(turns(x));
    pub top_magnitude(x: f64) -> f32 = f32::from_bits((x.to_bits() >> 32) as u32).abs();
    pub from_halves(low: i32, high: i32) -> f64 = f64::from_bits(u64::from(low as u32) | (high as u64) << 32);
}

#[inline]
#[allow(clippy::manual_clamp, reason = "`clamp` keeps a NaN")]
pub fn saturate(x: f32) -> f32 {
    x.max(0.0).min(1.0)
}

/// [`rsqrt`], which handles zeros, infinities and NaNs correctly, extended to subnormal numbers.
#[inline]
pub fn rsqrt_of_any(x: f32) -> f32 {
    let is_tiny = x.abs() < f32::MIN_POSITIVE;
    let root = rsqrt(if is_tiny { x * (1 << 24) as f32 } else { x });
    if is_tiny { root * (1 << 12) as f32 } else { root }
}

/// Converts radians to the turns that the sine and cosine instructions take. Before gfx10 they accept at most 256
/// turns, so only the fraction is kept.
#[inline]
fn turns(radians: f32) -> f32 {
    let turns = radians * (0.5 * core::f32::consts::FRAC_1_PI);
    if has(Feature::FullRangeTrig) { turns } else { fraction(turns) }
}
