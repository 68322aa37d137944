//! The collectives of consecutive lanes, which waves and tiles share.
//!
//! The steps are those that AMD's lanes take without a trip through the crossbar, and cost the same as any others on
//! NVIDIA. So one order of operations serves every device.

use bytemuck::Pod;

use super::{LaneMask, Scan, check_rank};
use crate::platform::{self, LaneWord, ROW, Shuffle};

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
    pub fn members(self) -> u64 {
        if self.width == platform::wave_size() {
            u64::MAX
        } else {
            LaneMask::below(self.width as usize).to_bits().wrapping_shl(self.first_lane())
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> LaneMask {
        LaneMask::from_bits(platform::ballot(vote, self.members()).wrapping_shr(self.first_lane()))
    }

    /// The value from `amount` lanes away, or the thread's own if that is outside the run.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Pod>(self, kind: Shuffle, value: T, amount: usize) -> T {
        let amount = if amount < self.width as usize { amount as u32 } else { 0 };
        let other = exchange(kind, value, amount, self.width, self.members());
        if self.size == self.width || kind.source(self.rank(), amount, self.width) < self.size { other } else { value }
    }

    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Pod>(self, value: T, rank: usize) -> T {
        check_rank(rank, self.size as usize);
        exchange(Shuffle::Broadcast, value, rank as u32, self.width, self.members())
    }

    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        if self.size != self.width {
            return self.broadcast(self.inclusive_scan(value, combine), self.size.wrapping_sub(1) as usize);
        }
        let mut half = 1;
        while half < self.width {
            let other = exchange(Shuffle::OtherHalf, value, half, self.width, self.members());
            // Where the operator commutes, the optimiser sees that both arms are one.
            value = if self.rank() & half == 0 { combine(value, other) } else { combine(other, value) };
            half <<= 1;
        }
        value
    }

    /// Ranks from `size` up may take part too, if the wave has them. They combine nothing.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive_scan<T: Pod>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        let (rank, mut step) = (self.rank(), 1);
        while step < self.width {
            let (below, applies) = if step < ROW {
                (exchange(Shuffle::UpInRow, value, step, self.width.min(ROW), self.members()), rank % ROW >= step)
            } else {
                (exchange(Shuffle::LowerHalf, value, step.wrapping_sub(1), step << 1, self.members()), rank & step != 0)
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
        let exclusive = (self.rank() > 0).then_some(self.shuffle(Shuffle::Up, inclusive, 1));
        Scan { exclusive, inclusive, total: self.broadcast(inclusive, self.size.wrapping_sub(1) as usize) }
    }
}

/// Moves `value` among lanes, a word at a time.
#[inline(always)]
#[track_caller]
pub(super) fn exchange<T: Pod>(kind: Shuffle, mut value: T, amount: u32, width: u32, members: u64) -> T {
    for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(size_of::<LaneWord>()) {
        let mut word = [0; size_of::<LaneWord>()];
        word[..bytes.len()].copy_from_slice(bytes);
        word = platform::shuffle(kind, LaneWord::from_ne_bytes(word), amount, width, members).to_ne_bytes();
        bytes.copy_from_slice(&word[..bytes.len()]);
    }
    value
}

/// Makes a group of a type whose method `run` gives its lanes.
macro_rules! group_of_run {
    ([$($generics:tt)*] $group:ty) => {
        const _: () = {
            use bytemuck::Pod;

            use $crate::group::{Group, LaneMask, Lanes, Scan, sealed::Sealed};
            use $crate::platform::{self, Shuffle};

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
                    platform::sync_lanes(self.run().members());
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

                #[inline(always)]
                fn any(self, vote: bool) -> bool {
                    platform::ballot(vote, self.run().members()) != 0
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
