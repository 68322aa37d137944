//! Histograms.

use std::ops::{Range, RangeInclusive};

use hipr::prelude::*;
use hipr::{Closure, DeviceClosure, Result};

use super::{require, tuning};
use crate::kernels::counting::{self, Even};
use crate::{Binning, Bytes, kernels};

const ACTION: &str = "make a histogram";

/// A way to sort samples of type `T` into bins: an [`IntoBinning`], or a closure that takes a sample of any type and returns
/// its bin as a `usize`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot sort samples of type `{T}` into bins",
    note = "pass `Bytes`, `a..b` or `a..=b` of floats or of integers up to 32 bits, or `hipr::closure!(|sample| bin)`"
)]
pub trait Binner<T: DeviceCopy> {
    #[doc(hidden)]
    fn count(self, stream: &Stream, samples: View<T>, counts: ViewMut<usize>) -> Result<()>;
}

impl<T: DeviceCopy, R> Binner<T> for DeviceClosure<R>
where
    Self: Closure<Function: Fn(T) -> usize>,
{
    fn count(self, stream: &Stream, samples: View<T>, mut counts: ViewMut<usize>) -> Result<()> {
        let blocks = prepare(stream, samples, bins(&counts), &mut counts)?;
        kernels::histogram_with::<T, Self>(self, samples, counts.cast()?).blocks(blocks).launch(stream)
    }
}

impl<B: Binning> Binner<B::Sample> for B {
    fn count(self, stream: &Stream, samples: View<B::Sample>, mut counts: ViewMut<usize>) -> Result<()> {
        type Run<B> = fn(&Stream, B, View<<B as Binning>::Sample>, ViewMut<u64>, usize) -> Result<()>;
        // The kernel that a constant does not choose is not compiled.
        let run = const {
            let bytes: Run<B> = |stream, _, samples, counts, blocks| {
                kernels::histogram_numbers::<Bytes>(Bytes, samples.cast()?, counts).blocks(blocks).launch(stream)
            };
            let other: Run<B> = |stream, binning, samples, counts, blocks| {
                kernels::histogram::<B>(binning, samples, counts).blocks(blocks).launch(stream)
            };
            if B::IS_BYTES { bytes } else { other }
        };
        let blocks = prepare(stream, samples, self.bins(), &mut counts)?;
        run(stream, self, samples, counts.cast()?, blocks)
    }
}

/// A [`Binner`] that is not a closure: any [`Binning`], or a range to cut into bins of equal width.
///
/// Ranges of floats, and of integers up to 32 bits, are built in. A sample `x` goes to bin
/// `floor((x - start) * bins / len)`. That is computed exactly, so a sample on an edge is in the upper bin. For
/// integers `len` is the number of values in the range, and for floats it is `end - start`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot sort samples of type `{T}` into bins",
    note = "pass `Bytes`, or `a..b` or `a..=b` of floats or of integers up to 32 bits, or implement `Binning`"
)]
pub trait IntoBinning<T: DeviceCopy>: Binner<T> {
    /// The [`Binning`] that the kernel runs. Its samples have the size of `T`.
    type Binning: Binning;

    /// Converts `self` to a [`Binning`]. A range is cut into `bins` bins, and a `Binning` keeps its own number.
    ///
    /// # Errors
    ///
    /// If a range is empty or not finite.
    fn into_binning(self, bins: u32) -> Result<Self::Binning>;
}

impl<B: Binning> IntoBinning<B::Sample> for B {
    type Binning = B;

    fn into_binning(self, _: u32) -> Result<B> {
        Ok(self)
    }
}

macro_rules! ranges {
    (@binner $sample:ty, $lowered:ty, $scale:ty, $range:ident) => {
        impl Binner<$sample> for $range<$sample> {
            fn count(self, stream: &Stream, samples: View<$sample>, mut counts: ViewMut<usize>) -> Result<()> {
                let even = self.into_binning(bins(&counts))?;
                let blocks = prepare(stream, samples, even.bins, &mut counts)?;
                let launch = kernels::histogram_numbers::<Even<$lowered, $scale>>(even, samples.cast()?, counts.cast()?);
                launch.blocks(blocks).launch(stream)
            }
        }
    };
    ($($($sample:ty),* as $lowered:ty, $scale:ty: |$end:ident| $before:expr, $divide:ident;)*) => {$($(
        ranges!(@binner $sample, $lowered, $scale, Range);
        ranges!(@binner $sample, $lowered, $scale, RangeInclusive);

        impl IntoBinning<$sample> for Range<$sample> {
            type Binning = Even<$lowered, $scale>;

            fn into_binning(self, bins: u32) -> Result<Self::Binning> {
                let scale = $divide(self.start.into(), self.end.into(), false, bins)?;
                let $end = self.end;
                Ok(Even { low: self.start as $lowered, high: $before as $lowered, scale, bins })
            }
        }

        impl IntoBinning<$sample> for RangeInclusive<$sample> {
            type Binning = Even<$lowered, $scale>;

            fn into_binning(self, bins: u32) -> Result<Self::Binning> {
                let (low, high) = self.into_inner();
                let scale = $divide(low.into(), high.into(), true, bins)?;
                Ok(Even { low: low as $lowered, high: high as $lowered, scale, bins })
            }
        }
    )*)*};
}

ranges! {
    u8, i8 as u8, [u64; 2]: |end| end - 1, integer_scale;
    u16, i16 as u16, [u64; 2]: |end| end - 1, integer_scale;
    u32, i32 as u32, [u64; 2]: |end| end - 1, integer_scale;
    f32 as f32, [f64; 2]: |end| end.next_down(), float_scale;
    f64 as f64, [f64; 2]: |end| end.next_down(), float_scale;
}

/// Checks a range of integers, and returns its [`Even::scale`].
fn integer_scale(start: i64, end: i64, inclusive: bool, bins: u32) -> Result<[u64; 2]> {
    let len = end - start + i64::from(inclusive);
    require(len > 0, ACTION, || format!("the range from {start} to {end} is empty"))?;
    let scale = (u128::from(bins) << 64).div_ceil(len as u128);
    Ok([(scale >> 64) as u64, scale as u64])
}

/// Checks a range of floats, and returns its [`Even::scale`].
fn float_scale(start: f64, end: f64, _inclusive: bool, bins: u32) -> Result<[f64; 2]> {
    let scale = f64::from(bins) / (end - start);
    require(start < end && (end - start).is_finite() && scale.is_finite(), ACTION, || {
        format!("the range from {start} to {end} cannot be cut into {bins} bins")
    })?;
    Ok([scale, end])
}

/// Sets each element of `counts` to the number of samples in that bin. Samples that are in no bin are not counted.
///
/// Up to 8192 bins are counted in shared memory. More are counted in device memory, which is much slower.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (samples, mut counts) = (gpu.upload(&[1u64, 3, 4, 255])?, gpu.zeros(3)?);
/// hipr_algorithms::histogram(&gpu, &samples, &mut counts, hipr::closure!(|x| x.count_ones() as usize))?;
/// assert_eq!(counts.to_vec()?, [0, 2, 1]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If `counts` does not have one element for each bin, or if a range is empty or not finite.
#[doc(alias = "DeviceHistogram", alias = "histogram_even", alias = "bincount")]
pub fn histogram<'a, T: DeviceCopy, B: Binner<T>>(
    stream: &Stream,
    samples: impl Into<View<'a, T>>,
    counts: impl Into<ViewMut<'a, usize>>,
    binning: B,
) -> Result<()> {
    binning.count(stream, samples.into(), counts.into())
}

/// The number of bins that `counts` has room for, as far as a kernel can number them.
fn bins(counts: &ViewMut<usize>) -> u32 {
    counts.len().try_into().unwrap_or(u32::MAX)
}

/// Checks that `counts` has an element for each bin, and clears it. Returns the number of blocks to launch.
fn prepare<T: DeviceCopy>(stream: &Stream, samples: View<T>, bins: u32, counts: &mut ViewMut<usize>) -> Result<usize> {
    require(bins as usize == counts.len(), ACTION, || format!("there are {bins} bins and {} counts", counts.len()))?;
    stream.fill(counts, 0)?;
    Ok(counting::blocks::<T>(samples.len(), stream.device().properties().multiprocessors, tuning(stream)))
}
