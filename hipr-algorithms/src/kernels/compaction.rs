//! Stable stream compaction in one pass.
//!
//! A wave holds its items in the striped arrangement, so one ballot finds the output positions of a whole row. A
//! [decoupled look-back](super::chain) finds how many items the earlier tiles selected.

use hipr::prelude::*;

use super::access::{Items, after, item_index, load_striped, prefetch_ahead};
use super::chain::Link;
use super::codec::{Bits, Codec};
use super::operator::Add;
use super::tuning::{FEWEST_LANES, MOST_ITEMS, PREFETCH_DISTANCE, SELECT_THREADS, Tuning, items};

/// A test for [`select`](crate::select) and [`partition`](crate::partition).
///
/// A closure is shorter to write, and takes items of any type. This trait's kernel is faster, since it takes one pass.
pub trait Predicate: DeviceCopy {
    /// The type of the items that it tests.
    type Value: Pod + DeviceCopy;

    /// Whether `value` is selected.
    fn test(self, value: Self::Value) -> bool;
}

/// The [`Predicate`] that a range of numbers is converted to. It selects the keys whose codes are in `low..=high`.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Within<B> {
    /// Maps a key to its code, an unsigned integer with the same order.
    pub codec: Codec,
    /// The lowest code that is selected.
    pub low: B,
    /// The highest code that is selected.
    pub high: B,
}

impl<B: Bits> Predicate for Within<B> {
    type Value = B;

    #[inline(always)]
    fn test(self, value: B) -> bool {
        let code = self.codec.encode(value);
        (self.low <= code) & (code <= self.high)
    }
}

/// The memory with which the blocks of a compaction count the selected items.
#[derive(KernelArgs)]
pub struct Tally<'a> {
    /// The state of the decoupled look-back. It must start as zeros.
    pub chain: Cells<'a, u64>,
    /// Receives the number of items selected.
    pub count: Cells<'a, usize>,
    /// Broadcasts the number of the block's tile to its threads.
    claimed_tile: Shared<'a, u32, 1>,
    /// One count for each wave of the block.
    totals: Shared<'a, u64, { SELECT_THREADS / FEWEST_LANES }>,
}

/// How many bytes of a count the look-back publishes. No count needs more, and this many fit in one status word.
pub const COUNT_BYTES: usize = 7;

/// The number of items that one thread holds. It is at most 32, since each needs a bit in a `u32` mask.
#[inline(always)]
const fn thread_len<T>(tuning: Tuning) -> usize {
    let items = items(tuning.select_bytes, size_of::<T>());
    if items < u32::BITS as usize { items } else { u32::BITS as usize }
}

/// The number of items in one block's tile.
#[inline(always)]
pub const fn tile_len<T>(tuning: Tuning) -> usize {
    SELECT_THREADS * thread_len::<T>(tuning)
}

/// A lane's items, and which of them are selected.
pub struct Selection<T> {
    items: Items<T>,
    /// Bit `i` is set if item `i` is selected.
    chosen: u32,
    /// Bit `i` is set if item `i` is within the input, and so is not padding.
    present: u32,
    /// The index in the input of the wave's first item.
    start: usize,
    /// How many of the items before `start` are selected.
    before: usize,
}

impl<T: Pod> Selection<T> {
    /// Claims and loads the block's tile of `input`, and counts the items selected before each wave.
    ///
    /// `choose` takes the index of the wave's first item and the lane's items, and returns the mask of those to select.
    /// Every thread of the block must make this call.
    #[inline(always)]
    pub fn new(input: &[T], tally: &Tally, choose: impl FnOnce(usize, &Items<T>) -> u32) -> Self {
        let load = |tile, start| {
            let items = load_striped(after(input, start), thread_len::<T>(Tuning::current()), T::zeroed());
            prefetch_ahead(input, tile, tile_len::<T>(Tuning::current()), PREFETCH_DISTANCE);
            items
        };
        Self::loaded_by(input.len(), tally, load, choose)
    }

    /// Does what [`new`](Self::new) does, for an input of `len` items. `load` takes the number of the block's tile and
    /// the index of the wave's first item, and returns the lane's items.
    #[inline(always)]
    fn loaded_by(
        len: usize,
        tally: &Tally,
        load: impl FnOnce(usize, usize) -> Items<T>,
        choose: impl FnOnce(usize, &Items<T>) -> u32,
    ) -> Self {
        let block = this_block();
        let wave = this_wave();
        let count = thread_len::<T>(Tuning::current());
        let link = Link::claim(Add::<u64>::NEW, tally.chain, *tally.claimed_tile).low_bytes(COUNT_BYTES);
        let start = link.tile * tile_len::<T>(Tuning::current()) + wave.id() * wave_size() * count;
        let items = load(link.tile, start);
        let rows = len.saturating_sub(start + wave.lane()).div_ceil(wave_size()).min(count);
        let present = ((1u64 << rows) - 1) as u32;
        let chosen = choose(start, &items) & present;
        let total = u64::from(wave.reduce(chosen.count_ones(), u32::wrapping_add));
        let before = link.prefix(0, total, *tally.totals);
        if link.tile + 1 == block.count() && block.rank() + 1 == block.size() {
            tally.count.set(0, (before + total) as usize);
        }
        Self { items, chosen, present, start, before: before as usize }
    }

    /// Returns a mask of the lane's items, in which bit `i` is `test(i)`.
    #[inline(always)]
    pub fn mask_where(test: impl Fn(usize) -> bool) -> u32 {
        (0..thread_len::<T>(Tuning::current())).fold(0, |bits, i| bits | u32::from(test(i)) << i)
    }

    /// Loads the elements of `other` that have the same indices as the lane's items, for the wave whose first item is
    /// at `start`. Elements past the end are `fill`.
    #[inline(always)]
    pub fn load_alongside<U: Copy>(other: &[U], start: usize, fill: U) -> Items<U> {
        load_striped(after(other, start), thread_len::<T>(Tuning::current()), fill)
    }

    /// Writes the selected items to `selected`. The other items go to `rejected`, unless it is empty.
    #[inline(always)]
    pub fn write(&self, selected: Cells<T>, rejected: Cells<T>) {
        self.pack(self.chosen, self.before, selected, |i| self.items[i]);
        if !rejected.is_empty() {
            self.pack(self.present & !self.chosen, self.start - self.before, rejected, |i| self.items[i]);
        }
    }

    /// Writes the index of each selected item.
    #[inline(always)]
    pub fn write_indices(&self, indices: Cells<usize>) {
        self.pack(self.chosen, self.before, indices, |i| self.start + item_index(i, 1));
    }

    /// Writes `value(i)` for each bit `i` of `chosen`. The wave's values go to consecutive elements of `to`, from index
    /// `first` on, in the order of the input.
    #[inline(always)]
    fn pack<U: Pod>(&self, chosen: u32, first: usize, to: Cells<U>, value: impl Fn(usize) -> U) {
        let wave = this_wave();
        let count = thread_len::<T>(Tuning::current());
        let to = to.slice(first.min(to.len())..);
        // Values past the end of the output are dropped. A 32-bit comparison is the cheapest way to show that to the
        // compiler, which then leaves out the bounds check.
        let room = to.len().min(count * wave_size()) as u32;
        let mut written = 0u32;
        let to = to.slice(..room as usize);
        for i in 0..count {
            let is_chosen = chosen >> i & 1 == 1;
            let votes = wave.ballot(is_chosen);
            let slot = written.wrapping_add(votes.count_below(wave.lane()) as u32);
            if is_chosen & (slot < room) {
                to.set(slot as usize, value(i));
            }
            written = written.wrapping_add(votes.count() as u32);
        }
    }
}

impl Selection<usize> {
    /// Selects the indices in `0..len` that pass `test`, which is called once with each. Every thread of the block must
    /// make this call.
    #[inline(always)]
    pub fn of_indices(len: usize, tally: &Tally, test: impl Fn(usize) -> bool) -> Self {
        let count = thread_len::<usize>(Tuning::current());
        let load = |_, start: usize| {
            let mut indices = [0; MOST_ITEMS];
            (0..count).for_each(|i| indices[i] = start + item_index(i, 1));
            indices
        };
        // With no test of the index between them, the loads for a whole tile can overlap.
        Self::loaded_by(len, tally, load, |start, indices| match start + count * wave_size() <= len {
            true => Self::mask_where(|i| test(indices[i])),
            false => Self::mask_where(|i| start + item_index(i, 1) < len && test(start + item_index(i, 1))),
        })
    }
}

/// Selects the items that pass `predicate`.
#[inline(always)]
pub fn passing<P: Predicate>(predicate: P, input: &[P::Value], tally: &Tally) -> Selection<P::Value> {
    Selection::new(input, tally, |_, items| Selection::<P::Value>::mask_where(|i| predicate.test(items[i])))
}

/// Writes the first item of each run of equal items to `values`, and that item's index to `starts`.
#[inline(always)]
pub fn runs<B: Bits>(input: &[B], values: Cells<B>, starts: Cells<usize>, tally: &Tally) {
    let wave = this_wave();
    let selection = Selection::new(input, tally, |start, items| {
        let previous = start.checked_sub(1).and_then(|i| input.get(i)).copied();
        Selection::<B>::mask_where(|i| {
            // Each lane compares its item with the previous lane's. Lane 0 needs the last lane's item of the previous
            // row.
            let is_last = wave.lane() + 1 == wave_size();
            let offered = if is_last { items[i.saturating_sub(1)] } else { items[i] };
            let neighbour = wave.shuffle(offered, wave.lane() + wave_size() - 1);
            if i == 0 && wave.lane() == 0 { previous != Some(items[0]) } else { neighbour != items[i] }
        })
    });
    selection.write(values, values.slice(..0));
    selection.write_indices(starts);
}
