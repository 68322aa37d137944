//! Reductions.

use hipr::prelude::*;
use hipr::zip::MOST_RUN;
use hipr::{Closure, Result, Shareable};

use super::number::is_narrow;
use super::origin::Origin;
use super::{
    Combiner, DeviceValue, IntoOperator, KeyValue, Max, Min, Number, Operand, Sum, WithIdentity, copies, require,
};
use crate::kernels::codec::{Bits, Codec};
use crate::kernels::reduction::{Ranking, SegmentsArgs};
use crate::kernels::tuning::REDUCE_THREADS;
use crate::kernels::tuning::grid::{REDUCE_BLOCK_BYTES, REDUCE_BLOCKS, SHORT_SEGMENT_BYTES};
use crate::kernels::{find_best, zipped};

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
/// If there is no memory for the result, or the input is on another device. If the input is empty, and the operator is a
/// closure with no identity.
#[doc(alias = "DeviceReduce", alias = "fold")]
pub fn reduce<'a, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    operator: O,
) -> Result<DeviceValue<T>> {
    operator.reduce(stream, input.into())
}

/// Reduces in one or two rounds with an operator.
pub(super) fn by_operator<T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: View<T>,
    operator: O,
) -> Result<DeviceValue<T>> {
    let operator = operator.into_operator();
    let no_offsets = stream.uninit_scratch::<usize>(0)?;
    let round = |input: View<T>, (blocks, len)| {
        let mut totals = stream.uninit_scratch::<T>(blocks)?;
        let segments = SegmentsArgs { offsets: no_offsets.view(), len, short: false };
        let launch = O::Origin::reduce(operator, input.cast()?, segments, totals.view_mut().cast()?);
        launch.blocks(blocks).launch(stream).map(|()| totals)
    };
    let totals = round(input, first_round(input.len(), size_of::<T>()))?;
    if totals.len() == 1 { Ok(totals) } else { round(totals.view(), (1, totals.len())) }.map(DeviceValue)
}

/// Reduces in one or two rounds with a closure.
pub(super) fn by_closure<T: DeviceCopy + Shareable<Form>, F: Closure<Function: Fn(T, T) -> T>, Form>(
    stream: &Stream,
    input: View<T>,
    operator: WithIdentity<T, F, Form>,
) -> Result<DeviceValue<T>> {
    let (blocks, len) = first_round(input.len(), size_of::<T>());
    let mut totals = copies(stream, operator.identity, blocks)?;
    zipped::reduce_with::<T, Form, F>(operator.identity, operator.combine, input, len, &mut totals).launch(stream)?;
    finish_with(stream, totals, operator)
}

/// Reduces the totals of a first round with a closure, unless there is only one.
pub(super) fn finish_with<T: DeviceCopy + Shareable<Form>, F: Closure<Function: Fn(T, T) -> T>, Form>(
    stream: &Stream,
    totals: Buffer<T>,
    WithIdentity { identity, combine, .. }: WithIdentity<T, F, Form>,
) -> Result<DeviceValue<T>> {
    if totals.len() == 1 {
        return Ok(DeviceValue(totals));
    }
    let mut total = stream.duplicate(totals.slice(..1)?)?;
    zipped::reduce_with::<T, Form, F>(identity, combine, &totals, totals.len(), &mut total).launch(stream)?;
    Ok(DeviceValue(total))
}

/// Divides `len` items of `bytes` each for the first round of a reduction. Returns the number of blocks, and the number
/// of items for each, which is a multiple of [`MOST_RUN`]. No block's segment is empty unless `len` is 0.
pub(super) fn first_round(len: usize, bytes: usize) -> (usize, usize) {
    // Items with no bytes are indices, whose work is all arithmetic.
    let least =
        REDUCE_BLOCK_BYTES.checked_div(bytes).map_or(REDUCE_THREADS, |items| items.max(MOST_RUN).next_power_of_two());
    let each = len.div_ceil(REDUCE_BLOCKS).max(1).next_multiple_of(least);
    (len.div_ceil(each).max(1), each)
}

macro_rules! shorthands {
    ($($name:ident = $operator:ident;)*) => {$(
        #[doc = concat!("Combines all the items of `input` with [`", stringify!($operator), "`]. See [`reduce`].")]
        ///
        /// # Errors
        ///
        /// If there is no memory for the result, or the input is on another device.
        pub fn $name<'a, T: Operand>(stream: &Stream, input: impl Into<View<'a, T>>) -> Result<DeviceValue<T>> {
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
/// An empty segment gives the operator's identity. With a closure that has none, its output is left unchanged.
///
/// # Errors
///
/// If `offsets` is not exactly one element longer than `output`. A segment that runs backwards, or past the end of
/// `input`, makes the kernel panic.
#[doc(alias = "DeviceSegmentedReduce", alias = "segmented_reduce")]
pub fn reduce_segments<'a, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    offsets: impl Into<View<'a, usize>>,
    output: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<()> {
    let (input, offsets, output) = (input.into(), offsets.into(), output.into());
    let count = output.len();
    require(offsets.len() == count + 1, "reduce segments", || {
        format!("{count} outputs need {} offsets, and there are {}", count + 1, offsets.len())
    })?;
    operator.reduce_segments(stream, input, offsets, output)
}

/// Reduces each segment with one block, or with one wave if the segments are short on average.
pub(super) fn segments_by_operator<T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: View<T>,
    offsets: View<usize>,
    output: ViewMut<T>,
    operator: O,
) -> Result<()> {
    let count = output.len();
    let short = input.len() * size_of::<T>() / count.max(1) < SHORT_SEGMENT_BYTES;
    let each = if short { REDUCE_THREADS / stream.device().properties().wave_size as usize } else { 1 };
    let segments = SegmentsArgs { offsets, len: 0, short };
    let launch = O::Origin::reduce(operator.into_operator(), input.cast()?, segments, output.cast()?);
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
    let mut found =
        round(stream, ranking, input, &stream.uninit_scratch(0)?, first_round(input.len(), size_of::<T>()))?;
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
