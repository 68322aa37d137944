//! Variants of the single-pass scan, whose other parameters are those of [`scan`](super::scan).

#![allow(clippy::too_many_arguments, reason = "each is a parameter of a launch")]

use hipr::prelude::*;

use super::chain::Link;
use super::operator::Operator;
use super::prefix;
use super::tuning::{FEWEST_LANES, SCAN_MIN_BLOCKS, SCAN_THREADS};

/// Scans `items` in place.
#[kernel(block = SCAN_THREADS, uninit_shared, min_blocks = SCAN_MIN_BLOCKS)]
pub fn in_place<O: Operator>(
    operator: O,
    inclusive: bool,
    initial: O::Value,
    stored: &[O::Value],
    items: Cells<O::Value>,
    chain: Cells<u64>,
    claimed_tile: Shared<u32, 1>,
    totals: Shared<O::Value, { SCAN_THREADS / FEWEST_LANES }>,
) {
    let initial = stored.first().copied().unwrap_or(initial);
    prefix::tile(operator, Link::claim(operator, chain, *claimed_tile), (initial, inclusive), (None, items), *totals);
}

/// Scans with a closure. With no `input`, it scans `output` in place.
#[kernel(block = SCAN_THREADS, uninit_shared, min_blocks = SCAN_MIN_BLOCKS)]
pub fn with_closure<T: Pod + DeviceCopy, Combine: Fn(T, T) -> T>(
    combine: Combine,
    identity: T,
    inclusive: bool,
    initial: T,
    stored: &[T],
    input: Option<&[T]>,
    output: Cells<T>,
    chain: Cells<u64>,
    claimed_tile: Shared<u32, 1>,
    totals: Shared<T, { SCAN_THREADS / FEWEST_LANES }>,
) {
    let (operator, initial) = ((identity, &combine), stored.first().copied().unwrap_or(initial));
    prefix::tile(operator, Link::claim(operator, chain, *claimed_tile), (initial, inclusive), (input, output), *totals);
}
