//! Reduces each run of values that have equal keys.

use hipr::Result;
use hipr::prelude::*;

use super::pyramid::Ranges;
use super::tally::{count, gather_counted, require_room};
use super::{Combiner, DeviceValue, require};
use crate::kernels::picking;

/// Finds the runs of consecutive equal keys. Writes each run's first key to `unique_keys` and its values, combined in
/// order, to `totals`. Returns the number of runs.
///
/// Runs of any length keep a GPU busy, and floats give the same bits on every run. To reduce all the values of each key, sort
/// by the keys first.
///
/// ```
/// use hipr_algorithms::{Sum, reduce_by_key};
///
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (keys, values) = (gpu.upload(&[7u8, 7, 2, 7])?, gpu.upload(&[1, 2, 3, 4])?);
/// let (mut unique_keys, mut totals) = (gpu.zeros(4)?, gpu.zeros(4)?);
/// let runs = reduce_by_key(&gpu, &keys, &values, &mut unique_keys, &mut totals, Sum)?.get()?;
/// assert_eq!(unique_keys.slice(..runs)?.to_vec()?, [7, 2, 7]);
/// assert_eq!(totals.slice(..runs)?.to_vec()?, [3, 3, 4]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the numbers of keys and values differ, or if either output is shorter than they are.
#[doc(alias = "ReduceByKey", alias = "group_by", alias = "chunk_by")]
pub fn reduce_by_key<'a, K: DeviceCopy + PartialEq, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    keys: impl Into<View<'a, K>>,
    values: impl Into<View<'a, T>>,
    unique_keys: impl Into<ViewMut<'a, K>>,
    totals: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<DeviceValue<usize>> {
    const ACTION: &str = "reduce by key";
    let (keys, values, unique_keys, mut totals) = (keys.into(), values.into(), unique_keys.into(), totals.into());
    let len = keys.len();
    require(len == values.len(), ACTION, || format!("{len} keys have {} values", values.len()))?;
    require_room(ACTION, len, unique_keys.len().min(totals.len()))?;
    let mut starts = stream.uninit_scratch::<usize>(len)?;
    let runs = count::<usize>(stream, len, |tally, tiles| {
        picking::run_starts::<K>(keys, &mut starts, tally).blocks(tiles).launch(stream)
    })?;
    gather_counted(stream, keys, (starts.view(), &runs, false), unique_keys)?;
    let ranges = Ranges { starts: starts.view(), count: Some(runs.view()) };
    operator.reduce_ranges(stream, values, ranges, totals.slice_mut(..len)?)?;
    Ok(runs)
}
