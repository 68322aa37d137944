//! A single-pass scan, which reads and writes each item once. The tiles are joined by a [decoupled
//! look-back](super::chain).

use hipr::prelude::*;

use super::access::{Items, after, load_own_runs, load_runs, prefetch_ahead, run_len, store_runs};
use super::chain::Link;
use super::operator::Operation;
use super::tuning::{PREFETCH_DISTANCE, SCAN_THREADS, Tuning, items};

/// The number of items that one thread holds.
#[inline(always)]
const fn thread_len<T>(tuning: Tuning) -> usize {
    // A type that is loaded in parts of under 4 bytes takes a register for each part.
    let spread = if run_len::<T>() == 1 && align_of::<T>() < 4 { 4 / align_of::<T>() } else { 1 };
    items(tuning.scan_bytes, size_of::<T>() * spread)
}

/// The number of items in one block's tile.
#[inline(always)]
pub const fn tile_len<T>(tuning: Tuning) -> usize {
    SCAN_THREADS * thread_len::<T>(tuning)
}

/// Scans the tile of `input` that `link` claimed, into the same part of `output`. With no `input`, the tile is read from
/// `output`. `totals` needs one element for each wave of the block.
#[inline(always)]
pub fn tile<O: Operation>(
    operator: O,
    link: Link<O>,
    (initial, inclusive): (O::Value, bool),
    (input, output): (Option<&[O::Value]>, Cells<O::Value>),
    totals: SharedSlice<O::Value>,
) {
    let count = thread_len::<O::Value>(Tuning::current());
    let start = link.tile * tile_len::<O::Value>(Tuning::current()) + this_wave().id() * wave_size() * count;
    let own = || output.slice(start.min(output.len())..);
    let mut items = match input {
        Some(input) => load_runs(after(input, start), count, operator.identity()),
        None => load_own_runs(own(), count, operator.identity()),
    };
    if let Some(input) = input {
        prefetch_ahead(input, link.tile, tile_len::<O::Value>(Tuning::current()), PREFETCH_DISTANCE);
    }
    let prefix = link.prefix(initial, scan_wave(operator, inclusive, &mut items), totals);
    for i in 0..count {
        items[i] = operator.combine(prefix, items[i]);
    }
    store_runs(own(), count, &items);
}

/// Scans a wave's items in place, and returns their total.
///
/// It does one wave-wide scan for each row. That costs less than a transpose through shared memory, which would give
/// each lane consecutive items.
#[inline(always)]
fn scan_wave<O: Operation>(operator: O, inclusive: bool, items: &mut Items<O::Value>) -> O::Value {
    let wave = this_wave();
    let run = const { run_len::<O::Value>() };
    let combine = |left, right| operator.combine(left, right);
    let mut total = operator.identity();
    for row in 0..thread_len::<O::Value>(Tuning::current()) / run {
        let items = &mut items[row * run..][..run];
        let runs = wave.scan((1..run).fold(items[0], |sum, k| combine(sum, items[k])), combine);
        let mut before = runs.exclusive.map_or(total, |below| combine(total, below));
        for k in 0..run {
            let next = combine(before, items[k]);
            (items[k], before) = (if inclusive { next } else { before }, next);
        }
        total = combine(total, runs.total);
    }
    total
}
