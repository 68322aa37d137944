//! Waiting, and ending a thread.

use crate::platform::fence;
use crate::{Ordering, Scope};

llvm! {
    safe fn barrier_instruction() = "void () { call void @llvm.amdgcn.s.barrier()  ret void }";
    pub safe fn sleep() = "void () { call void @llvm.amdgcn.s.sleep(i32 1)  ret void }";
    /// Ends the whole wave, not only the calling lane.
    pub safe fn exit() -> ! = "void () { call void @llvm.amdgcn.endpgm()  unreachable }";
}

/// A barrier of the block, with no divergence check. `s_barrier` alone orders no memory, so it has a fence on each
/// side.
#[inline(always)]
pub fn barrier() {
    fence(Ordering::Release, Scope::Block);
    barrier_instruction();
    fence(Ordering::Acquire, Scope::Block);
}
