//! The threads that a GPU runs in step, and how they trade values without memory.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::{Group, LaneMask, sealed::Sealed};
use crate::platform::{self, Shuffle};

/// The lanes in a full wave: 64 on AMD's gfx9, 32 on later AMD GPUs and on NVIDIA.
///
/// It is a constant in the code for each GPU, so loops over it unroll.
#[inline(always)]
#[doc(alias = "warpSize")]
pub fn wave_size() -> usize {
    platform::wave_size() as usize
}

/// The calling thread's wave: [`wave_size`] threads of consecutive ranks, or those left at a block's end.
///
/// Every thread of the wave must reach each shuffle and vote. A shuffle from a lane that did not gives
/// an arbitrary value.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "warp", alias = "wavefront")]
pub struct Wave(PhantomData<*const ()>);

/// The calling thread's wave.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// The sum over a full wave, in every lane.
/// fn wave_sum(mut value: u32) -> u32 {
///     let wave = this_wave();
///     for step in 0..wave.size().ilog2() {
///         value += wave.shuffle_xor(value, 1 << step);
///     }
///     value
/// }
/// assert_eq!(wave_sum(7), 7);
/// ```
#[inline(always)]
pub fn this_wave() -> Wave {
    Wave(PhantomData)
}

impl Wave {
    /// This thread's lane, the same as its [`rank`](Group::rank).
    #[inline(always)]
    #[doc(alias = "__lane_id")]
    pub fn lane(self) -> usize {
        platform::lane() as usize
    }

    /// The wave's number in its block.
    #[inline(always)]
    #[doc(alias = "meta_group_rank")]
    pub fn id(self) -> usize {
        platform::thread_rank() as usize / wave_size()
    }

    /// The number of waves in the block.
    #[inline(always)]
    #[doc(alias = "meta_group_size")]
    pub fn count(self) -> usize {
        (platform::block_size() as usize).div_ceil(wave_size())
    }

    /// The lanes whose `vote` is true.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__ballot")]
    pub fn ballot(self, vote: bool) -> LaneMask {
        LaneMask::from_bits(platform::ballot(vote, u64::MAX))
    }

    /// Whether any lane's `vote` is true.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__any")]
    pub fn any(self, vote: bool) -> bool {
        !self.ballot(vote).is_empty()
    }

    /// Whether every lane's `vote` is true.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__all")]
    pub fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }

    /// The `value` of `lane`, taken modulo [`wave_size`].
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__shfl", alias = "broadcast")]
    pub fn shuffle<T: Pod>(self, value: T, lane: usize) -> T {
        shuffle(Shuffle::Index, value, lane % wave_size())
    }

    /// The `value` of the lane `distance` below this one, or its own if there is none.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__shfl_up")]
    pub fn shuffle_up<T: Pod>(self, value: T, distance: usize) -> T {
        shuffle(Shuffle::Up, value, distance)
    }

    /// The `value` of the lane `distance` above this one, or its own if that is past [`wave_size`].
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__shfl_down")]
    pub fn shuffle_down<T: Pod>(self, value: T, distance: usize) -> T {
        shuffle(Shuffle::Down, value, distance)
    }

    /// The `value` of lane `self.lane() ^ mask`, or its own if that is past [`wave_size`].
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "__shfl_xor")]
    pub fn shuffle_xor<T: Pod>(self, value: T, mask: usize) -> T {
        shuffle(Shuffle::Xor, value, mask)
    }
}

impl Sealed for Wave {}

impl Group for Wave {
    #[inline(always)]
    fn size(self) -> usize {
        let block = platform::block_size() as usize;
        if block.is_multiple_of(wave_size()) { wave_size() } else { wave_size().min(block - self.id() * wave_size()) }
    }

    #[inline(always)]
    fn rank(self) -> usize {
        self.lane()
    }

    #[inline(always)]
    fn sync(self) {
        platform::sync_lanes(u64::MAX);
    }
}

/// Moves `value` four bytes at a time, which is what the hardware does.
#[inline(always)]
#[track_caller]
fn shuffle<T: Pod>(kind: Shuffle, mut value: T, amount: usize) -> T {
    let amount = if amount < wave_size() { amount as u32 } else { 0 };
    for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(4) {
        let mut word = [0; 4];
        word[..bytes.len()].copy_from_slice(bytes);
        word = platform::shuffle(kind, u32::from_ne_bytes(word), amount, platform::wave_size(), u64::MAX).to_ne_bytes();
        bytes.copy_from_slice(&word[..bytes.len()]);
    }
    value
}
