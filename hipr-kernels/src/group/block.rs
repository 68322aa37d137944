//! The block: the threads that run on one multiprocessor and have the same shared memory.

use core::marker::PhantomData;

use super::scratch::Scratch;
use super::sealed::Sealed;
use super::shareable::uniform;
use super::{Group, Scan, Shareable, check_rank, this_wave, wave_size};
use crate::platform::{self, Purpose, Step, WHOLE_BLOCK};

/// The calling thread's block, as a [`Group`]. Get it from [`this_block`].
#[derive(Clone, Copy, Debug)]
#[doc(alias = "thread_block", alias = "workgroup")]
pub struct Block(PhantomData<*const ()>);

/// Returns the calling thread's block.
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

    /// The number of threads in the block along x, y and z.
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

    /// The number of blocks in the grid along x, y and z.
    #[inline(always)]
    #[doc(alias = "gridDim")]
    pub fn grid_dim(self) -> [usize; 3] {
        widen(platform::grid_dim())
    }

    /// The block's rank in the grid, counted along x, then y, then z. It is below [`count`](Self::count).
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

    /// Reduces the values of the block's first `threads` threads, of which there must be at least one. Every thread of
    /// the block must call this, and gets the result.
    #[inline(always)]
    #[track_caller]
    pub(super) fn reduce_first<T: Shareable<F>, F>(self, threads: usize, value: T, combine: impl Fn(T, T) -> T) -> T {
        let lanes = this_wave().among_first(threads as u32);
        let is_full = lanes.size == lanes.width;
        let total = if is_full { lanes.reduce(value, &combine) } else { lanes.inclusive_scan(value, &combine) };
        let is_last = lanes.rank().wrapping_add(1) == lanes.size;
        self.combine_waves(is_last.then_some(total), threads.div_ceil(wave_size()), combine).1
    }

    /// Reduces the values of the whole block, and returns the result in its first thread and `None` in the others.
    ///
    /// This leaves out the closing barrier, so the caller must sync the block before its next collective.
    #[inline(always)]
    #[track_caller]
    pub(super) fn reduce_for_leader<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
        let totals = Scratch::of_waves();
        let wave = this_wave();
        let total = wave.reduce(value, &combine);
        if wave.lane() == 0 {
            totals.set(wave.id(), total);
        }
        platform::sync_block(Purpose::of::<T>(Step::BlockGather));
        if self.rank() == 0 { Some(totals.fold(0, wave.count(), combine).1) } else { None }
    }

    /// Combines the totals of the block's first `waves` waves, each of which one lane of that wave passes as `total`.
    ///
    /// Returns the combination of the waves before the caller's, if there are any, and that of all `waves`.
    #[inline(always)]
    #[track_caller]
    fn combine_waves<T: Shareable<F>, F>(
        self,
        total: Option<T>,
        waves: usize,
        combine: impl Fn(T, T) -> T,
    ) -> (Option<T>, T) {
        let totals = Scratch::of_waves();
        let wave = this_wave().id();
        if let Some(total) = total {
            totals.set(wave, total);
        }
        platform::sync_block(Purpose::of::<T>(Step::BlockShare));
        let (before, total) = totals.fold(wave, waves, combine);
        // The next collective reuses these slots, so every thread must finish reading them first.
        self.sync();
        (before, uniform(total, WHOLE_BLOCK))
    }

    /// Reduces one `total` from each wave of the block. All the lanes of a wave must pass the same value.
    #[inline(always)]
    #[track_caller]
    fn reduce_waves<T: Shareable<F>, F>(self, total: T, combine: impl Fn(T, T) -> T) -> T {
        let wave = this_wave();
        if wave.count() == 1 {
            self.sync();
            return total;
        }
        self.combine_waves((wave.lane() == 0).then_some(total), wave.count(), combine).1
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
        platform::sync_block(Purpose::of::<()>(Step::BlockSync));
    }

    #[inline(always)]
    fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size());
        let slots = Scratch::of_waves();
        if self.rank() == rank {
            slots.set(0, value);
        }
        platform::sync_block(Purpose::of::<T>(Step::BlockShare).with_rank(rank));
        let value = slots.get(0);
        self.sync();
        uniform(value, WHOLE_BLOCK)
    }

    #[inline(always)]
    fn reduce<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.reduce_waves(this_wave().reduce(value, &combine), &combine)
    }

    #[inline(always)]
    fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
        let wave = this_wave();
        let inclusive = wave.inclusive_scan(value, &combine);
        let exclusive = wave.run().previous(inclusive);
        let is_last = wave.lane().wrapping_add(1) == wave.size();
        let (before, total) = self.combine_waves(is_last.then_some(inclusive), wave.count(), &combine);
        Scan { exclusive, inclusive, total }.within(before, total, combine)
    }

    #[inline(always)]
    fn any(self, vote: bool) -> bool {
        self.reduce_waves(u32::from(this_wave().any(vote)), |a, b| a | b) != 0
    }
}

#[inline(always)]
fn widen([x, y, z]: [u32; 3]) -> [usize; 3] {
    [x as usize, y as usize, z as usize]
}
