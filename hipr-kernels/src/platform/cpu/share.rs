//! Which elements of a `Disjoint` are this thread's, on the CPU device.
//!
//! The executor uses the hidden words to say whether each thread of the block has exactly one element. `block_loop.rs`
//! in `hipr-cpu` explains how that lets the loop over a block's threads be vectorised.

use crate::stride::Stride;
use crate::{grid_rank, grid_size};

/// Which elements of a `Disjoint` are this thread's: just the one at this index or, if it is `None`, the usual grid
/// stride.
#[derive(Clone, Copy, Debug)]
pub struct Share(Option<usize>);

impl Share {
    /// Reads the share from the hidden words: the thread's rank in the grid, and a flag that is 1 if it has exactly one
    /// element.
    ///
    /// # Safety
    ///
    /// `hidden` must point at the words that the executor gave this thread.
    #[inline(always)]
    pub unsafe fn new(hidden: *const u64) -> Self {
        // SAFETY: the caller ensures that these are the hidden words, and the executor initialises both.
        let (rank, is_single) = unsafe { (*hidden, *hidden.add(1)) };
        Self((is_single == 1).then_some(rank as usize))
    }

    /// Returns the indices that this thread owns in a `Disjoint` of `len` elements.
    #[inline(always)]
    pub(crate) fn indices(self, len: usize) -> Stride {
        match self.0 {
            Some(index) => {
                // SAFETY: the index is a rank in the grid, and no grid has more than `isize::MAX` threads.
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
