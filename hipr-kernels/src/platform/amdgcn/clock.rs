//! The device clock.

intrinsics! {
    fn cycles() -> u64 = "amdgcn.s.memtime";
    fn steady_ticks() -> u64 = "readsteadycounter";
}

/// Reads the cycle counter. From gfx11 on that counter wraps too soon to time much, so this reads a fixed-rate one
/// instead.
#[inline]
pub fn now() -> u64 {
    if crate::platform::has(hipr_target::Feature::CycleCounter) { cycles() } else { steady_ticks() }
}
