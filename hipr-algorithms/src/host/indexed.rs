//! Gathers and scatters.

use hipr::Result;
use hipr::prelude::*;

use super::{require, striding};
use crate::kernels::indexed;
use crate::kernels::tuning::grid::MOST_THREADS;

/// Sets each `output[i]` to `input[indices[i]]`. The indices can be of any integer type.
///
/// ```
/// hipr::find_instances!();
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (letters, mut word) = (gpu.upload(&['a', 'b', 'c'])?, gpu.upload(&['?'; 4])?);
/// hipr_algorithms::gather(&gpu, &letters, &gpu.upload(&[0u32, 1, 1, 0])?, &mut word)?;
/// hipr_algorithms::scatter(&gpu, &letters, &gpu.upload(&[3u32, 0, 0])?, &mut word)?;
/// assert_eq!(word.to_vec()?, ['c', 'b', 'b', 'a']);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If `indices` and `output` differ in length. An index that is out of bounds makes the kernel panic.
#[doc(alias = "take", alias = "permute")]
pub fn gather<'a, T: DeviceCopy, I: DeviceCopy + TryInto<usize>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    indices: impl Into<View<'a, I>>,
    output: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (indices, output) = (indices.into(), output.into());
    require(indices.len() == output.len(), "gather", || {
        format!("there are {} indices and {} outputs", indices.len(), output.len())
    })?;
    indexed::gather::<T, I>(input.into(), indices, output).threads(striding(stream, indices.len())).launch(stream)
}

/// Sets each `output[indices[i]]` to `input[i]`, and leaves the other elements unchanged. Of several items with one
/// index, the last is kept. The indices can be of any integer type. [`gather`] has an example.
///
/// It takes 8 bytes of scratch for each element of `output`, and visits them all. [`scatter_unique`] does neither.
///
/// # Errors
///
/// If `input` and `indices` differ in length. An index that is out of bounds makes the kernel panic.
#[doc(alias = "put")]
pub fn scatter<'a, T: DeviceCopy, I: DeviceCopy + TryInto<usize>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    indices: impl Into<View<'a, I>>,
    output: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (input, indices, output) = (input.into(), indices.into(), output.into());
    let threads = scatter_threads(input.len(), indices.len())?;
    let mut claims = stream.zeros::<usize>(output.len())?;
    indexed::scatter_claims::<I>(indices, &mut claims).threads(threads).launch(stream)?;
    indexed::scatter_claimed::<T>(input, &claims, output).launch(stream)
}

/// Does what [`scatter`] does in one launch and with no scratch, if no two indices are equal.
///
/// Two equal indices are a race, which leaves an arbitrary value in their element. That is why the items must be `Pod`.
///
/// # Errors
///
/// If `input` and `indices` differ in length. An index that is out of bounds makes the kernel panic.
pub fn scatter_unique<'a, T: Pod + DeviceCopy, I: DeviceCopy + TryInto<usize>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    indices: impl Into<View<'a, I>>,
    output: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (input, indices) = (input.into(), indices.into());
    let threads = scatter_threads(input.len(), indices.len())?;
    indexed::scatter_unique::<T, I>(input, indices, output.into()).threads(threads).launch(stream)
}

/// Checks that each item has an index, and returns the number of threads that visit them.
fn scatter_threads(items: usize, indices: usize) -> Result<usize> {
    require(items == indices, "scatter", || format!("{items} items have {indices} indices"))?;
    Ok(items.min(MOST_THREADS))
}
