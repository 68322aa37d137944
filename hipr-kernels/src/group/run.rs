//! The collectives of consecutive lanes, which waves and tiles share.
//!
//! The steps are those that AMD's lanes take without a trip through the crossbar, and cost the same as any others on
//! NVIDIA. So one order of operations serves every device.

use bytemuck::Pod;

use super::members::Members;
use super::{LaneMask, Scan, check_rank};
use crate::platform::{self, ROW, Shuffle};

/// The first `size` of `width` lanes. `width` is a power of two, and the first lane is a multiple of it.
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
        Members { lanes, width: self.width, fill_run: true }
    }

    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> LaneMask {
        LaneMask::from_bits(self.members().ballot(vote).wrapping_shr(self.first_lane()))
    }

    /// The value from `amount` lanes away, or the thread's own if that is outside the run.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Pod>(self, kind: Shuffle, value: T, amount: usize) -> T {
        let amount = if amount < self.width as usize { amount as u32 } else { 0 };
        let other = self.members().exchange(kind, value, amount, self.width);
        if self.size == self.width || kind.source(self.rank(), amount, self.width) < self.size { other } else { value }
    }

    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Pod>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size as usize);
        platform::uniform(self.members().exchange(Shuffle::Broadcast, value, rank as u32, self.width), self.width)
    }

    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        if self.size != self.width {
            return self.broadcast(self.inclusive_scan(value, combine), self.size.wrapping_sub(1) as usize);
        }
        let mut half = 1;
        while half < self.width {
            let other = self.members().exchange(Shuffle::OtherHalf, value, half, self.width);
            // Where the operator commutes, the optimiser sees that both arms are one.
            value = if self.rank() & half == 0 { combine(value, other) } else { combine(other, value) };
            half <<= 1;
        }
        platform::uniform(value, self.width)
    }

    /// Ranks from `size` up may take part too, if the wave has them. They combine nothing.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive_scan<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        let (rank, mut step) = (self.rank(), 1);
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
    pub fn scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
        let inclusive = self.inclusive_scan(value, combine);
        let exclusive = self.previous(inclusive);
        Scan { exclusive, inclusive, total: self.broadcast(inclusive, self.size.wrapping_sub(1) as usize) }
    }

    /// The `value` of the rank below this one, if there is one.
    #[inline(always)]
    #[track_caller]
    pub fn previous<T: Pod>(self, value: T) -> Option<T> {
        (self.rank() > 0).then_some(self.shuffle(Shuffle::Up, value, 1))
    }
}

/// Makes a group of a type whose method `run` gives its lanes.
macro_rules! group_of_run {
    ([$($generics:tt)*] $group:ty) => {
        const _: () = {
            use bytemuck::Pod;

            use $crate::group::{Group, LaneMask, Lanes, Scan, sealed::Sealed};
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
                fn broadcast<T: Pod>(self, value: T, rank: usize) -> T {
                    self.run().broadcast(value, rank)
                }

                #[inline(always)]
                fn reduce<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
                    self.run().reduce(value, combine)
                }

                #[inline(always)]
                fn scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> Scan<T> {
                    self.run().scan(value, combine)
                }

                #[inline(always)]
                fn inclusive_scan<T: Pod>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
                    self.run().inclusive_scan(value, combine)
                }

                // Unlike `scan`, this does not read the last lane, which may have returned.
                #[inline(always)]
                fn exclusive_scan<T: Pod>(self, value: T, initial: T, combine: impl Fn(T, T) -> T) -> T {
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
                fn shuffle<T: Pod>(self, value: T, rank: usize) -> T {
                    self.run().shuffle(Shuffle::Index, value, rank % self.size())
                }

                #[inline(always)]
                fn shuffle_up<T: Pod>(self, value: T, distance: usize) -> T {
                    self.run().shuffle(Shuffle::Up, value, distance)
                }

                #[inline(always)]
                fn shuffle_down<T: Pod>(self, value: T, distance: usize) -> T {
                    self.run().shuffle(Shuffle::Down, value, distance)
                }

                #[inline(always)]
                fn shuffle_xor<T: Pod>(self, value: T, mask: usize) -> T {
                    self.run().shuffle(Shuffle::Xor, value, mask)
                }
            }
        };
    };
}

pub(super) use group_of_run;
