//! The kernels that select the indices of items. The items can be of any type, since a gather moves them afterwards.
//!
//! Each writes the selected indices to the start of `selected`, in order. Where there is a `rejected`, the others go to its
//! start, unless it is empty.

use hipr::prelude::*;

use super::compaction::{Selection, Tally};
use super::tuning::SELECT_THREADS;

/// Selects the items that pass a closure.
#[kernel(block = SELECT_THREADS, uninit_shared)]
pub fn passing<T: DeviceCopy, Test: Fn(T) -> bool>(
    test: Test,
    input: &[T],
    selected: Cells<usize>,
    rejected: Cells<usize>,
    tally: Tally,
) {
    Selection::of_indices(input.len(), &tally, |i| test(input[i])).write(selected, rejected);
}

/// Selects the flags that are set. It is generic so that only the programs that use it build it.
#[kernel(block = SELECT_THREADS, uninit_shared)]
pub fn flagged<B: DeviceCopy + Into<bool>>(flags: &[B], selected: Cells<usize>, rejected: Cells<usize>, tally: Tally) {
    Selection::of_indices(flags.len(), &tally, |i| flags[i].into()).write(selected, rejected);
}

/// Selects the first of each run of equal keys.
#[kernel(block = SELECT_THREADS, uninit_shared)]
pub fn run_starts<K: DeviceCopy + PartialEq>(keys: &[K], selected: Cells<usize>, tally: Tally) {
    let is_start = |i: usize| (i == 0) | (keys[i.saturating_sub(1)] != keys[i]);
    Selection::of_indices(keys.len(), &tally, is_start).write(selected, selected.slice(..0));
}

/// Selects the first of each run of items with the same bits.
#[kernel(block = SELECT_THREADS, uninit_shared)]
pub fn bit_run_starts<T: Pod + DeviceCopy>(input: &[T], selected: Cells<usize>, tally: Tally) {
    let bytes = |i: usize| bytemuck::bytes_of(&input[i]).iter();
    let is_start =
        |i: usize| bytes(i.saturating_sub(1)).zip(bytes(i)).fold(i == 0, |differs, (a, b)| differs | (a != b));
    Selection::of_indices(input.len(), &tally, is_start).write(selected, selected.slice(..0));
}
