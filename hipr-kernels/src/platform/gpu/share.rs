//! Which elements of a `Disjoint` are this thread's.

use crate::stride::Stride;
use crate::{grid_rank, grid_size};

/// Which elements of a `Disjoint` are this thread's. On a GPU that follows from the thread's rank, so there is no
/// state.
#[derive(Clone, Copy, Debug)]
pub struct Share;

impl Share {
    /// Makes the calling thread's share.
    ///
    /// # Safety
    ///
    /// The pointer must be to the launch's hidden words, as the CPU device requires.
    #[inline(always)]
    pub unsafe fn new(_hidden: *const u64) -> Self {
        Self
    }

    /// Returns the indices that this thread owns in a `Disjoint` of `len` elements.
    #[inline(always)]
    pub(crate) fn indices(self, len: usize) -> Stride {
        Stride::over_output(grid_rank(), grid_size(), len)
    }
}
