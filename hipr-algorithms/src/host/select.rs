//! Selection, partition and run-length encoding. All keep the items in order.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use hipr::prelude::*;
use hipr::{Closure, DeviceClosure, Result};

use super::number::{is_narrow, is_word};
use super::tally::{Tally, count, gather_counted, require_room};
use super::{DeviceValue, Number, require, tuning};
use crate::Predicate;
use crate::kernels::codec::Bits;
use crate::kernels::compaction::{Within, tile_len};
use crate::kernels::{self, picking};

/// A way to choose among items of type `T`.
///
/// | Selector | Items | Selects |
/// |---|---|---|
/// | a range, such as `0.5..` | 32- and 64-bit numbers | those that it contains |
/// | `hipr::closure!(\|item\| ..)` | any `DeviceCopy` type | those for which it returns true |
/// | a `&Buffer<bool>` or a `View<bool>` | any `DeviceCopy` type | those whose flags are set |
/// | a [`Predicate`] | any `Pod` type | those that pass its test |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot test items of type `{T}`",
    note = "pass a range of 32- or 64-bit numbers, such as `0.5..`, a buffer of flags, or `hipr::closure!(|item| ..)`"
)]
pub trait Selector<T: DeviceCopy> {
    #[doc(hidden)]
    fn split(self, stream: &Stream, split: Split<T>) -> Result<DeviceValue<usize>>;
}

impl<P: Predicate> Selector<P::Value> for P {
    fn split(self, stream: &Stream, split: Split<P::Value>) -> Result<DeviceValue<usize>> {
        split.directly(stream, |input, selected, rejected, tally, tiles| {
            kernels::select::<P>(self, input, selected, rejected, tally).blocks(tiles).launch(stream)
        })
    }
}

impl<T: DeviceCopy, R> Selector<T> for DeviceClosure<R>
where
    Self: Closure<Function: Fn(T) -> bool>,
{
    fn split(self, stream: &Stream, split: Split<T>) -> Result<DeviceValue<usize>> {
        let input = split.input;
        split.by_indices(stream, |selected, rejected, tally, tiles| {
            picking::passing::<T, Self>(self, input, selected, rejected, tally).blocks(tiles).launch(stream)
        })
    }
}

impl<T: DeviceCopy> Selector<T> for View<'_, bool> {
    fn split(self, stream: &Stream, split: Split<T>) -> Result<DeviceValue<usize>> {
        require_flags(split.input, self)?;
        split.by_indices(stream, |selected, rejected, tally, tiles| {
            picking::flagged::<bool>(self, selected, rejected, tally).blocks(tiles).launch(stream)
        })
    }
}

impl<T: DeviceCopy> Selector<T> for &Buffer<bool> {
    fn split(self, stream: &Stream, split: Split<T>) -> Result<DeviceValue<usize>> {
        self.view().split(stream, split)
    }
}

/// A [`Selector`] that converts to a [`Predicate`]: any such predicate, or a range of [`Number`]s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot test items of type `{T}`",
    note = "pass a range of 32- or 64-bit numbers, such as `0.5..`, or implement `Predicate`"
)]
pub trait IntoPredicate<T: DeviceCopy>: Selector<T> {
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
        impl<T: Number> Selector<T> for $range {
            fn split(self, stream: &Stream, split: Split<T>) -> Result<DeviceValue<usize>> {
                let run = if is_narrow::<T>() { by_range::<T, u32> } else { by_range::<T, u64> };
                run(stream, split, IntoPredicate::<T>::into_predicate(self))
            }
        }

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
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (numbers, mut even) = (gpu.upload(&[4u8, 7, 2])?, gpu.zeros(3)?);
/// let count = hipr_algorithms::select(&gpu, &numbers, &mut even, hipr::closure!(|x| x % 2 == 0))?.get()?;
/// assert_eq!(even.slice(..count)?.to_vec()?, [4, 2]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If `selected` is shorter than the input.
#[doc(alias = "DeviceSelect", alias = "filter", alias = "copy_if")]
pub fn select<'a, T: DeviceCopy, P: Selector<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    selected: impl Into<ViewMut<'a, T>>,
    predicate: P,
) -> Result<DeviceValue<usize>> {
    predicate.split(stream, Split::new(input.into(), selected.into(), None)?)
}

/// Copies the items that pass `predicate` to the start of `selected`, and the others to the start of `rejected`, both
/// in order. Returns the number selected.
///
/// # Errors
///
/// If either output is shorter than the input.
#[doc(alias = "DevicePartition", alias = "partition_two_way")]
pub fn partition<'a, T: DeviceCopy, P: Selector<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    selected: impl Into<ViewMut<'a, T>>,
    rejected: impl Into<ViewMut<'a, T>>,
    predicate: P,
) -> Result<DeviceValue<usize>> {
    predicate.split(stream, Split::new(input.into(), selected.into(), Some(rejected.into()))?)
}

/// Copies the items whose flags are set to the start of `selected`, in order, and returns their number.
///
/// It is fastest for items of 4 or 8 bytes. For a type that is not `Pod`, pass the flags to [`select`].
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
/// It is fastest for items of 4 or 8 bytes. For a type that is not `Pod`, pass the flags to [`partition`].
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
/// It is fastest for items of 4 or 8 bytes. `reduce_by_key` finds the runs of a type that is not `Pod`.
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
    // The kernels that a constant does not choose are not compiled.
    let find = const { if is_word::<T>() { runs_of_words::<T> } else { runs_by_indices::<T> } };
    let runs = find(stream, input, values, &mut starts)?;
    let tiles = input.len().div_ceil(tile_len::<usize>(tuning(stream)));
    kernels::measure_runs(runs.view(), &starts, input.len(), lengths).blocks(tiles).launch(stream)?;
    Ok(runs)
}

/// Writes the item and the start of each run, for items of 4 or 8 bytes. Returns the number of runs.
fn runs_of_words<T: Pod + DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    values: ViewMut<T>,
    starts: &mut Buffer<usize>,
) -> Result<DeviceValue<usize>> {
    count::<T>(stream, input.len(), |tally, tiles| {
        let launch = match is_narrow::<T>() {
            true => kernels::find_runs::<u32>(input.cast()?, values.cast()?, starts, tally),
            false => kernels::find_runs::<u64>(input.cast()?, values.cast()?, starts, tally),
        };
        launch.blocks(tiles).launch(stream)
    })
}

/// Does what [`runs_of_words`] does for items of any size.
fn runs_by_indices<T: Pod + DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    values: ViewMut<T>,
    starts: &mut Buffer<usize>,
) -> Result<DeviceValue<usize>> {
    let runs = count::<usize>(stream, input.len(), |tally, tiles| {
        picking::bit_run_starts::<T>(input, &mut *starts, tally).blocks(tiles).launch(stream)
    })?;
    gather_counted(stream, input, (starts.view(), &runs, false), values).map(|()| runs)
}

/// Selects the numbers in a range, which the kernel sees as `B`.
fn by_range<T: Number, B: Bits>(stream: &Stream, split: Split<T>, range: Within<T::Bits>) -> Result<DeviceValue<usize>>
where
    (): kernels::select_within::Instance<B>,
{
    let range = Within { codec: range.codec, low: B::truncate(range.low.into()), high: B::truncate(range.high.into()) };
    split.directly(stream, |input, selected, rejected, tally, tiles| {
        let launch = kernels::select_within::<B>(range, input.cast()?, selected.cast()?, rejected.cast()?, tally);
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
    require_flags(input, flags)?;
    // The kernels that a constant does not choose are not compiled.
    let run = const { if is_word::<T>() { flagged_words::<T> } else { flagged_by_indices::<T> } };
    run(stream, Split::new(input, selected, rejected)?, flags)
}

fn flagged_words<T: Pod + DeviceCopy>(
    stream: &Stream,
    split: Split<T>,
    flags: View<bool>,
) -> Result<DeviceValue<usize>> {
    split.directly(stream, |input, selected, rejected, tally, tiles| {
        let launch = match is_narrow::<T>() {
            true => kernels::select_flagged::<u32>(flags, input.cast()?, selected.cast()?, rejected.cast()?, tally),
            false => kernels::select_flagged::<u64>(flags, input.cast()?, selected.cast()?, rejected.cast()?, tally),
        };
        launch.blocks(tiles).launch(stream)
    })
}

fn flagged_by_indices<T: DeviceCopy>(
    stream: &Stream,
    split: Split<T>,
    flags: View<bool>,
) -> Result<DeviceValue<usize>> {
    flags.split(stream, split)
}

fn require_flags<T: DeviceCopy>(input: View<T>, flags: View<bool>) -> Result<()> {
    require(flags.len() == input.len(), "select", || format!("{} items have {} flags", input.len(), flags.len()))
}

/// The input of a selection or a partition, and outputs that are long enough for it.
pub struct Split<'a, T> {
    input: View<'a, T>,
    selected: ViewMut<'a, T>,
    /// It is empty in a selection.
    rejected: ViewMut<'a, T>,
}

impl<'a, T: DeviceCopy> Split<'a, T> {
    fn new(input: View<'a, T>, mut selected: ViewMut<'a, T>, rejected: Option<ViewMut<'a, T>>) -> Result<Self> {
        let action = if rejected.is_some() { "partition" } else { "select" };
        require_room(action, input.len(), selected.len().min(rejected.as_ref().map_or(usize::MAX, ViewMut::len)))?;
        Ok(Self { input, rejected: rejected.unwrap_or(selected.split_off_front(0)?), selected })
    }

    /// Has one kernel move the items. `launch` takes the input, both outputs and the arguments from [`count`].
    fn directly(
        self,
        stream: &Stream,
        launch: impl FnOnce(View<T>, ViewMut<T>, ViewMut<T>, Tally, usize) -> Result<()>,
    ) -> Result<DeviceValue<usize>> {
        let Self { input, selected, rejected } = self;
        count::<T>(stream, input.len(), |tally, tiles| launch(input, selected, rejected, tally, tiles))
    }

    /// Has a kernel find the indices of the items, and then gathers those. `launch` takes an output of indices for each
    /// output of items, and the arguments from [`count`].
    fn by_indices(
        self,
        stream: &Stream,
        launch: impl FnOnce(ViewMut<usize>, ViewMut<usize>, Tally, usize) -> Result<()>,
    ) -> Result<DeviceValue<usize>> {
        let Self { input, selected, rejected } = self;
        let len = input.len();
        let mut indices = stream.uninit_scratch::<usize>(len + len.min(rejected.len()))?;
        let (mut chosen, mut others) = indices.split_at_mut(len)?;
        let count =
            count::<usize>(stream, len, |tally, tiles| launch(chosen.view_mut(), others.view_mut(), tally, tiles))?;
        gather_counted(stream, input, (chosen.view(), &count, false), selected)?;
        if !rejected.is_empty() {
            gather_counted(stream, input, (others.view(), &count, true), rejected)?;
        }
        Ok(count)
    }
}
