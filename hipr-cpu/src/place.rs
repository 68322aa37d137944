//! Which thread of which block this OS thread is running. Kernels read the same thread-local variables.

use hipr_kernels::abi::executor::{self, BlockPlace};
pub use hipr_kernels::abi::executor::{block, thread_index, thread_rank};

/// Says which block this OS thread runs next. Only the code that starts or resumes a block may call it.
#[inline(always)]
pub fn set_block(place: BlockPlace) {
    // SAFETY: this crate sets the place before a block starts, and restores it after a launch from inside a kernel.
    unsafe { executor::set_block(place) }
}

/// Says which thread this OS thread runs next. Only the code that starts, resumes or unwinds a thread may call it.
#[inline(always)]
pub fn set_thread_rank(rank: u32) {
    // SAFETY: this crate sets the rank whenever it starts, resumes or unwinds a thread.
    unsafe { executor::set_thread_rank(rank) }
}
