//! Scans.

use hipr::Result;
use hipr::prelude::*;

use super::{DeviceValue, IntoOperator, require, tuning};
use crate::Operator;
use crate::kernels::{self, chain, prefix};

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
pub fn inclusive_scan<'a, T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
    operator: O,
) -> Result<()>
where
    (): kernels::scan::Instance<O::Operator>,
{
    scan(stream, input.into(), output.into(), None, operator.into_operator())
}

/// Sets each `output[i]` to `initial` and the items `input[..i]`, combined in order. Floats give the same bits on every
/// run.
///
/// # Errors
///
/// If the lengths differ.
pub fn exclusive_scan<'a, T: Pod + DeviceCopy, O: IntoOperator<T>>(
    stream: &Stream,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
    initial: impl Into<Initial<'a, T>>,
    operator: O,
) -> Result<()>
where
    (): kernels::scan::Instance<O::Operator>,
{
    scan(stream, input.into(), output.into(), Some(initial.into()), operator.into_operator())
}

/// Launches a scan, which is exclusive if it has an `initial` value and inclusive otherwise.
fn scan<T: Pod + DeviceCopy, O: Operator>(
    stream: &Stream,
    input: View<T>,
    output: ViewMut<T>,
    initial: Option<Initial<T>>,
    operator: O,
) -> Result<()>
where
    (): kernels::scan::Instance<O>,
{
    require(input.len() == output.len(), "scan", || {
        format!("the input has {} items and the output {}", input.len(), output.len())
    })?;
    let (value, stored) = match initial {
        None => (operator.identity(), input.slice(..0)?),
        Some(Initial::Value(value)) => (bytemuck::cast(value), input.slice(..0)?),
        Some(Initial::OnDevice(value)) => (operator.identity(), value.view()),
    };
    let tiles = input.len().div_ceil(prefix::tile_len::<T>(tuning(stream)));
    let mut chain = stream.zeros(chain::words(tiles, size_of::<T>()))?;
    kernels::scan::<O>(operator, initial.is_none(), value, stored.cast()?, input.cast()?, output.cast()?, &mut chain)
        .blocks(tiles)
        .launch(stream)
}
