//! Binary searches for many needles at once.

use hipr::prelude::*;
use hipr::{Closure, Result};

use super::require;
use crate::kernels::search;

/// Sets each `positions[i]` to the number of items that are below `needles[i]`: the first place at which the needle could
/// be inserted in order.
///
/// `sorted` must be in ascending order, with no NaN. Otherwise the positions are within `0..=sorted.len()`, and mean nothing.
///
/// ```
/// use hipr_algorithms::{lower_bound, upper_bound};
///
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (sorted, needles, mut positions) = (gpu.upload(&[1, 3, 3, 8])?, gpu.upload(&[3, 9, 0])?, gpu.zeros(3)?);
/// lower_bound(&gpu, &sorted, &needles, &mut positions)?;
/// assert_eq!(positions.to_vec()?, [1, 4, 0]);
/// upper_bound(&gpu, &sorted, &needles, &mut positions)?;
/// assert_eq!(positions.to_vec()?, [3, 4, 0]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If `needles` and `positions` differ in length.
#[doc(alias = "searchsorted")]
pub fn lower_bound<'a, T: DeviceCopy + PartialOrd>(
    stream: &Stream,
    sorted: impl Into<View<'a, T>>,
    needles: impl Into<View<'a, T>>,
    positions: impl Into<ViewMut<'a, usize>>,
) -> Result<()> {
    let (needles, positions) = one_each(needles.into(), positions.into())?;
    search::bound::<T>(false, sorted.into(), needles, positions).launch(stream)
}

/// Sets each `positions[i]` to the number of items that are at most `needles[i]`: the last place at which the needle could
/// be inserted in order. See [`lower_bound`].
///
/// # Errors
///
/// If `needles` and `positions` differ in length.
pub fn upper_bound<'a, T: DeviceCopy + PartialOrd>(
    stream: &Stream,
    sorted: impl Into<View<'a, T>>,
    needles: impl Into<View<'a, T>>,
    positions: impl Into<ViewMut<'a, usize>>,
) -> Result<()> {
    let (needles, positions) = one_each(needles.into(), positions.into())?;
    search::bound::<T>(true, sorted.into(), needles, positions).launch(stream)
}

/// Sets each `found[i]` to whether an item equals `needles[i]`. See [`lower_bound`].
///
/// # Errors
///
/// If `needles` and `found` differ in length.
#[doc(alias = "contains")]
pub fn binary_search<'a, T: DeviceCopy + PartialOrd>(
    stream: &Stream,
    sorted: impl Into<View<'a, T>>,
    needles: impl Into<View<'a, T>>,
    found: impl Into<ViewMut<'a, bool>>,
) -> Result<()> {
    let (needles, found) = one_each(needles.into(), found.into())?;
    search::contains::<T>(sorted.into(), needles, found).launch(stream)
}

/// Sets each `positions[i]` to the number of items for which `is_before(item, needles[i])` is true. For each needle, all
/// such items must come first, as for a slice's `partition_point`.
///
/// # Errors
///
/// If `needles` and `positions` differ in length.
#[doc(alias = "binary_search_by")]
pub fn partition_points<'a, T: DeviceCopy, N: DeviceCopy, F: Closure<Function: Fn(T, N) -> bool>>(
    stream: &Stream,
    sorted: impl Into<View<'a, T>>,
    needles: impl Into<View<'a, N>>,
    positions: impl Into<ViewMut<'a, usize>>,
    is_before: F,
) -> Result<()> {
    let (needles, positions) = one_each(needles.into(), positions.into())?;
    search::partition_points::<T, N, F>(is_before, sorted.into(), needles, positions).launch(stream)
}

/// Returns its arguments, or an error unless there is one output for each needle.
fn one_each<'a, N: DeviceCopy, U: DeviceCopy>(
    needles: View<'a, N>,
    output: ViewMut<'a, U>,
) -> Result<(View<'a, N>, ViewMut<'a, U>)> {
    require(needles.len() == output.len(), "search", || {
        format!("there are {} needles and {} outputs", needles.len(), output.len())
    })?;
    Ok((needles, output))
}
