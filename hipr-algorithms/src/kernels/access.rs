//! Coalesced loads and stores by a wave, for slices of any offset and length.
//!
//! A *run* is the consecutive items that one lane moves in one 16-byte vector access. A *row* is one run for each lane
//! of the wave, side by side in memory.

use core::ops::Range;

use hipr::prelude::*;

use super::tuning::{MOST_ITEMS, PREFETCH_STRIDE, STREAM_LOADS};

/// The 16-byte vector in which a run is loaded or stored.
type Wide = Vector4<u32>;

/// One thread's items of a tile. A kernel uses only the first few elements, and the compiler removes the rest.
pub type Items<T> = [T; MOST_ITEMS];

/// The number of items in a run. It is 1 for a type that does not fill a vector exactly.
pub const fn run_len<T>() -> usize {
    if is_packable::<T>() { size_of::<Wide>() / size_of::<T>() } else { 1 }
}

/// Whether a whole number of `T`s fills a [`Wide`].
const fn is_packable<T>() -> bool {
    size_of::<Wide>().is_multiple_of(size_of::<T>())
}

/// Returns item `k` of a run.
#[inline(always)]
fn unpack<T: Pod>(run: &Wide, k: usize) -> T {
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(run)[k * size_of::<T>()..][..size_of::<T>()])
}

/// Returns `items[start..]`, or an empty slice if `start` is past the end.
#[inline(always)]
pub fn after<T>(items: &[T], start: usize) -> &[T] {
    &items[start.min(items.len())..]
}

/// The index, among its wave's items, of the calling lane's item `i`, when the lanes take turns to hold `run`
/// consecutive items. A `run` of 1 is the striped arrangement.
#[inline(always)]
pub fn item_index(i: usize, run: usize) -> usize {
    (i / run * wave_size() + this_wave().lane()) * run + i % run
}

/// Loads `count` items for each lane in the striped arrangement, in which neighbouring lanes get neighbouring items.
/// Items past the end of `from` are `fill`.
#[inline(always)]
pub fn load_striped<T: Copy>(from: &[T], count: usize, fill: T) -> Items<T> {
    match from.get(..count * wave_size()) {
        Some(whole) => load(whole, count, 1, fill),
        None => load(from, count, 1, fill),
    }
}

/// Loads `count` items for each lane, a run at a time. Items past the end of `from` are `fill`.
///
/// It uses vector loads if `from` is aligned for them and holds all the wave's items.
#[inline(always)]
pub fn load_runs<T: Pod>(from: &[T], count: usize, fill: T) -> Items<T> {
    let run = const { run_len::<T>() };
    let whole = from.get(..count * wave_size()).filter(|_| const { is_packable::<T>() });
    let Some(Ok(runs)) = whole.map(bytemuck::try_cast_slice::<T, Wide>) else { return load(from, count, run, fill) };
    let mut items = [fill; MOST_ITEMS];
    for row in 0..count / run {
        let wide = runs[item_index(row, 1)];
        for k in 0..run {
            items[row * run + k] = unpack(&wide, k);
        }
    }
    items
}

/// Does what [`load_runs`] does, from memory that the kernel also writes.
#[inline(always)]
pub fn load_own_runs<T: Pod>(from: Cells<T>, count: usize, fill: T) -> Items<T> {
    let run = const { run_len::<T>() };
    let mut items = [fill; MOST_ITEMS];
    if let Some(runs) = whole_runs(from, count) {
        for row in 0..count / run {
            let wide = runs.get(item_index(row, 1));
            for k in 0..run {
                items[row * run + k] = unpack(&wide, k);
            }
        }
        return items;
    }
    for i in 0..count {
        if item_index(i, run) < from.len() {
            items[i] = from.get(item_index(i, run));
        }
    }
    items
}

/// Returns the runs of `count` items for each lane, if `cells` holds them all and is aligned for vector accesses.
#[inline(always)]
fn whole_runs<T: Pod>(cells: Cells<T>, count: usize) -> Option<Cells<Wide>> {
    let len = count * wave_size();
    if const { is_packable::<T>() } && cells.len() >= len { cells.slice(..len).try_cast() } else { None }
}

/// Loads `count` items for each lane from the indices that [`item_index`] returns, one at a time and with a bounds
/// check each. Items past the end of `from` are `fill`.
#[inline(always)]
fn load<T: Copy>(from: &[T], count: usize, run: usize, fill: T) -> Items<T> {
    let mut items = [fill; MOST_ITEMS];
    for i in 0..count {
        items[i] = from.get(item_index(i, run)).copied().unwrap_or(fill);
    }
    items
}

/// Prefetches the tile that is `distance` bytes ahead, which a later block will load, so that memory stays busy while blocks wait for each other.
#[inline(always)]
pub fn prefetch_ahead<T>(items: &[T], tile: usize, tile_len: usize, distance: usize) {
    let block = this_block();
    let size = size_of::<T>().max(1);
    let step = PREFETCH_STRIDE.div_ceil(size);
    if let Some(ahead) = after(items, tile * tile_len + distance / size).get(..tile_len) {
        for i in 0..tile_len.div_ceil(step * block.size()) {
            hipr::prefetch(&ahead[((i * block.size() + block.rank()) * step).min(tile_len - 1)]);
        }
    }
}

/// Stores `count` items for each lane, in the arrangement of [`load_runs`]. Items past the end of `to` are not stored.
#[inline(always)]
pub fn store_runs<T: Pod>(to: Cells<T>, count: usize, items: &Items<T>) {
    let run = const { run_len::<T>() };
    if let Some(runs) = whole_runs(to, count) {
        for row in 0..count / run {
            let bytes = bytemuck::cast_slice(&items[row * run..][..run]);
            runs.set(item_index(row, 1), bytemuck::pod_read_unaligned(bytes));
        }
        return;
    }
    for i in 0..count {
        if item_index(i, run) < to.len() {
            to.set(item_index(i, run), items[i]);
        }
    }
}

/// Cuts `len` items into one contiguous range for each wave, and returns the range of the wave that `turn` names. The
/// cuts are at multiples of 512 items, which keeps the rows aligned.
#[inline(always)]
pub fn wave_range(len: usize, turn: Turn) -> Range<usize> {
    let each = len.div_ceil(turn.of).next_multiple_of(512);
    len.min(turn.number * each)..len.min((turn.number + 1) * each)
}

/// A wave's position among the waves that work through the same items. Those waves take turns, a batch of rows at a
/// time.
#[derive(Clone, Copy)]
pub struct Turn {
    /// This wave's position, from 0.
    pub number: usize,
    /// The number of waves.
    pub of: usize,
}

impl Turn {
    /// The turn of a wave that has all the items to itself.
    pub const ALONE: Self = Self { number: 0, of: 1 };
}

/// Folds this wave's share of `items`, in order, into one state for each lane.
///
/// `visit` takes the state, an item's index and the item. The whole wave calls `end_row` after each row, so it may use
/// collectives.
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

/// Folds like [`fold_rows`], with one element for each lane in a row. It loads [`STREAM_LOADS`] rows before it visits
/// any, so that the latencies of the loads overlap.
#[inline(always)]
pub fn fold_batches<T: Copy, S: Copy>(
    items: &[T],
    turn: Turn,
    mut state: S,
    visit: impl Fn(S, usize, T) -> S + Copy,
    end_row: impl Fn(S) -> S + Copy,
) -> S {
    let len = STREAM_LOADS * wave_size();
    let (mut start, end) = (turn.number * len, items.len() - items.len() % len);
    while let Some(batch) = after(items, start).get(..len) {
        let loaded: [T; STREAM_LOADS] = core::array::from_fn(|row| batch[item_index(row, 1)]);
        for row in 0..STREAM_LOADS {
            state = end_row(visit(state, start + item_index(row, 1), loaded[row]));
        }
        start += turn.of * len;
    }
    fold_singly(items, end, turn, state, visit, end_row)
}

/// Folds like [`fold_rows`], from `start` on and one row at a time. It takes the ends of a slice, which may not fill a
/// row.
#[inline(always)]
fn fold_singly<T: Copy, S: Copy>(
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
