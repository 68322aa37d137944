//! Scans.

use hipr::prelude::*;
use hipr::{Closure, Result};

use super::origin::Origin;
use super::{Combiner, DeviceValue, IntoOperator, copies, pyramid, require, tuning};
use crate::Operator;
use crate::kernels::{chain, prefix};

/// The value that an [`exclusive_scan`] starts from. It converts from a plain value, or from a `&DeviceValue`.
#[derive(Clone, Copy, Debug)]
pub enum Initial<'a, T: DeviceCopy> {
    /// A value that the host has.
    Value(T),
    /// The result of earlier work, which the host need not wait for.
    OnDevice(&'a DeviceValue<T>),
}

impl<T: DeviceCopy> From<T> for Initial<'_, T> {
    fn from(value: T) -> Self {
        Self::Value(value)
    }
}

impl<'a, T: DeviceCopy> From<&'a DeviceValue<T>> for Initial<'a, T> {
    fn from(value: &'a DeviceValue<T>) -> Self {
        Self::OnDevice(value)
    }
}

/// Sets each `output[i]` to the items `input[..=i]`, combined in order. Floats give the same bits on every run.
///
/// # Errors
///
/// If the lengths differ.
#[doc(alias = "DeviceScan", alias = "prefix_sum", alias = "cumsum")]
pub fn inclusive_scan<'a, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<()> {
    scan(stream, input.into(), output.into(), None, operator)
}

/// Sets each `output[i]` to `initial` and the items `input[..i]`, combined in order. Floats give the same bits on every
/// run.
///
/// # Errors
///
/// If the lengths differ.
pub fn exclusive_scan<'a, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
    initial: impl Into<Initial<'a, T>>,
    operator: O,
) -> Result<()> {
    scan(stream, input.into(), output.into(), Some(initial.into()), operator)
}

/// Replaces `items` with their [`inclusive_scan`]. With a closure, it makes a copy of them first.
///
/// ```
/// use hipr_algorithms::{Sum, inclusive_scan_in_place};
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let mut numbers = gpu.upload(&[1u32, 2, 3])?;
/// inclusive_scan_in_place(&gpu, &mut numbers, Sum)?;
/// inclusive_scan_in_place(&gpu, &mut numbers, hipr::closure!(|a, b| a * b))?;
/// assert_eq!(numbers.to_vec()?, [1, 3, 18]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If there is no memory for the scratch.
pub fn inclusive_scan_in_place<'a, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    items: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<()> {
    operator.scan(stream, None, items.into(), None)
}

/// Replaces `items` with their [`exclusive_scan`]. With a closure, it makes a copy of them first.
///
/// # Errors
///
/// If there is no memory for the scratch.
pub fn exclusive_scan_in_place<'a, T: DeviceCopy, O: Combiner<T>>(
    stream: &Stream,
    items: impl Into<ViewMut<'a, T>>,
    initial: impl Into<Initial<'a, T>>,
    operator: O,
) -> Result<()> {
    operator.scan(stream, None, items.into(), Some(initial.into()))
}

/// Checks the lengths, and launches a scan. It is exclusive if it has an `initial` value, and inclusive otherwise.
fn scan<T: DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    operator: impl Combiner<T>,
) -> Result<()> {
    require(input.len() == output.len(), "scan", || {
        format!("the input has {} items and the output {}", input.len(), output.len())
    })?;
    operator.scan(stream, Some(input), output, initial)
}

/// Scans in one pass. With no `input` the scan is in place.
pub(super) fn by_operator<T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: Option<View<T>>,
    mut output: ViewMut<T>,
    initial: Option<Initial<T>>,
    operator: O,
) -> Result<()> {
    let operator = operator.into_operator();
    let none = View::from(output.split_off_front(0)?);
    let (value, stored) = match initial {
        None => (operator.identity(), none),
        Some(Initial::Value(value)) => (bytemuck::cast(value), none),
        Some(Initial::OnDevice(value)) => (operator.identity(), value.view()),
    };
    let tiles = output.len().div_ceil(prefix::tile_len::<T>(tuning(stream)));
    let mut chain = stream.zeros(chain::words(tiles, size_of::<T>()))?;
    let start = (initial.is_none(), value, stored.cast()?);
    O::Origin::scan(operator, start, input.unwrap_or(none).cast()?, output.cast()?, &mut chain)
        .blocks(tiles)
        .launch(stream)
}

/// Scans items of any type. With no `input` the scan is in place.
pub(super) fn by_closure<T: DeviceCopy, F: Closure<Function: Fn(T, T) -> T>>(
    stream: &Stream,
    input: Option<View<T>>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    combine: F,
) -> Result<()> {
    let (copy, uploaded);
    let input = match input {
        Some(input) => input,
        None => {
            copy = stream.duplicate(output.view())?;
            copy.view()
        }
    };
    let start = match initial {
        None => (input.slice(..0)?, true),
        Some(Initial::OnDevice(value)) => (value.view(), false),
        Some(Initial::Value(value)) => {
            uploaded = copies(stream, value, 1)?;
            (uploaded.view(), false)
        }
    };
    pyramid::scan(stream, input, output, start, combine)
}
