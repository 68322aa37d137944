//! Reductions of ranges and scans, for items of any type. The [kernels](crate::kernels::pyramid) explain the method.
//!
//! Not every type has a value that is known to be valid, so scratch starts as a copy of some of the input.

use hipr::prelude::*;
use hipr::{Closure, Result};

use crate::Operator;
use crate::kernels::pyramid::{self, RangesArgs};
use crate::kernels::tuning::FAN;

/// The ranges of an input to reduce. Each ends where the next starts, or if it is the last with the input.
#[derive(Clone, Copy)]
pub struct Ranges<'a> {
    pub(super) starts: View<'a, usize>,
    /// If present, only this many of `starts` count.
    pub(super) count: Option<View<'a, usize>>,
}

type Arguments<'a, T> = RangesArgs<View<'a, T>, View<'a, T>, View<'a, usize>, View<'a, usize>, View<'a, T>>;

impl<'a> Ranges<'a> {
    fn arguments<T: DeviceCopy>(
        self,
        input: View<'a, T>,
        levels: &'a Buffer<T>,
        identity: Option<View<'a, T>>,
    ) -> Result<Arguments<'a, T>> {
        let (count, identity) = (self.count.unwrap_or(self.starts.slice(..0)?), identity.unwrap_or(input.slice(..0)?));
        Ok(RangesArgs { input, levels: levels.view(), starts: self.starts, count, identity })
    }
}

/// Returns the higher levels of the pyramid of `input`. `fold` must make one level from the one below.
fn levels<T: DeviceCopy>(
    stream: &Stream,
    input: View<T>,
    fold: impl Fn(View<T>, ViewMut<T>) -> Result<()>,
) -> Result<Buffer<T>> {
    let mut levels = stream.duplicate(input.slice(..input.len() / (FAN - 1))?)?;
    let mut rest = levels.view_mut();
    let mut below = input;
    while below.len() >= FAN {
        let mut level = rest.split_off_front(below.len() / FAN)?;
        fold(below, level.view_mut())?;
        below = level.into();
    }
    Ok(levels)
}

/// Writes the total of each range that is not empty.
pub(super) fn reduce_ranges<O: Operator>(
    stream: &Stream,
    (input, ranges): (View<O::Value>, Ranges),
    totals: ViewMut<O::Value>,
    operator: O,
) -> Result<()> {
    let levels =
        levels(stream, input, |below, level| pyramid::fold_groups::<O>(operator, below, level).launch(stream))?;
    pyramid::reduce_ranges::<O>(operator, ranges.arguments(input, &levels, None)?, totals).launch(stream)
}

/// Writes the total of each range. That of an empty one is the element of `identity`, and with none is not written.
pub(super) fn reduce_ranges_with<T: DeviceCopy, F: Closure<Function: Fn(T, T) -> T>>(
    stream: &Stream,
    (input, ranges): (View<T>, Ranges),
    totals: ViewMut<T>,
    (identity, combine): (Option<View<T>>, F),
) -> Result<()> {
    let fold =
        |below: View<T>, level: ViewMut<T>| pyramid::fold_groups_with::<T, F>(combine, below, level).launch(stream);
    let levels = levels(stream, input, fold)?;
    pyramid::reduce_ranges_with::<T, F>(combine, ranges.arguments(input, &levels, identity)?, totals).launch(stream)
}

/// Scans `input` into `output`, which has its length. `initial` has one element, or in an inclusive scan may have none.
pub(super) fn scan<T: DeviceCopy, F: Closure<Function: Fn(T, T) -> T>>(
    stream: &Stream,
    input: View<T>,
    output: ViewMut<T>,
    (initial, inclusive): (View<T>, bool),
    combine: F,
) -> Result<()> {
    let groups = input.len() / FAN;
    let mut scratch = stream.duplicate(input.slice(..2 * groups)?)?;
    let (mut totals, mut carries) = scratch.split_at_mut(groups)?;
    if groups > 0 {
        pyramid::fold_groups_with::<T, F>(combine, input, &mut totals).launch(stream)?;
        scan(stream, totals.view(), carries.view_mut(), (initial, true), combine)?;
    }
    pyramid::scan_level::<T, F>(combine, inclusive, initial, input, &carries, output).launch(stream)
}
