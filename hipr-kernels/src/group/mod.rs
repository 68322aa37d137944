//! Sets of threads that can wait for each other and combine their values.

mod block;
mod coalesced;
mod grid;
mod lane_mask;
mod matching;
mod members;
mod multi_grid;
mod run;
mod scratch;
mod tile;
mod wave;

pub use block::{Block, this_block};
use bytemuck::Pod;
pub use coalesced::{Coalesced, coalesced};
pub use grid::Grid;
pub use lane_mask::LaneMask;
pub use multi_grid::{CommonCells, MultiGrid};
pub use tile::{Tile, this_tile};
pub use wave::{Wave, this_wave, wave_size};

/// A set of threads, as one of them sees it.
///
/// Every method but `size` and `rank` is *collective*: all the group's threads must reach the same call. If some do
/// not, the launch fails on every device. A collective needs no memory or
/// barrier from its caller. On a block or a grid it is also a [`sync`](Self::sync), and its values can have at most
/// 128 bytes.
///
/// An operator must be associative, and need not be commutative: its first operand always comes from the lower ranks.
/// How the operands are grouped depends only on the sizes of the wave, the block and the grid, so floats give the same
/// bits in every thread and in every run.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// The mean over any group, in each of its threads.
/// fn mean(group: impl Group, value: f32) -> f32 {
///     group.reduce(value, |a, b| a + b) / group.size() as f32
/// }
/// assert_eq!(mean(this_block(), 2.5), 2.5);
/// ```
#[doc(alias = "thread_group")]
pub trait Group: Copy + sealed::Sealed {
    /// The number of threads in the group.
    #[doc(alias = "num_threads")]
    fn size(self) -> usize;

    /// This thread's number in the group, below [`size`](Self::size).
    #[doc(alias = "thread_rank")]
    fn rank(self) -> usize;

    /// Waits for every thread of the group. What each wrote before is then visible to all of them.
    #[doc(alias = "__syncthreads", alias = "__syncwarp", alias = "barrier")]
    #[track_caller]
    fn sync(self);

    /// The `value` of the thread at `rank`, which must be the same rank in every thread or the launch fails.
    ///
    /// # Panics
    ///
    /// If `rank` is not below [`size`](Self::size).
    #[track_caller]
    fn broadcast<T: Pod>(self, value: T, rank: usize) -> T;

    /// All the threads' values, combined in order of rank.
    #[doc(alias = "__reduce_add_sync", alias = "__syncthreads_count", alias = "BlockReduce", alias = "WarpReduce")]
    #[track_caller]
    fn reduce<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T;

    /// The values before this thread's, those up to it, and all of them, each combined in order of rank.
    #[doc(alias = "BlockScan", alias = "WarpScan")]
    #[track_caller]
    fn scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T>;

    /// The values of the ranks up to and including this thread's, combined.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.scan(value, combine).inclusive
    }

    /// `initial` and then the values of the ranks below this thread's, combined.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan<T: Pod>(self, value: T, initial: T, combine: impl Fn(T, T) -> T) -> T {
        self.scan(value, &combine).exclusive.map_or(initial, |before| combine(initial, before))
    }

    /// Whether any thread's `vote` is true.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__any", alias = "__syncthreads_or")]
    fn any(self, vote: bool) -> bool {
        self.reduce(u32::from(vote), |a, b| a | b) != 0
    }

    /// Whether every thread's `vote` is true.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__all", alias = "__syncthreads_and")]
    fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }
}

/// A group inside one wave, whose threads trade values without memory: a [`Wave`], a [`Tile`] or [`Coalesced`].
///
/// These methods are collective too, but each thread may name another rank. None of them orders memory.
pub trait Lanes: Group {
    /// The ranks whose `vote` is true.
    #[track_caller]
    #[doc(alias = "__ballot")]
    fn ballot(self, vote: bool) -> LaneMask;

    /// The `value` of the thread at `rank`, taken modulo [`size`](Group::size).
    #[track_caller]
    #[doc(alias = "__shfl")]
    fn shuffle<T: Pod>(self, value: T, rank: usize) -> T;

    /// The `value` of the thread `distance` ranks below this one, or its own if there is none.
    #[track_caller]
    #[doc(alias = "__shfl_up")]
    fn shuffle_up<T: Pod>(self, value: T, distance: usize) -> T;

    /// The `value` of the thread `distance` ranks above this one, or its own if there is none.
    #[track_caller]
    #[doc(alias = "__shfl_down")]
    fn shuffle_down<T: Pod>(self, value: T, distance: usize) -> T;

    /// The `value` of the thread at `self.rank() ^ mask`, or its own if there is none.
    #[track_caller]
    #[doc(alias = "__shfl_xor")]
    fn shuffle_xor<T: Pod>(self, value: T, mask: usize) -> T;
}

/// What [`Group::scan`] gives one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan<T> {
    /// The values of the lower ranks, combined. Rank 0 has none.
    pub exclusive: Option<T>,
    /// Those and this thread's own.
    pub inclusive: T,
    /// The whole group's.
    pub total: T,
}

impl<T: Copy> Scan<T> {
    /// The scan of a larger group, in which `before` precedes this one's threads and all add up to `total`.
    #[inline(always)]
    fn within(self, before: Option<T>, total: T, combine: impl Fn(T, T) -> T) -> Self {
        let Some(before) = before else { return Self { total, ..self } };
        let exclusive = self.exclusive.map_or(before, |near| combine(before, near));
        Self { exclusive: Some(exclusive), inclusive: combine(before, self.inclusive), total }
    }
}

/// Panics as indexing does, unless a group of `size` has this `rank`.
#[inline(always)]
#[track_caller]
fn check_rank(rank: usize, size: usize) {
    let () = crate::memory::bounds(size)[rank];
}

mod sealed {
    pub trait Sealed {}
}
