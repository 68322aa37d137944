//! Counting in shared memory, with as many copies of the bins as fit, so that lanes seldom collide.

use hipr::prelude::*;

use super::access::{Turn, fold_rows};
use super::bin_edge;
use super::tuning::grid::{HISTOGRAM_BLOCK_BYTES, HISTOGRAM_BLOCKS_PER_MULTIPROCESSOR};
use super::tuning::{FEWEST_LANES, HISTOGRAM_COUNTERS};

/// How a [`histogram`](crate::histogram) sorts samples into bins.
///
/// Build its kernel with `hipr::instantiate!(hipr_algorithms::kernels::histogram<YourBinning>)`.
pub trait Binning: DeviceCopy {
    /// What it counts.
    type Sample: Pod + DeviceCopy;

    /// The number of bins.
    fn bins(self) -> u32;

    /// The bin of a sample. One that is not below [`bins`](Self::bins) leaves the sample uncounted.
    fn bin(self, sample: Self::Sample) -> u32;
}

/// The [`Binning`] with a bin for each of the 256 values of a byte.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Bytes;

impl Binning for Bytes {
    type Sample = u8;

    #[inline(always)]
    fn bins(self) -> u32 {
        256
    }

    #[inline(always)]
    fn bin(self, sample: u8) -> u32 {
        sample.into()
    }
}

/// What a range runs as: bins of equal width.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Even<T, Scale> {
    /// The first sample that is counted.
    pub low: T,
    /// The last one.
    pub high: T,
    /// Bins for each unit. For integers it is a whole part and a 64-bit fraction that was rounded up, which gives
    /// the exact quotient for any sample of 32 bits. For floats it is a rounded quotient, and then the range's end.
    pub scale: Scale,
    /// The number of bins.
    pub bins: u32,
}

macro_rules! even {
    ($($($sample:ty),*: $scale:ty = |$even:ident, $x:ident| $bin:expr;)*) => {$($(
        impl Binning for Even<$sample, $scale> {
            type Sample = $sample;

            #[inline(always)]
            fn bins(self) -> u32 {
                self.bins
            }

            #[inline(always)]
            fn bin(self, $x: $sample) -> u32 {
                let $even = self;
                $bin.unwrap_or(u32::MAX)
            }
        }
    )*)*};
}

even! {
    u8, u16, u32: [u64; 2] = |even, sample| {
        let offset = u64::from(sample.wrapping_sub(even.low));
        let bin = offset.wrapping_mul(even.scale[0]).wrapping_add(offset.mul_high(even.scale[1]));
        (offset <= even.high.wrapping_sub(even.low).into()).then_some(bin as u32)
    };
    f32, f64: [f64; 2] = |even, sample| {
        let [scale, end] = even.scale;
        let is_inside = even.low <= sample && sample <= even.high;
        let [sample, start] = [sample, even.low].map(f64::from);
        is_inside.then(|| bin_edge::bin(sample, start, end, scale, even.bins))
    };
}

/// The blocks for a [`count`] of `len` samples. None gets enough to overflow its 32-bit counters.
pub fn blocks<T>(len: usize, multiprocessors: u32) -> usize {
    let enough = multiprocessors as usize * HISTOGRAM_BLOCKS_PER_MULTIPROCESSOR;
    (len * size_of::<T>()).div_ceil(HISTOGRAM_BLOCK_BYTES).min(enough).max(len.div_ceil(1 << 31))
}

/// Adds this block's share of `samples` to `counts`. `bin` gives each sample's `i`th bin, for `i` below `each`.
#[inline(always)]
pub fn count<T: Pod>(
    samples: &[T],
    (bins, each): (u32, u32),
    bin: impl Fn(T, u32) -> u32 + Copy,
    counts: Cells<u64>,
    counters: SharedSlice<u32>,
) {
    let block = this_block();
    if bins as usize > HISTOGRAM_COUNTERS {
        return for_each_bin(samples, (bins, each), bin, |bin| _ = counts.fetch_add(bin as usize, 1));
    }

    let shift = (HISTOGRAM_COUNTERS as u32 / bins.max(1)).ilog2().min(FEWEST_LANES.ilog2());
    let (copies, bins) = (1 << shift, bins as usize);
    block_stride(bins * copies).for_each(|i| counters.set(i, 0));
    block.sync();
    let copy = (block.rank() & (copies - 1)) as u32;
    let add = |bin: u32| _ = counters.fetch_add((bin << shift | copy) as usize % HISTOGRAM_COUNTERS, 1);
    for_each_bin(samples, (bins as u32, each), bin, add);
    block.sync();
    for bin in block_stride(bins) {
        // Starting at different copies keeps the lanes in different banks.
        let total: u32 = (0..copies).map(|copy| counters.get(bin * copies + ((bin + copy) & (copies - 1)))).sum();
        if total > 0 {
            counts.fetch_add(bin, total.into());
        }
    }
}

#[inline(always)]
fn for_each_bin<T: Pod>(
    samples: &[T],
    (bins, each): (u32, u32),
    bin: impl Fn(T, u32) -> u32 + Copy,
    add: impl Fn(u32) + Copy,
) {
    let visit = |(), _, sample| (0..each).map(|i| bin(sample, i)).filter(|&bin| bin < bins).for_each(add);
    let turn = Turn { number: grid_rank() / wave_size(), of: grid_size() / wave_size() };
    fold_rows(samples, turn, (), visit, |()| ());
}
