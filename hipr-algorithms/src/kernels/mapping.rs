//! Maps the rows of a [`Zip`] and reduces the results, in one pass.

use core::ops::Range;

use hipr::Shareable;
use hipr::prelude::*;
use hipr::zip::{Inputs, MOST_RUN, Zip};

use super::access::{Turn, item_index, wave_range};
use super::tuning::{STREAM_BYTES, STREAM_LOADS};

/// Cuts `rows` into parts of `len`, which must be a multiple of [`MOST_RUN`] unless there is one part. Returns the total of
/// what `map` makes of the rows of one `part`. Every thread of the block must make this call.
#[inline(always)]
pub fn total<C: Inputs, T: Shareable<Form>, Form>(
    rows: &Zip<C>,
    (part, len): (usize, usize),
    map: impl Fn(C::Values) -> T,
    (identity, combine): (T, impl Fn(T, T) -> T),
    is_commutative: bool,
) -> T {
    let wave = this_wave();
    let mut range = rows.len().min(part * len)..rows.len().min((part + 1).saturating_mul(len));
    let mut turn = Turn { number: wave.id(), of: wave.count() };
    if !is_commutative {
        // Order matters, so each wave takes one contiguous range, and its lanes combine their values at every step.
        let own = wave_range(range.len(), turn);
        (range, turn) = (range.start + own.start..range.start + own.end, Turn::ALONE);
    }
    let add = |total, value| combine(total, if is_commutative { value } else { wave.reduce(value, &combine) });
    let (run, bytes) = (Zip::<C>::RUN, Zip::<C>::ROW_BYTES);
    let mut total = identity;

    if const { Zip::<C>::RUN > 1 } && rows.runs() > 0 {
        let mut runs = range.start / run..rows.runs().min(range.end / run);
        let of_run = |rows: [C::Values; MOST_RUN]| (1..run).fold(map(rows[0]), |sum, k| combine(sum, map(rows[k])));
        total = batches(&mut runs, turn, run * bytes, total, |i| rows.run(i), |total, rows| add(total, of_run(rows)));
        range.start = range.start.max(runs.start * run);
    }
    total = batches(&mut range, turn, bytes, total, |i| rows.get(i), |total, row| add(total, map(row)));
    let mut first = range.start + turn.number * wave_size();
    while first < range.end {
        let i = first + wave.lane();
        total = add(total, if i < range.end { map(rows.get(i)) } else { identity });
        first += turn.of * wave_size();
    }
    this_block().reduce(if is_commutative || wave.lane() == 0 { total } else { identity }, &combine)
}

/// Folds this wave's share of the whole batches at the start of `range`, and removes them all from it.
///
/// In a batch each lane loads several elements, of `bytes` each, before it visits any, so that the latencies overlap.
#[inline(always)]
fn batches<X: Copy, S>(
    range: &mut Range<usize>,
    turn: Turn,
    bytes: usize,
    mut state: S,
    load: impl Fn(usize) -> X,
    visit: impl Fn(S, X) -> S,
) -> S {
    let loads = if bytes == 0 { 1 } else { STREAM_BYTES.div_ceil(bytes).min(STREAM_LOADS) };
    let len = loads * wave_size();
    let mut first = range.start + turn.number * len;
    range.start += range.len() / len * len;
    while first < range.start {
        let mut loaded = [load(first + item_index(0, 1)); STREAM_LOADS];
        for k in 1..loads {
            loaded[k] = load(first + item_index(k, 1));
        }
        for k in 0..loads {
            state = visit(state, loaded[k]);
        }
        first += turn.of * len;
    }
    state
}
