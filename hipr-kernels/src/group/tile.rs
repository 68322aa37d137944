//! `Tile` groups: parts of a wave whose size is the same on every device.

use core::marker::PhantomData;

use super::run::{Run, group_of_run};
use crate::platform;

/// A group of `N` threads of consecutive ranks, inside one wave. Get it from [`this_tile`].
#[derive(Clone, Copy, Debug)]
#[doc(alias = "thread_block_tile")]
pub struct Tile<const N: usize>(PhantomData<*const ()>);

/// Divides the block into `Tile` groups of `N` threads, and returns the calling thread's. `N` must be a power of two up
/// to 64.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// The sum of a row, which eight threads share.
/// fn row_sum(row: &[f32]) -> f32 {
///     let tile = this_tile::<8>();
///     tile.reduce(row.iter().skip(tile.rank()).step_by(8).sum(), |a, b| a + b)
/// }
/// ```
///
/// Any other size does not compile:
///
/// ```compile_fail,E0080
/// hipr_kernels::this_tile::<24>();
/// ```
///
/// # Panics
///
/// If `N` does not divide the block's size, or is 64 where a wave has 32 lanes. The same source is built for both wave
/// sizes, so that cannot be a compile error. On a GPU the checks cost nothing, since the sizes of the block and the
/// wave are constants.
#[inline(always)]
#[track_caller]
#[doc(alias = "tiled_partition")]
pub fn this_tile<const N: usize>() -> Tile<N> {
    const { assert!(N.is_power_of_two() && N <= 64, "a tile has 1, 2, 4, 8, 16, 32 or 64 threads") };
    assert!(N as u32 <= platform::wave_size(), "a tile of 64 needs a wave of 64, and this device's has 32 lanes");
    assert!(platform::block_size().is_multiple_of(N as u32), "the block is not a whole number of tiles");
    Tile(PhantomData)
}

impl<const N: usize> Tile<N> {
    /// The index of this group among the block's groups of `N` threads.
    #[inline(always)]
    #[doc(alias = "meta_group_rank")]
    pub fn id(self) -> usize {
        platform::thread_rank() as usize / N
    }

    /// The number of groups of `N` threads in the block.
    #[inline(always)]
    #[doc(alias = "meta_group_size")]
    pub fn count(self) -> usize {
        platform::block_size() as usize / N
    }

    #[inline(always)]
    fn run(self) -> Run {
        Run { width: N as u32, size: N as u32 }
    }
}

group_of_run!([const N: usize] Tile<N>);
