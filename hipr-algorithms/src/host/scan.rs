//! Scans.

use hipr::prelude::*;
use hipr::{Closure, Optional, Result};

use super::origin::Origin;
use super::{DeviceValue, IntoOperator, Scanner, WithIdentity, copies, pyramid, require, tuning};
use crate::Operator;
use crate::kernels::{chain, prefix, scanning};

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
pub fn inclusive_scan<'a, T: DeviceCopy, O: Scanner<T>>(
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
pub fn exclusive_scan<'a, T: DeviceCopy, O: Scanner<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
    initial: impl Into<Initial<'a, T>>,
    operator: O,
) -> Result<()> {
    scan(stream, input.into(), output.into(), Some(initial.into()), operator)
}

/// Replaces `items` with their [`inclusive_scan`]. With a closure that has no identity, it makes a copy of them first.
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
pub fn inclusive_scan_in_place<'a, T: DeviceCopy, O: Scanner<T>>(
    stream: &Stream,
    items: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<()> {
    operator.scan_in_place(stream, items.into(), None)
}

/// Replaces `items` with their [`exclusive_scan`]. With a closure that has no identity, it makes a copy of them first.
///
/// # Errors
///
/// If there is no memory for the scratch.
pub fn exclusive_scan_in_place<'a, T: DeviceCopy, O: Scanner<T>>(
    stream: &Stream,
    items: impl Into<ViewMut<'a, T>>,
    initial: impl Into<Initial<'a, T>>,
    operator: O,
) -> Result<()> {
    operator.scan_in_place(stream, items.into(), Some(initial.into()))
}

/// Checks the lengths, and launches a scan. It is exclusive if it has an `initial` value, and inclusive otherwise.
fn scan<T: DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    operator: impl Scanner<T>,
) -> Result<()> {
    require(input.len() == output.len(), "scan", || {
        format!("the input has {} items and the output {}", input.len(), output.len())
    })?;
    operator.scan(stream, input, output, initial)
}

/// Scans in one pass, with an operator.
pub(super) fn by_operator<T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: View<T>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    operator: O,
) -> Result<()> {
    let operator = operator.into_operator();
    let Some(mut pass) = Pass::new(stream, output, initial, operator.identity())? else { return Ok(()) };
    let launch = O::Origin::scan(operator, pass.start, input.cast()?, pass.output, &mut pass.chain);
    launch.blocks(pass.tiles).launch(stream)
}

/// Scans in place and in one pass, with an operator.
pub(super) fn in_place_by_operator<T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    items: ViewMut<T>,
    initial: Option<Initial<T>>,
    operator: O,
) -> Result<()> {
    let operator = operator.into_operator();
    let Some(pass) = Pass::new(stream, items, initial, operator.identity())? else { return Ok(()) };
    let Pass { start: (inclusive, initial, stored), output, mut chain, tiles } = pass;
    scanning::in_place::<O::Operator>(operator, inclusive, initial, stored, output, &mut chain)
        .blocks(tiles)
        .launch(stream)
}

/// Scans in one pass, with a closure. With no `input` the scan is in place.
pub(super) fn with_identity<T: Pod + DeviceCopy, F: Closure<Function: Fn(T, T) -> T>>(
    stream: &Stream,
    input: Option<View<T>>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    WithIdentity { identity, combine, .. }: WithIdentity<T, F>,
) -> Result<()> {
    let Some(pass) = Pass::new(stream, output, initial, identity)? else { return Ok(()) };
    let Pass { start: (inclusive, initial, stored), output, mut chain, tiles } = pass;
    let input = Optional(input);
    let launch =
        scanning::with_closure::<T, F>(combine, identity, inclusive, initial, stored, input, output, &mut chain);
    launch.blocks(tiles).launch(stream)
}

/// The arguments of every kernel that scans in one pass, which sees the items as `V`.
struct Pass<'a, V> {
    /// Whether the scan is inclusive, its initial value, and a view whose element, if it has one, replaces that value.
    start: (bool, V, View<'a, V>),
    output: ViewMut<'a, V>,
    chain: Buffer<u64>,
    tiles: usize,
}

impl<'a, V: Pod + DeviceCopy> Pass<'a, V> {
    /// Returns `None` for items of no size, which leave nothing to write.
    fn new<T: Pod + DeviceCopy>(
        stream: &Stream,
        mut output: ViewMut<'a, T>,
        initial: Option<Initial<'a, T>>,
        identity: V,
    ) -> Result<Option<Self>> {
        if size_of::<T>() == 0 {
            return Ok(None);
        }
        let none = View::from(output.split_off_front(0)?);
        let (value, stored) = match initial {
            None => (identity, none),
            Some(Initial::Value(value)) => (bytemuck::cast(value), none),
            Some(Initial::OnDevice(value)) => (identity, value.view()),
        };
        let tiles = output.len().div_ceil(prefix::tile_len::<T>(tuning(stream)));
        let chain = stream.zeros(chain::words(tiles, size_of::<T>()))?;
        Ok(Some(Self { start: (initial.is_none(), value, stored.cast()?), output: output.cast()?, chain, tiles }))
    }
}

/// Scans items of any type, with a closure.
pub(super) fn by_closure<T: DeviceCopy, F: Closure<Function: Fn(T, T) -> T>>(
    stream: &Stream,
    input: View<T>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    combine: F,
) -> Result<()> {
    let uploaded;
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
