//! The ways in which a wave reads and writes a stretch of memory, whatever its offset and length.
//!
//! A *run* is the items that one lane moves in one access of 16 bytes. A *row* is one run of each lane.

use core::ops::Range;

use hipr::prelude::*;

use super::tuning::{AHEAD_BYTES, AHEAD_STEP, MOST_ITEMS, STREAM_LOADS};

type Wide = Vector4<u32>;

/// What a thread holds of a tile. It uses the first few, and the compiler drops the rest.
pub type Items<T> = [T; MOST_ITEMS];

/// The items in a run.
pub const fn run_len<T>() -> usize {
    if is_packable::<T>() { size_of::<Wide>() / size_of::<T>() } else { 1 }
}

const fn is_packable<T>() -> bool {
    size_of::<Wide>().is_multiple_of(size_of::<T>())
}

#[inline(always)]
fn unpack<T: Pod>(run: &Wide, k: usize) -> T {
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(run)[k * size_of::<T>()..][..size_of::<T>()])
}

/// The items from `start` on, which are none if it is past the end.
#[inline(always)]
pub fn after<T>(items: &[T], start: usize) -> &[T] {
    &items[start.min(items.len())..]
}

/// Where a lane's item `i` lies, if it takes runs of `run`.
#[inline(always)]
pub fn place(i: usize, run: usize) -> usize {
    (i / run * wave_size() + this_wave().lane()) * run + i % run
}

/// The first `count` items of each lane, dealt out one at a time. Those past the end are `fill`.
#[inline(always)]
pub fn load_striped<T: Copy>(from: &[T], count: usize, fill: T) -> Items<T> {
    match from.get(..count * wave_size()) {
        Some(whole) => load(whole, count, 1, fill),
        None => load(from, count, 1, fill),
    }
}

/// The first `count` items of each lane, dealt out a run at a time. Those past the end are `fill`.
#[inline(always)]
pub fn load_runs<T: Pod>(from: &[T], count: usize, fill: T) -> Items<T> {
    let run = const { run_len::<T>() };
    let whole = from.get(..count * wave_size()).filter(|_| const { is_packable::<T>() });
    let Some(Ok(runs)) = whole.map(bytemuck::try_cast_slice::<T, Wide>) else { return load(from, count, run, fill) };
    let mut items = [fill; MOST_ITEMS];
    for row in 0..count / run {
        let wide = runs[place(row, 1)];
        for k in 0..run {
            items[row * run + k] = unpack(&wide, k);
        }
    }
    items
}

#[inline(always)]
fn load<T: Copy>(from: &[T], count: usize, run: usize, fill: T) -> Items<T> {
    let mut items = [fill; MOST_ITEMS];
    for i in 0..count {
        items[i] = from.get(place(i, run)).copied().unwrap_or(fill);
    }
    items
}

/// Asks for the tile that a later block will load, so that memory stays busy while blocks wait for each other.
#[inline(always)]
pub fn prefetch_ahead<T>(items: &[T], tile: usize, tile_len: usize) {
    let (block, step) = (this_block(), AHEAD_STEP.div_ceil(size_of::<T>()));
    if let Some(ahead) = after(items, tile * tile_len + AHEAD_BYTES / size_of::<T>()).get(..tile_len) {
        for i in 0..tile_len.div_ceil(step * block.size()) {
            hipr::prefetch(&ahead[((i * block.size() + block.rank()) * step).min(tile_len - 1)]);
        }
    }
}

/// Undoes [`load_runs`], and drops what is past the end.
#[inline(always)]
pub fn store_runs<T: Pod>(to: Cells<T>, count: usize, items: &Items<T>) {
    let (run, len) = (const { run_len::<T>() }, count * wave_size());
    if const { is_packable::<T>() }
        && to.len() >= len
        && let Some(runs) = to.slice(..len).try_cast::<Wide>()
    {
        for row in 0..count / run {
            let bytes = bytemuck::cast_slice(&items[row * run..][..run]);
            runs.set(place(row, 1), bytemuck::pod_read_unaligned(bytes));
        }
        return;
    }
    for i in 0..count {
        if place(i, run) < to.len() {
            to.set(place(i, run), items[i]);
        }
    }
}

/// A wave's one stretch of `len` items. The cuts keep rows aligned.
#[inline(always)]
pub fn share(len: usize, turn: Turn) -> Range<usize> {
    let each = len.div_ceil(turn.of).next_multiple_of(512);
    len.min(turn.number * each)..len.min((turn.number + 1) * each)
}

/// Waves that go through the same items take turns, a batch of rows at a time.
#[derive(Clone, Copy)]
pub struct Turn {
    pub number: usize,
    pub of: usize,
}

impl Turn {
    pub const ALONE: Self = Self { number: 0, of: 1 };
}

/// Folds a wave's `items`, in order, into a state for each lane. `visit` takes an item and its index, and the
/// whole wave calls `end_row` after each row.
#[inline(always)]
pub fn fold_rows<T: Pod, S: Copy>(
    items: &[T],
    turn: Turn,
    state: S,
    visit: impl Fn(S, usize, T) -> S + Copy,
    end_row: impl Fn(S) -> S + Copy,
) -> S {
    let run = const { run_len::<T>() };
    if const { !is_packable::<T>() } {
        return fold_batches(items, turn, state, visit, end_row);
    }
    let (head, runs, tail) = bytemuck::pod_align_to::<T, Wide>(items);
    let visit_run = |mut state, i: usize, wide: Wide| {
        for k in 0..run {
            state = visit(state, head.len() + i * run + k, unpack(&wide, k));
        }
        state
    };
    let state = fold_singly(&items[..head.len()], 0, turn, state, visit, end_row);
    let state = fold_batches(runs, turn, state, visit_run, end_row);
    fold_singly(items, items.len() - tail.len(), turn, state, visit, end_row)
}

/// Loads several rows before it visits any, so that their trips to memory overlap.
#[inline(always)]
fn fold_batches<T: Pod, S: Copy>(
    items: &[T],
    turn: Turn,
    mut state: S,
    visit: impl Fn(S, usize, T) -> S + Copy,
    end_row: impl Fn(S) -> S + Copy,
) -> S {
    let len = STREAM_LOADS * wave_size();
    let (mut start, end) = (turn.number * len, items.len() - items.len() % len);
    while let Some(batch) = after(items, start).get(..len) {
        let loaded: [T; STREAM_LOADS] = core::array::from_fn(|row| batch[place(row, 1)]);
        for row in 0..STREAM_LOADS {
            state = end_row(visit(state, start + place(row, 1), loaded[row]));
        }
        start += turn.of * len;
    }
    fold_singly(items, end, turn, state, visit, end_row)
}

#[inline(always)]
fn fold_singly<T: Pod, S: Copy>(
    items: &[T],
    mut start: usize,
    turn: Turn,
    mut state: S,
    visit: impl Fn(S, usize, T) -> S,
    end_row: impl Fn(S) -> S,
) -> S {
    start += turn.number * wave_size();
    while start < items.len() {
        let i = start + this_wave().lane();
        state = end_row(items.get(i).map_or(state, |&item| visit(state, i, item)));
        start += turn.of * wave_size();
    }
    state
}
