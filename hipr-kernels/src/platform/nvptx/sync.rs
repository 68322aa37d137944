//! Waiting, and ending a thread.

llvm! {
    /// A barrier of the block, with no divergence check. It is not the `aligned` form, which is undefined unless the
    /// whole block arrives together. The compiler switches to that form where it can prove that the block does.
    pub safe fn barrier() = "void () { call void @llvm.nvvm.barrier.cta.sync.all(i32 0)  ret void }";
    /// Ends the calling thread.
    pub safe fn exit() -> ! = "void () { call void @llvm.nvvm.exit()  unreachable }";
}

/// Does nothing between two polls of a spin loop. The load that polls already yields to other waves, and `nanosleep` is
/// coarser than most waits.
#[inline(always)]
pub fn sleep() {}
