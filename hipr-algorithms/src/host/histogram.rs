//! Histograms.

use std::ops::{Range, RangeInclusive};

use hipr::Result;
use hipr::prelude::*;

use super::{require, tuning};
use crate::Binning;
use crate::kernels;
use crate::kernels::counting::{Even, blocks};

const ACTION: &str = "make a histogram";

/// A way to sort samples of type `T` into bins: any [`Binning`], or a range to cut into bins of equal width.
///
/// Ranges of floats, and of integers up to 32 bits, are built in. A sample `x` goes to bin
/// `floor((x - start) * bins / len)`. That is computed exactly, so a sample on an edge is in the upper bin. For
/// integers `len` is the number of values in the range, and for floats it is `end - start`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot sort samples of type `{T}` into bins",
    note = "pass `Bytes`, or `a..b` or `a..=b` of floats or of integers up to 32 bits, or implement `Binning`"
)]
pub trait IntoBinning<T> {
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
    ($($($sample:ty),* as $lowered:ty, $scale:ty: |$end:ident| $before:expr, $divide:ident;)*) => {$($(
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
/// # Errors
///
/// If `counts` does not have one element for each bin, or if a range is empty or not finite.
#[doc(alias = "DeviceHistogram", alias = "histogram_even", alias = "bincount")]
pub fn histogram<'a, T: Pod + DeviceCopy, B: IntoBinning<T>>(
    stream: &Stream,
    samples: impl Into<View<'a, T>>,
    counts: impl Into<ViewMut<'a, usize>>,
    binning: B,
) -> Result<()>
where
    (): kernels::histogram::Instance<B::Binning>,
{
    let (samples, mut counts) = (samples.into(), counts.into());
    let binning = binning.into_binning(counts.len().try_into().unwrap_or(u32::MAX))?;
    require(binning.bins() as usize == counts.len(), ACTION, || {
        format!("there are {} bins and {} counts", binning.bins(), counts.len())
    })?;
    stream.fill(&mut counts, 0)?;
    let launch = kernels::histogram::<B::Binning>(binning, samples.cast()?, counts.cast()?);
    launch
        .blocks(blocks::<T>(samples.len(), stream.device().properties().multiprocessors, tuning(stream)))
        .launch(stream)
}
