//! The device clock.

intrinsics! {
    fn cycles() -> u64 = "amdgcn.s.memtime";
    fn steady_ticks() -> u64 = "readsteadycounter";
}

/// From gfx11 on, the cycle counter is too short to time much.
#[inline]
pub fn now() -> u64 {
    if crate::platform::has(hipr_target::Feature::CycleCounter) { cycles() } else { steady_ticks() }
}
