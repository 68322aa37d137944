//! The threads that run on one multiprocessor and share its memory.

use core::marker::PhantomData;

use super::{Group, sealed::Sealed};
use crate::platform;

/// The calling thread's block.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "thread_block", alias = "workgroup")]
pub struct Block(PhantomData<*const ()>);

/// The calling thread's block.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// let block = this_block();
/// assert!(block.rank() < block.size());
/// block.sync();
/// ```
#[inline(always)]
#[doc(alias = "this_thread_block")]
pub fn this_block() -> Block {
    Block(PhantomData)
}

impl Block {
    /// This thread's x, y and z in the block.
    #[inline(always)]
    #[doc(alias = "threadIdx")]
    pub fn thread_index(self) -> [usize; 3] {
        widen(platform::thread_index())
    }

    /// The block's threads along x, y and z.
    #[inline(always)]
    #[doc(alias = "blockDim", alias = "group_dim")]
    pub fn dim(self) -> [usize; 3] {
        widen(platform::block_dim())
    }

    /// The block's x, y and z in the grid.
    #[inline(always)]
    #[doc(alias = "blockIdx", alias = "group_index")]
    pub fn index(self) -> [usize; 3] {
        widen(platform::block_index())
    }

    /// The grid's blocks along x, y and z.
    #[inline(always)]
    #[doc(alias = "gridDim")]
    pub fn grid_dim(self) -> [usize; 3] {
        widen(platform::grid_dim())
    }

    /// The block's number in the grid, x fastest, below [`count`](Self::count).
    #[inline(always)]
    #[doc(alias = "block_rank")]
    pub fn id(self) -> usize {
        platform::block_rank()
    }

    /// The number of blocks in the grid.
    #[inline(always)]
    #[doc(alias = "num_blocks")]
    pub fn count(self) -> usize {
        platform::block_count()
    }
}

impl Sealed for Block {}

impl Group for Block {
    #[inline(always)]
    fn size(self) -> usize {
        platform::block_size() as usize
    }

    #[inline(always)]
    fn rank(self) -> usize {
        platform::thread_rank() as usize
    }

    #[inline(always)]
    fn sync(self) {
        platform::sync_block();
    }
}

#[inline(always)]
fn widen([x, y, z]: [u32; 3]) -> [usize; 3] {
    [x as usize, y as usize, z as usize]
}
