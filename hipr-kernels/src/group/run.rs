//! The collectives of consecutive lanes, which [`Wave`](super::Wave) and [`Tile`](super::Tile) share.
//!
//! The shuffles are those that AMD's lanes can do without a trip through the LDS crossbar (`ds_bpermute`), and on
//! NVIDIA they cost the same as any others. So every device uses one order of operations.

use super::members::Members;
use core::hint::select_unpredictable;

use super::shareable::uniform;
use super::{LaneMask, Scan, Shareable, check_rank};
use crate::platform::{self, ROW, Shuffle};

/// A group of consecutive lanes: the first `size` of an aligned run of `width` lanes. `width` is a power of two, and
/// the run's first lane is a multiple of it.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub width: u32,
    pub size: u32,
}

impl Run {
    #[inline(always)]
    pub fn rank(self) -> u32 {
        platform::lane() & self.width.wrapping_sub(1)
    }

    #[inline(always)]
    fn first_lane(self) -> u32 {
        platform::lane() ^ self.rank()
    }

    #[inline(always)]
    pub fn members(self) -> Members {
        let lanes = if self.width == platform::wave_size() {
            u64::MAX
        } else {
            LaneMask::below(self.width as usize).to_bits().wrapping_shl(self.first_lane())
        };
        Members { lanes, width: self.width, fills_run: true }
    }

    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> LaneMask {
        LaneMask::from_bits(self.members().ballot(vote).wrapping_shr(self.first_lane()))
    }

    /// Returns the `value` of the rank that `kind` and `amount` select, or this thread's own if the group has no such
    /// rank.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Shareable<F>, F>(self, kind: Shuffle, value: T, amount: usize) -> T {
        let amount = if amount < self.width as usize { amount as u32 } else { 0 };
        let other = self.members().exchange(kind, value, amount, self.width);
        if self.size == self.width || kind.source(self.rank(), amount, self.width) < self.size { other } else { value }
    }

    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size as usize);
        uniform(self.members().exchange(Shuffle::Broadcast, value, rank as u32, self.width), self.width)
    }

    /// Reduces with a butterfly of shuffles if the group fills its run, and otherwise with a scan and a broadcast.
    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Shareable<F>, F>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        if self.size != self.width {
            return self.broadcast(self.inclusive_scan(value, combine), self.size.wrapping_sub(1) as usize);
        }
        let mut half = 1;
        while half < self.width {
            let other = self.members().exchange(Shuffle::OtherHalf, value, half, self.width);
            // If the operator is commutative, the optimiser drops the choice.
            let is_lower = self.rank() & half == 0;
            value = combine(select_unpredictable(is_lower, value, other), select_unpredictable(is_lower, other, value));
            half <<= 1;
        }
        uniform(value, self.width)
    }

    /// Scans within each [`ROW`] by doubling steps, and then across rows.
    ///
    /// Lanes of the run with ranks from `size` up may call this too. They take part in the shuffles, and combine
    /// nothing.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive_scan<T: Shareable<F>, F>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        let rank = self.rank();
        let mut step = 1;
        while step < self.width {
            let (below, applies) = if step < ROW {
                (self.members().exchange(Shuffle::UpInRow, value, step, self.width.min(ROW)), rank % ROW >= step)
            } else {
                (self.members().exchange(Shuffle::LowerHalf, value, step.wrapping_sub(1), step << 1), rank & step != 0)
            };
            if applies && rank < self.size {
                value = combine(below, value);
            }
            step <<= 1;
        }
        value
    }

    #[inline(always)]
    #[track_caller]
    pub fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
        let inclusive = self.inclusive_scan(value, combine);
        let exclusive = self.previous(inclusive);
        Scan { exclusive, inclusive, total: self.broadcast(inclusive, self.size.wrapping_sub(1) as usize) }
    }

    /// Returns the `value` of the rank below this one, or `None` at rank 0.
    #[inline(always)]
    #[track_caller]
    pub fn previous<T: Shareable<F>, F>(self, value: T) -> Option<T> {
        (self.rank() > 0).then_some(self.shuffle(Shuffle::Up, value, 1))
    }
}

/// Implements [`Group`](super::Group) and [`Lanes`](super::Lanes) for a type whose method `run` returns its [`Run`].
macro_rules! group_of_run {
    ([$($generics:tt)*] $group:ty) => {
        const _: () = {
            use $crate::group::{Group, LaneMask, Lanes, Scan, Shareable, sealed::Sealed};
            use $crate::platform::Shuffle;

            impl<$($generics)*> Sealed for $group {}

            impl<$($generics)*> Group for $group {
                #[inline(always)]
                fn size(self) -> usize {
                    self.run().size as usize
                }

                #[inline(always)]
                fn rank(self) -> usize {
                    self.run().rank() as usize
                }

                #[inline(always)]
                fn sync(self) {
                    self.run().members().sync();
                }

                #[inline(always)]
                fn broadcast<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
                    self.run().broadcast(value, rank)
                }

                #[inline(always)]
                fn reduce<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
                    self.run().reduce(value, combine)
                }

                #[inline(always)]
                fn scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
                    self.run().scan(value, combine)
                }

                #[inline(always)]
                fn inclusive_scan<T: Shareable<F>, F>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
                    self.run().inclusive_scan(value, combine)
                }

                // Unlike `scan`, this does not read the last lane, which may have returned.
                #[inline(always)]
                fn exclusive_scan<T: Shareable<F>, F>(self, value: T, initial: T, combine: impl Fn(T, T) -> T) -> T {
                    let before = self.run().previous(self.inclusive_scan(value, &combine));
                    before.map_or(initial, |before| combine(initial, before))
                }

                #[inline(always)]
                fn any(self, vote: bool) -> bool {
                    self.run().members().ballot(vote) != 0
                }
            }

            impl<$($generics)*> Lanes for $group {
                #[inline(always)]
                fn ballot(self, vote: bool) -> LaneMask {
                    self.run().ballot(vote)
                }

                #[inline(always)]
                fn shuffle<T: Shareable<F>, F>(self, value: T, rank: usize) -> T {
                    self.run().shuffle(Shuffle::Index, value, rank % self.size())
                }

                #[inline(always)]
                fn shuffle_up<T: Shareable<F>, F>(self, value: T, distance: usize) -> T {
                    self.run().shuffle(Shuffle::Up, value, distance)
                }

                #[inline(always)]
                fn shuffle_down<T: Shareable<F>, F>(self, value: T, distance: usize) -> T {
                    self.run().shuffle(Shuffle::Down, value, distance)
                }

                #[inline(always)]
                fn shuffle_xor<T: Shareable<F>, F>(self, value: T, mask: usize) -> T {
                    self.run().shuffle(Shuffle::Xor, value, mask)
                }
            }
        };
    };
}

pub(super) use group_of_run;
