//! Histograms, privatised in shared memory.
//!
//! Each block keeps as many copies of the bins as fit, so that its lanes' atomic adds seldom conflict.

use hipr::prelude::*;

use super::access::{Turn, fold_batches, fold_rows};
use super::bin_edge;
use super::tuning::grid::HISTOGRAM_BLOCK_BYTES;
use super::tuning::{FEWEST_LANES, HISTOGRAM_COUNTERS, Tuning};

/// How a [`histogram`](crate::histogram) sorts samples into bins. A closure can do the same, and is shorter to write.
pub trait Binning: DeviceCopy {
    /// The type of the samples that it counts.
    type Sample: Pod + DeviceCopy;

    /// Whether this is [`Bytes`], whose kernel is built with this crate.
    #[doc(hidden)]
    const IS_BYTES: bool = false;

    /// The number of bins.
    fn bins(self) -> u32;

    /// Returns the bin of a sample. To leave a sample uncounted, return [`bins`](Self::bins) or more.
    fn bin(self, sample: Self::Sample) -> u32;
}

/// The [`Binning`] with a bin for each of the 256 values of a byte.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Bytes;

impl Binning for Bytes {
    type Sample = u8;
    const IS_BYTES: bool = true;

    #[inline(always)]
    fn bins(self) -> u32 {
        256
    }

    #[inline(always)]
    fn bin(self, sample: u8) -> u32 {
        sample.into()
    }
}

/// The [`Binning`] that a range is converted to. Its bins have equal widths.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Even<T, Scale> {
    /// The lowest sample that is counted.
    pub low: T,
    /// The highest sample that is counted.
    pub high: T,
    /// The number of bins divided by the length of the range.
    ///
    /// For integers it is `[whole part, 64-bit fraction]`. The fraction is rounded up, which gives the exact bin for
    /// any sample of 32 bits. For floats it is `[rounded quotient, end of the range]`.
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

/// The number of blocks to launch for a [`count`] of `len` samples. There are always enough that no block can overflow
/// its 32-bit counters.
pub fn blocks<T>(len: usize, multiprocessors: u32, tuning: Tuning) -> usize {
    let enough = multiprocessors as usize * tuning.histogram_blocks_per_multiprocessor;
    (len * size_of::<T>().max(1)).div_ceil(HISTOGRAM_BLOCK_BYTES).min(enough).max(len.div_ceil(1 << 31))
}

/// Counts this block's share of `samples`, and adds the result to `counts`.
///
/// A sample is counted `bins_per_sample` times, in the bins `bin(sample, 0)`, `bin(sample, 1)` and so on. If the bins
/// do not fit in `counters`, the samples are added straight to `counts`.
#[inline(always)]
pub fn count<T: Pod>(
    samples: &[T],
    (bins, bins_per_sample): (u32, u32),
    bin: impl Fn(T, u32) -> u32 + Copy,
    counts: Cells<u64>,
    counters: SharedSlice<u32>,
) {
    let bins_of = |sample| (0..bins_per_sample).map(move |i| bin(sample, i)).filter(move |&bin| bin < bins);
    count_by(samples, bins, bins_of, counts, counters, |own| {
        fold_rows(samples, grid_turn(), (), |(), _, sample| own.add(bins_of(sample)), |()| ());
    });
}

/// Does what [`count`] does for samples of any type, each of which has one bin.
#[inline(always)]
pub fn count_any<T: Copy>(samples: &[T], bin: impl Fn(T) -> usize, counts: Cells<u64>, counters: SharedSlice<u32>) {
    let bins = counts.len() as u32;
    let bins_of = |sample| Some(bin(sample)).filter(|&bin| bin < bins as usize).map(|bin| bin as u32);
    count_by(samples, bins, bins_of, counts, counters, |own| {
        fold_batches(samples, grid_turn(), (), |(), _, sample| own.add(bins_of(sample)), |()| ());
    });
}

/// The calling wave's turn among all those of the grid.
#[inline(always)]
fn grid_turn() -> Turn {
    Turn { number: grid_rank() / wave_size(), of: grid_size() / wave_size() }
}

/// The `copy` of the bins in which a thread counts. Its block has `1 << shift` copies.
#[derive(Clone, Copy)]
struct OwnBins<'a> {
    counters: SharedSlice<'a, u32>,
    shift: u32,
    copy: u32,
}

impl OwnBins<'_> {
    /// Counts one more in each of `bins`.
    #[inline(always)]
    fn add(self, bins: impl IntoIterator<Item = u32>) {
        let counter = |bin: u32| (bin << self.shift | self.copy) as usize % HISTOGRAM_COUNTERS;
        bins.into_iter().for_each(|bin| _ = self.counters.fetch_add(counter(bin), 1));
    }
}

/// Adds this block's share of `samples` to `counts`.
///
/// If the bins fit in `counters`, `visit` counts this thread's samples there. Otherwise each sample is added straight to
/// its `bins_of`.
#[inline(always)]
fn count_by<T: Copy, Bins: IntoIterator<Item = u32>>(
    samples: &[T],
    bins: u32,
    bins_of: impl Fn(T) -> Bins,
    counts: Cells<u64>,
    counters: SharedSlice<u32>,
    visit: impl FnOnce(OwnBins),
) {
    let block = this_block();
    if bins as usize > HISTOGRAM_COUNTERS {
        // The atomic adds set this loop's speed. Wide loads would only multiply the code of `bins_of`.
        for i in grid_stride(samples.len()) {
            bins_of(samples[i]).into_iter().for_each(|bin| _ = counts.fetch_add(bin as usize, 1));
        }
        return;
    }

    let shift = (HISTOGRAM_COUNTERS as u32 / bins.max(1)).ilog2().min(FEWEST_LANES.ilog2());
    let copies = 1 << shift;
    let bins = bins as usize;
    block_stride(bins * copies).for_each(|i| counters.set(i, 0));
    block.sync();
    visit(OwnBins { counters, shift, copy: (block.rank() & (copies - 1)) as u32 });
    block.sync();
    for bin in block_stride(bins) {
        // Each lane starts its sum at a different copy, to avoid bank conflicts.
        let total: u32 = (0..copies).map(|copy| counters.get(bin * copies + ((bin + copy) & (copies - 1)))).sum();
        if total > 0 {
            counts.fetch_add(bin, total.into());
        }
    }
}
