//! The group of the lanes that are executing one branch together.

use core::marker::PhantomData;

use super::members::Members;
use super::sealed::Sealed;
use super::{Group, LaneMask, Lanes, Scan, Shareable, check_rank};
use crate::platform::{self, Shuffle};

/// The lanes of a wave that called [`coalesced`] together. Their ranks count from 0, in order of lane.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "coalesced_group")]
pub struct Coalesced {
    lanes: LaneMask,
    thread: PhantomData<*const ()>,
}

/// Returns the group of this wave's lanes that are active at the call. It is the only group that can be formed inside
/// any branch.
///
/// A device may run the lanes of a branch in several batches, each of which forms its own group. The calling code must
/// be correct however they are split.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Takes a number from `counter`, with one atomic for all the lanes that want one.
/// fn take_number(counter: Cells<u32>) -> u32 {
///     let active = coalesced();
///     let first = if active.rank() == 0 { counter.fetch_add(0, active.size() as u32) } else { 0 };
///     active.broadcast(first, 0) + active.rank() as u32
/// }
/// ```
#[inline(always)]
#[track_caller]
#[doc(alias = "coalesced_threads")]
pub fn coalesced() -> Coalesced {
    Coalesced { lanes: LaneMask::from_bits(platform::active_lanes()), thread: PhantomData }
}

impl Coalesced {
    /// The lanes of the wave that are in the group.
    #[inline(always)]
    #[doc(alias = "__activemask")]
    pub fn lanes(self) -> LaneMask {
        self.lanes
    }

    #[inline(always)]
    fn members(self) -> Members {
        Members { lanes: self.lanes.to_bits(), width: platform::wave_size(), fills_run: false }
    }

    /// Returns the `value` of the thread at `rank`, or this thread's own if the group has no such rank.
    #[inline(always)]
    #[track_caller]
    fn read<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        let lane = if rank < self.size() { self.lane_of(rank) } else { platform::lane() };
        self.members().exchange(Shuffle::Index, value, lane, platform::wave_size())
    }

    /// Returns the lane of the member with this `rank`. A binary search finds the last lane that has `rank` members
    /// below it.
    #[inline(always)]
    fn lane_of(self, rank: usize) -> u32 {
        if rank == 0 {
            return self.lanes.to_bits().trailing_zeros();
        }
        (0..platform::wave_size().ilog2()).rev().fold(0, |lane, bit| {
            if self.lanes.count_below((lane | 1 << bit) as usize) <= rank { lane | 1 << bit } else { lane }
        })
    }
}

impl Sealed for Coalesced {}

impl Group for Coalesced {
    #[inline(always)]
    fn size(self) -> usize {
        self.lanes.count()
    }

    #[inline(always)]
    fn rank(self) -> usize {
        self.lanes.count_below(platform::lane() as usize)
    }

    #[inline(always)]
    fn sync(self) {
        self.members().sync();
    }

    #[inline(always)]
    fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size());
        self.members().exchange(Shuffle::Broadcast, value, self.lane_of(rank), platform::wave_size())
    }

    #[inline(always)]
    fn reduce<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.broadcast(self.inclusive_scan(value, combine), self.size().wrapping_sub(1))
    }

    #[inline(always)]
    fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
        let inclusive = self.inclusive_scan(value, combine);
        let exclusive = (self.rank() > 0).then_some(self.shuffle_up(inclusive, 1));
        Scan { exclusive, inclusive, total: self.broadcast(inclusive, self.size().wrapping_sub(1)) }
    }

    #[inline(always)]
    fn inclusive_scan<T: Shareable<F>, F>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        let mut distance = 1;
        while distance < self.size() {
            let below = self.shuffle_up(value, distance);
            if self.rank() >= distance {
                value = combine(below, value);
            }
            distance <<= 1;
        }
        value
    }

    #[inline(always)]
    fn any(self, vote: bool) -> bool {
        self.members().ballot(vote) != 0
    }
}

impl Lanes for Coalesced {
    #[inline(always)]
    fn ballot(self, vote: bool) -> LaneMask {
        let (mut voters, mut ranks) = (self.members().ballot(vote), 0);
        while voters != 0 {
            ranks |= 1u64.wrapping_shl(self.lanes.count_below(voters.trailing_zeros() as usize) as u32);
            voters &= voters - 1;
        }
        LaneMask::from_bits(ranks)
    }

    #[inline(always)]
    fn shuffle<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        self.read(value, rank % self.size())
    }

    #[inline(always)]
    fn shuffle_up<T: Shareable<F>, F>(self, value: T, distance: usize) -> T {
        self.read(value, self.rank().checked_sub(distance).unwrap_or(usize::MAX))
    }

    #[inline(always)]
    fn shuffle_down<T: Shareable<F>, F>(self, value: T, distance: usize) -> T {
        self.read(value, self.rank().saturating_add(distance))
    }

    #[inline(always)]
    fn shuffle_xor<T: Shareable<F>, F>(self, value: T, mask: usize) -> T {
        self.read(value, self.rank() ^ mask)
    }
}
