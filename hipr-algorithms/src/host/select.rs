//! Selection, partition and run-length encoding. All keep the items in order.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use hipr::Result;
use hipr::prelude::*;

use super::number::is_narrow;
use super::{DeviceValue, Number, require, tuning};
use crate::Predicate;
use crate::kernels::codec::Bits;
use crate::kernels::compaction::{COUNT_BYTES, TallyArgs, Within, tile_len};
use crate::kernels::{self, chain};

/// A way to test items of type `T`: any [`Predicate`], or a range of [`Number`]s. A range selects the items for which
/// its `contains` method is true.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot test items of type `{T}`",
    note = "pass a range of 32- or 64-bit numbers, such as `0.5..`, or implement `Predicate`; a closure cannot be \
            sent to a GPU"
)]
pub trait IntoPredicate<T> {
    /// The [`Predicate`] that the kernel runs. Its values have the size of `T`.
    type Predicate: Predicate;

    /// Converts `self` to a [`Predicate`].
    fn into_predicate(self) -> Self::Predicate;
}

impl<P: Predicate> IntoPredicate<P::Value> for P {
    type Predicate = P;

    fn into_predicate(self) -> P {
        self
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl<T: Number> IntoPredicate<T> for $range {
            type Predicate = Within<T::Bits>;

            fn into_predicate(self) -> Self::Predicate {
                let (low, high) = codes_within(&self).filter(|(low, high)| low <= high).unwrap_or((1, 0));
                Within { codec: T::CODEC, low: Bits::truncate(low), high: Bits::truncate(high) }
            }
        }
    )*};
}
ranges!(Range<T>, RangeFrom<T>, RangeInclusive<T>, RangeTo<T>, RangeToInclusive<T>, (Bound<T>, Bound<T>));

/// Returns the lowest and the highest code in `range`, or `None` if one of its bounds rules out every number.
fn codes_within<T: Number>(range: &impl RangeBounds<T>) -> Option<(u64, u64)> {
    // Returns the lowest and the highest code of the numbers that equal `number`, or `None` for a NaN. The two differ
    // only for a float's zeros, whose codes are adjacent.
    let equals = |&number: &T| {
        let code = T::CODEC.code(number);
        let zero = T::CODEC.code(T::zeroed());
        let codes = if T::IS_FLOAT && number == T::zeroed() { (zero - 1, zero) } else { (code, code) };
        number.partial_cmp(&number).map(|_| codes)
    };
    let low = match range.start_bound() {
        Bound::Included(start) => equals(start)?.0,
        Bound::Excluded(start) => equals(start)?.1.checked_add(1)?,
        Bound::Unbounded => T::CODEC.code(T::ENDS[0]),
    };
    let high = match range.end_bound() {
        Bound::Included(end) => equals(end)?.1,
        Bound::Excluded(end) => equals(end)?.0.checked_sub(1)?,
        Bound::Unbounded => T::CODEC.code(T::ENDS[1]),
    };
    Some((low, high))
}

/// Copies the items that pass `predicate` to the start of `selected`, in order, and returns their number.
///
/// # Errors
///
/// If `selected` is shorter than the input.
#[doc(alias = "DeviceSelect", alias = "filter", alias = "copy_if")]
pub fn select<'a, T: Pod + DeviceCopy, P: IntoPredicate<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    selected: impl Into<ViewMut<'a, T>>,
    predicate: P,
) -> Result<DeviceValue<usize>>
where
    (): kernels::select::Instance<P::Predicate>,
{
    by_predicate(stream, input.into(), selected.into(), None, predicate.into_predicate())
}

/// Copies the items that pass `predicate` to the start of `selected`, and the others to the start of `rejected`, both
/// in order. Returns the number selected.
///
/// # Errors
///
/// If either output is shorter than the input.
#[doc(alias = "DevicePartition", alias = "partition_two_way")]
pub fn partition<'a, T: Pod + DeviceCopy, P: IntoPredicate<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    selected: impl Into<ViewMut<'a, T>>,
    rejected: impl Into<ViewMut<'a, T>>,
    predicate: P,
) -> Result<DeviceValue<usize>>
where
    (): kernels::select::Instance<P::Predicate>,
{
    by_predicate(stream, input.into(), selected.into(), Some(rejected.into()), predicate.into_predicate())
}

/// Copies the items whose flags are set to the start of `selected`, in order, and returns their number.
///
/// The items can be of any type of 4 or 8 bytes.
///
/// # Errors
///
/// If the numbers of items and flags differ, or if `selected` is shorter than the input.
pub fn select_flagged<'a, T: Pod + DeviceCopy>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    selected: impl Into<ViewMut<'a, T>>,
    flags: impl Into<View<'a, bool>>,
) -> Result<DeviceValue<usize>> {
    by_flags(stream, input.into(), selected.into(), None, flags.into())
}

/// Copies the items whose flags are set to the start of `selected`, and the others to the start of `rejected`, both in
/// order. Returns the number selected.
///
/// The items can be of any type of 4 or 8 bytes.
///
/// # Errors
///
/// If the numbers of items and flags differ, or if either output is shorter than the input.
pub fn partition_flagged<'a, T: Pod + DeviceCopy>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    selected: impl Into<ViewMut<'a, T>>,
    rejected: impl Into<ViewMut<'a, T>>,
    flags: impl Into<View<'a, bool>>,
) -> Result<DeviceValue<usize>> {
    by_flags(stream, input.into(), selected.into(), Some(rejected.into()), flags.into())
}

/// Finds the runs of consecutive items with the same bits. Writes each run's item to `values` and its length to
/// `lengths`, and returns the number of runs.
///
/// The items can be of any type of 4 or 8 bytes.
///
/// # Errors
///
/// If either output is shorter than the input.
#[doc(alias = "DeviceRunLengthEncode", alias = "unique", alias = "dedup")]
pub fn run_length_encode<'a, T: Pod + DeviceCopy>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    values: impl Into<ViewMut<'a, T>>,
    lengths: impl Into<ViewMut<'a, usize>>,
) -> Result<DeviceValue<usize>> {
    let (input, values, lengths) = (input.into(), values.into(), lengths.into());
    require_room("encode runs", input.len(), values.len().min(lengths.len()))?;
    let mut starts = stream.uninit_scratch::<usize>(input.len())?;
    let runs = count(stream, input, |tally, tiles| {
        let launch = match is_narrow::<T>() {
            true => kernels::find_runs::<u32>(input.cast()?, values.cast()?, &mut starts, tally),
            false => kernels::find_runs::<u64>(input.cast()?, values.cast()?, &mut starts, tally),
        };
        launch.blocks(tiles).launch(stream)
    })?;
    let tiles = input.len().div_ceil(tile_len::<T>(tuning(stream)));
    kernels::measure_runs(runs.view(), &starts, input.len(), lengths).blocks(tiles).launch(stream)?;
    Ok(runs)
}

/// Launches [`select`], or [`partition`] if there is a `rejected`.
fn by_predicate<T: Pod + DeviceCopy, P: Predicate>(
    stream: &Stream,
    input: View<T>,
    selected: ViewMut<T>,
    rejected: Option<ViewMut<T>>,
    predicate: P,
) -> Result<DeviceValue<usize>>
where
    (): kernels::select::Instance<P>,
{
    split(stream, input, selected, rejected, |selected, rejected, tally, tiles| {
        let launch = kernels::select::<P>(predicate, input.cast()?, selected.cast()?, rejected.cast()?, tally);
        launch.blocks(tiles).launch(stream)
    })
}

/// Launches [`select_flagged`], or [`partition_flagged`] if there is a `rejected`.
fn by_flags<T: Pod + DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    selected: ViewMut<T>,
    rejected: Option<ViewMut<T>>,
    flags: View<bool>,
) -> Result<DeviceValue<usize>> {
    require(flags.len() == input.len(), "select", || format!("{} items have {} flags", input.len(), flags.len()))?;
    split(stream, input, selected, rejected, |selected, rejected, tally, tiles| {
        let launch = match is_narrow::<T>() {
            true => kernels::select_flagged::<u32>(flags, input.cast()?, selected.cast()?, rejected.cast()?, tally),
            false => kernels::select_flagged::<u64>(flags, input.cast()?, selected.cast()?, rejected.cast()?, tally),
        };
        launch.blocks(tiles).launch(stream)
    })
}

type Tally<'a> = TallyArgs<&'a mut Buffer<u64>, &'a mut Buffer<usize>>;

/// Checks that the outputs are long enough, and calls `launch` with them and with the arguments from [`count`]. If
/// there is no `rejected`, `launch` gets an empty view in its place.
fn split<T: Pod + DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    mut selected: ViewMut<T>,
    mut rejected: Option<ViewMut<T>>,
    launch: impl FnOnce(ViewMut<T>, ViewMut<T>, Tally, usize) -> Result<()>,
) -> Result<DeviceValue<usize>> {
    require_room("select", input.len(), selected.len().min(rejected.as_ref().map_or(usize::MAX, ViewMut::len)))?;
    let (none, selected) = selected.split_at_mut(0)?;
    let rejected = rejected.as_mut().map_or(none, ViewMut::view_mut);
    count(stream, input, |tally, tiles| launch(selected, rejected, tally, tiles))
}

/// Checks that an output of length `room` could hold all `items` of the input.
fn require_room(action: &'static str, items: usize, room: usize) -> Result<()> {
    require(room >= items, action, || format!("an output has room for {room} items, and all {items} may need it"))
}

/// Allocates the scratch for a compaction of `input`, and calls `launch` with it and the number of blocks. Returns the
/// count that the kernel writes.
fn count<T: DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    launch: impl FnOnce(Tally, usize) -> Result<()>,
) -> Result<DeviceValue<usize>> {
    // Even an empty input gets a block, which writes the count.
    let tiles = input.len().div_ceil(tile_len::<T>(tuning(stream))).max(1);
    let mut chain = stream.zeros(chain::words(tiles, COUNT_BYTES))?;
    let mut count = stream.uninit_scratch(1)?;
    launch(TallyArgs { chain: &mut chain, count: &mut count }, tiles)?;
    Ok(DeviceValue(count))
}
