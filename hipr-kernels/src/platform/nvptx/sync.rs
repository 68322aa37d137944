//! Waiting, and ending a thread.

llvm! {
    /// A barrier of the block, with no check. It is not the `aligned` form, which is undefined unless a whole block
    /// arrives together. The compiler changes to that where it can prove so.
    pub safe fn barrier() = "void () { call void @llvm.nvvm.barrier.cta.sync.all(i32 0)  ret void }";
    pub safe fn exit() -> ! = "void () { call void @llvm.nvvm.exit()  unreachable }";
}

/// A load that polls already yields to other warps, and `nanosleep` is coarser than most waits.
#[inline(always)]
pub fn sleep() {}
