//! Which thread of which block this OS thread is running. Kernels read the same thread-local variables.

use hipr_kernels::abi::executor::{self, BlockPlace};
pub use hipr_kernels::abi::executor::{block, thread_index, thread_rank};

/// Sets the block that this OS thread runs next. Only the code that starts or resumes a block may call it.
#[inline(always)]
pub fn set_block(place: BlockPlace) {
    // SAFETY: each kernel thread sees its own block, since this crate sets the place before a block starts and restores
    // it after a launch from inside a kernel.
    unsafe { executor::set_block(place) }
}

/// Sets the rank of the thread that this OS thread runs next. Only the code that starts, resumes or unwinds a thread
/// may call it.
#[inline(always)]
pub fn set_thread_rank(rank: u32) {
    // SAFETY: each kernel thread sees its own rank, since this crate sets it whenever it starts, resumes or unwinds a
    // thread.
    unsafe { executor::set_thread_rank(rank) }
}
