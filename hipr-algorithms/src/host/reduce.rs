//! Reductions.

use hipr::Result;
use hipr::prelude::*;

use super::number::is_narrow;
use super::{DeviceValue, IntoOperator, KeyValue, Max, Min, Number, Sum, require};
use crate::kernels::codec::{Bits, Codec};
use crate::kernels::reduction::{Ranking, SegmentsArgs};
use crate::kernels::tuning::REDUCE_THREADS;
use crate::kernels::tuning::grid::{REDUCE_BLOCK_BYTES, REDUCE_BLOCKS, SHORT_SEGMENT_BYTES};
use crate::kernels::{self, find_best};

/// The most blocks that [`reduce_segments`] launches. More would only queue for a multiprocessor, and some devices
/// allow few more than this.
const MOST_BLOCKS: usize = 1 << 20;

/// Combines all the items of `input`, in order. An empty input gives the operator's identity.
///
/// The grouping depends only on the length, the view's offset and the wave size, so floats give the same bits on
/// every run.
///
/// # Errors
///
/// If there is no memory for the result, or the input is on another device.
#[doc(alias = "DeviceReduce", alias = "fold")]
pub fn reduce<'a, T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    operator: O,
) -> Result<DeviceValue<T>>
where
    (): kernels::reduce::Instance<O::Operator>,
{
    let operator = operator.into_operator();
    let no_offsets = stream.uninit_scratch::<usize>(0)?;
    let round = |input: View<T>, (blocks, len)| {
        let mut totals = stream.uninit_scratch::<T>(blocks)?;
        let segments = SegmentsArgs { offsets: &no_offsets, len, short: false };
        let launch = kernels::reduce::<O::Operator>(operator, input.cast()?, segments, totals.view_mut().cast()?);
        launch.blocks(blocks).launch(stream).map(|()| totals)
    };
    let input = input.into();
    let totals = round(input, first_round::<T>(input.len()))?;
    if totals.len() == 1 { Ok(totals) } else { round(totals.view(), (1, totals.len())) }.map(DeviceValue)
}

/// Divides `len` items for the first round of a reduction. Returns the number of blocks, and the number of items for
/// each. No block's segment is empty unless `len` is 0.
fn first_round<T>(len: usize) -> (usize, usize) {
    let each = len.div_ceil(REDUCE_BLOCKS).max(1).next_multiple_of((REDUCE_BLOCK_BYTES / size_of::<T>()).max(1));
    (len.div_ceil(each).max(1), each)
}

macro_rules! shorthands {
    ($($name:ident = $operator:ident;)*) => {$(
        #[doc = concat!("Combines all the items of `input` with [`", stringify!($operator), "`]. See [`reduce`].")]
        ///
        /// # Errors
        ///
        /// If there is no memory for the result, or the input is on another device.
        pub fn $name<'a, T: Number>(stream: &Stream, input: impl Into<View<'a, T>>) -> Result<DeviceValue<T>>
        where
            $operator: IntoOperator<T>,
            (): kernels::reduce::Instance<<$operator as IntoOperator<T>>::Operator>,
        {
            reduce(stream, input, $operator)
        }
    )*};
}

shorthands! {
    sum = Sum;
    min = Min;
    max = Max;
}

/// Reduces each segment `offsets[i]..offsets[i + 1]` of `input` to `output[i]`.
///
/// Each segment is reduced by one block, or by one wave if the segments are short on average.
///
/// # Errors
///
/// If `offsets` is not exactly one element longer than `output`. A segment that runs backwards, or past the end of
/// `input`, makes the kernel panic.
#[doc(alias = "DeviceSegmentedReduce", alias = "segmented_reduce")]
pub fn reduce_segments<'a, T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    offsets: impl Into<View<'a, usize>>,
    output: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<()>
where
    (): kernels::reduce::Instance<O::Operator>,
{
    let (input, offsets, output) = (input.into(), offsets.into(), output.into());
    let count = output.len();
    require(offsets.len() == count + 1, "reduce segments", || {
        format!("{count} outputs need {} offsets, and there are {}", count + 1, offsets.len())
    })?;
    let short = input.len() * size_of::<T>() / count.max(1) < SHORT_SEGMENT_BYTES;
    let each = if short { REDUCE_THREADS / stream.device().properties().wave_size as usize } else { 1 };
    let segments = SegmentsArgs { offsets, len: 0, short };
    let launch = kernels::reduce::<O::Operator>(operator.into_operator(), input.cast()?, segments, output.cast()?);
    launch.blocks(count.div_ceil(each).min(MOST_BLOCKS)).launch(stream)
}

/// The index (`key`) and the value of the item that [`arg_min`] or [`arg_max`] found.
type Found<T> = KeyValue<DeviceValue<usize>, DeviceValue<T>>;

/// Finds the index and the value of the least item, or of the first if several are equal.
///
/// Any number is preferred to a NaN, and `-0.0` is below `0.0`.
///
/// # Errors
///
/// If there are no items.
pub fn arg_min<'a, T: Number>(stream: &Stream, input: impl Into<View<'a, T>>) -> Result<Found<T>> {
    find(stream, input.into(), T::CODEC, T::ENDS[0])
}

/// Finds the index and the value of the greatest item, or of the first if several are equal.
///
/// Any number is preferred to a NaN, and `0.0` is above `-0.0`.
///
/// # Errors
///
/// If there are no items.
pub fn arg_max<'a, T: Number>(stream: &Stream, input: impl Into<View<'a, T>>) -> Result<Found<T>> {
    find(stream, input.into(), T::CODEC.reversed(), T::ENDS[1])
}

/// Finds the first item with the lowest code under `codec`, in one or two rounds. `best` is the number with the lowest
/// possible code, apart from NaNs.
fn find<T: Number>(stream: &Stream, input: View<T>, codec: Codec, best: T) -> Result<Found<T>> {
    require(!input.is_empty(), "find the index of an extreme", || "the input is empty".into())?;
    let ranking = Ranking { codec, best: codec.code(best) };
    let round = if is_narrow::<T>() { find_round::<T, u32> } else { find_round::<T, u64> };
    let mut found = round(stream, ranking, input, &stream.uninit_scratch(0)?, first_round::<T>(input.len()))?;
    if found.key.len() > 1 {
        found = round(stream, ranking, found.value.view(), &found.key, (1, found.key.len()))?;
    }
    Ok(KeyValue { key: DeviceValue(found.key), value: DeviceValue(found.value) })
}

/// Launches one round of [`find`], in which each of `blocks` blocks finds the best of `len` items. `indices` holds the
/// indices that the previous round found, and is empty in the first.
fn find_round<T: Number, B: Bits>(
    stream: &Stream,
    ranking: Ranking,
    input: View<T>,
    indices: &Buffer<usize>,
    (blocks, len): (usize, usize),
) -> Result<KeyValue<Buffer<usize>, Buffer<T>>>
where
    (): find_best::Instance<B>,
{
    let (mut key, mut value) = (stream.uninit_scratch(blocks)?, stream.uninit_scratch::<T>(blocks)?);
    let launch = find_best::<B>(ranking, input.cast()?, indices, len, value.view_mut().cast()?, &mut key);
    launch.blocks(blocks).launch(stream)?;
    Ok(KeyValue { key, value })
}
