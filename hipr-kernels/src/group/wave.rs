//! The wave: the threads of a block that a GPU executes together.

use core::marker::PhantomData;

use super::run::{Run, group_of_run};
use crate::platform;

/// The number of lanes in a full wave: 64 on AMD's gfx9, and 32 on later AMD GPUs and on NVIDIA.
///
/// It is a constant in the code for each GPU, so loops over it unroll.
#[inline(always)]
#[doc(alias = "warpSize")]
pub fn wave_size() -> usize {
    platform::wave_size() as usize
}

/// The calling thread's wave: [`wave_size`] threads of consecutive ranks, or fewer in the last wave of a block whose
/// size is not a multiple of that. Get it from [`this_wave`].
///
/// Threads that have returned from the kernel cast no vote. A collective that needs the value of such a thread fails
/// the launch.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "warp", alias = "wavefront")]
pub struct Wave(PhantomData<*const ()>);

/// Returns the calling thread's wave.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Where this lane's item goes among those that its wave keeps.
/// fn place(keep: bool) -> usize {
///     let wave = this_wave();
///     wave.ballot(keep).count_below(wave.lane())
/// }
/// assert_eq!(place(true), 0);
/// ```
#[inline(always)]
pub fn this_wave() -> Wave {
    Wave(PhantomData)
}

impl Wave {
    /// This thread's lane, the same as its [`rank`](super::Group::rank).
    #[inline(always)]
    #[doc(alias = "__lane_id")]
    pub fn lane(self) -> usize {
        platform::lane() as usize
    }

    /// The index of this wave among the block's waves.
    #[inline(always)]
    pub fn id(self) -> usize {
        platform::thread_rank() as usize / wave_size()
    }

    /// The number of waves in the block.
    #[inline(always)]
    pub fn count(self) -> usize {
        (platform::block_size() as usize).div_ceil(wave_size())
    }

    #[inline(always)]
    pub(super) fn run(self) -> Run {
        self.among_first(platform::block_size())
    }

    /// Returns the run of this wave's lanes that are among the block's first `threads` threads.
    #[inline(always)]
    pub(super) fn among_first(self, threads: u32) -> Run {
        let width = platform::wave_size();
        let is_full = threads == platform::block_size() && threads.is_multiple_of(width);
        let first = platform::thread_rank() ^ platform::lane();
        Run { width, size: if is_full { width } else { width.min(threads.saturating_sub(first)) } }
    }
}

group_of_run!([] Wave);
