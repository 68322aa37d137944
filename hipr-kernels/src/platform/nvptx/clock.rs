//! The device clock.

intrinsics! {
    pub fn now() -> u64 = "nvvm.read.ptx.sreg.clock64";
}
