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
mod shareable;
mod tile;
mod wave;

pub use block::{Block, this_block};
pub use coalesced::{Coalesced, coalesced};
pub use grid::Grid;
pub use lane_mask::LaneMask;
pub use multi_grid::{CommonCells, MultiGrid};
pub use shareable::{Mapper, Shareable};
pub use tile::{Tile, this_tile};
pub use wave::{Wave, this_wave, wave_size};

use crate::stride::{Indices, Stride};

/// A set of threads that can synchronise and combine their values, as one of those threads sees it.
///
/// Every method but `size`, `rank` and `stride` is a *collective*: all the group's threads must reach the same call. If some do
/// not, the launch fails, on every device. A collective needs no memory or barrier from its caller. On a block or a
/// grid it also acts as a [`sync`](Self::sync), and its values can have at most 128 bytes.
///
/// The `combine` operator of a reduction or a scan must be associative. It need not be commutative, since its first
/// operand always comes from the lower ranks. How the operands are grouped depends only on the sizes of the wave, the
/// block and the grid, so a float result has the same bits in every thread and in every run.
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

    /// Iterates over this thread's share of `indices`, a length or a range, so that the group visits each index once.
    ///
    /// It starts [`rank`](Self::rank) into the range, and steps by [`size`](Self::size). Some threads take one step fewer
    /// than others, so the loop must not contain a collective.
    #[inline(always)]
    fn stride(self, indices: impl Indices) -> impl Iterator<Item = usize> + Clone {
        Stride::in_group(self.rank(), self.size(), indices.into_range())
    }

    /// A barrier: waits for every thread of the group. What each wrote before the call is then visible to all of them.
    #[doc(alias = "__syncthreads", alias = "__syncwarp", alias = "barrier")]
    #[track_caller]
    fn sync(self);

    /// Returns the `value` of the thread at `rank`. Every thread must pass the same `rank`, or the launch fails.
    ///
    /// # Panics
    ///
    /// If `rank` is not below [`size`](Self::size).
    #[track_caller]
    fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T;

    /// Combines the values of all the threads in order of rank, and returns the result in every thread.
    #[doc(alias = "__reduce_add_sync", alias = "__syncthreads_count", alias = "BlockReduce", alias = "WarpReduce")]
    #[track_caller]
    fn reduce<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T;

    /// Returns this thread's exclusive and inclusive prefixes and the group's total, each combined in order of rank.
    #[doc(alias = "BlockScan", alias = "WarpScan")]
    #[track_caller]
    fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T>;

    /// Combines the values of the ranks up to and including this thread's.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.scan(value, combine).inclusive
    }

    /// Combines `initial` and then the values of the ranks below this thread's. Rank 0 gets `initial`.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan<T: Shareable<F>, F>(self, value: T, initial: T, combine: impl Fn(T, T) -> T) -> T {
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

/// A group inside one wave, whose threads exchange values without going through memory: a [`Wave`], a [`Tile`] or
/// [`Coalesced`].
///
/// These methods are collectives, like those of [`Group`], but each thread may pass a different rank, distance or mask.
/// None of them orders accesses to memory.
pub trait Lanes: Group {
    /// Returns the set of the ranks, within this group, of the threads whose `vote` is true.
    #[track_caller]
    #[doc(alias = "__ballot")]
    fn ballot(self, vote: bool) -> LaneMask;

    /// Returns the `value` of the thread at `rank`, which is taken modulo [`size`](Group::size).
    #[track_caller]
    #[doc(alias = "__shfl")]
    fn shuffle<T: Shareable<F>, F>(self, value: T, rank: usize) -> T;

    /// Returns the `value` of the thread `distance` ranks below this one, or this thread's own if there is no such
    /// rank.
    #[track_caller]
    #[doc(alias = "__shfl_up")]
    fn shuffle_up<T: Shareable<F>, F>(self, value: T, distance: usize) -> T;

    /// Returns the `value` of the thread `distance` ranks above this one, or this thread's own if there is no such
    /// rank.
    #[track_caller]
    #[doc(alias = "__shfl_down")]
    fn shuffle_down<T: Shareable<F>, F>(self, value: T, distance: usize) -> T;

    /// Returns the `value` of the thread at `self.rank() ^ mask`, or this thread's own if there is no such rank.
    #[track_caller]
    #[doc(alias = "__shfl_xor")]
    fn shuffle_xor<T: Shareable<F>, F>(self, value: T, mask: usize) -> T;
}

/// The result of [`Group::scan`] in one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan<T> {
    /// The values of the ranks below this thread's, combined. It is `None` at rank 0.
    pub exclusive: Option<T>,
    /// The values of the ranks up to and including this thread's, combined.
    pub inclusive: T,
    /// The values of the whole group, combined.
    pub total: T,
}

impl<T: Copy> Scan<T> {
    /// Extends this scan of a part of a group to the whole group. `before` is the combination of the values of all the
    /// earlier parts, if there are any, and `total` is that of the whole group.
    #[inline(always)]
    fn within(self, before: Option<T>, total: T, combine: impl Fn(T, T) -> T) -> Self {
        let Some(before) = before else { return Self { total, ..self } };
        let exclusive = self.exclusive.map_or(before, |near| combine(before, near));
        Self { exclusive: Some(exclusive), inclusive: combine(before, self.inclusive), total }
    }
}

/// Panics with the message of an index out of bounds, unless `rank` is below `size`.
#[inline(always)]
#[track_caller]
fn check_rank(rank: usize, size: usize) {
    let () = crate::memory::bounds(size)[rank];
}

mod sealed {
    pub trait Sealed {}
}
