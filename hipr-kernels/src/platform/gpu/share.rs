//! Which elements of a `Disjoint` are this thread's.

use crate::stride::Stride;
use crate::{grid_rank, grid_size};

/// On a GPU a thread's indices say it all.
#[derive(Clone, Copy, Debug)]
pub struct Share;

impl Share {
    #[inline(always)]
    pub unsafe fn new(_hidden: *const u64) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn indices(self, len: usize) -> Stride {
        Stride::new(grid_rank(), grid_size(), len)
    }
}
