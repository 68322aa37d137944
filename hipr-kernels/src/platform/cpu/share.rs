//! Which elements of a `Disjoint` are this thread's, on the CPU device.
//!
//! The executor says in the hidden words whether each thread of the block has exactly one element. `hipr-cpu`'s
//! `block_loop.rs` explains how that lets a block be vectorised.

use crate::stride::Stride;
use crate::{grid_rank, grid_size};

/// Which elements of a `Disjoint` are this thread's: the one at this index, or else the usual stride.
#[derive(Clone, Copy, Debug)]
pub struct Share(Option<usize>);

impl Share {
    /// # Safety
    ///
    /// `hidden` points at the words that the executor gave this thread.
    #[inline(always)]
    pub unsafe fn new(hidden: *const u64) -> Self {
        // SAFETY: the executor writes both.
        let (rank, is_single) = unsafe { (*hidden, *hidden.add(1)) };
        Self((is_single == 1).then_some(rank as usize))
    }

    #[inline(always)]
    pub(crate) fn indices(self, len: usize) -> Stride {
        match self.0 {
            Some(index) => {
                // SAFETY: the index is a rank, and no grid has more threads than this.
                let end = unsafe {
                    let end = index.unchecked_add(1);
                    core::hint::assert_unchecked(end <= isize::MAX as usize);
                    end
                };
                Stride::new(index, 1, end)
            }
            None => Stride::new(grid_rank(), grid_size(), len),
        }
    }
}
