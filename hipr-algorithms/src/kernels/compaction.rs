//! Stable compaction in one pass. A wave takes one item a lane at a time, so a vote ranks them.

use hipr::prelude::*;

use super::access::{Items, after, load_striped, place, prefetch_ahead};
use super::chain::Link;
use super::codec::{Bits, Codec};
use super::operator::Add;
use super::tuning::{FEWEST_LANES, SELECT_BYTES, SELECT_THREADS, items};

/// A test for [`select`](crate::select) and [`partition`](crate::partition).
///
/// Build its kernel with `hipr::instantiate!(hipr_algorithms::kernels::select<YourPredicate>)`.
pub trait Predicate: DeviceCopy {
    /// What it tests.
    type Value: Pod + DeviceCopy;

    /// Whether `value` is selected.
    fn test(self, value: Self::Value) -> bool;
}

/// What a range runs as: the keys whose codes are from `low` to `high`.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Within<B> {
    /// The keys' order.
    pub codec: Codec,
    /// The first code.
    pub low: B,
    /// The last code.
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

/// What the blocks of a compaction count with.
#[derive(KernelArgs)]
pub struct Tally<'a> {
    /// Zeroed words for the look-back.
    pub chain: Cells<'a, u64>,
    /// Gets the number of items selected.
    pub count: Cells<'a, usize>,
    ticket: Shared<'a, u32, 1>,
    totals: Shared<'a, u64, { SELECT_THREADS / FEWEST_LANES }>,
}

/// No count needs more bytes, and these fit in one word of the chain.
pub const COUNT_BYTES: usize = 7;

const fn thread_len<T>() -> usize {
    let items = items(SELECT_BYTES, size_of::<T>());
    if items < u32::BITS as usize { items } else { u32::BITS as usize }
}

pub const fn tile_len<T>() -> usize {
    SELECT_THREADS * thread_len::<T>()
}

/// A lane's items, and which of them are selected.
pub struct Selection<T> {
    items: Items<T>,
    /// Bit `i` is for item `i`.
    chosen: u32,
    present: u32,
    /// The items before this wave's, and how many of those are selected.
    start: usize,
    before: usize,
}

impl<T: Pod> Selection<T> {
    /// Takes a tile of `input`. `choose` gets the index of the wave's first item, and the lane's items.
    #[inline(always)]
    pub fn new(input: &[T], tally: &Tally, choose: impl FnOnce(usize, &Items<T>) -> u32) -> Self {
        let (block, wave, count) = (this_block(), this_wave(), const { thread_len::<T>() });
        let link = Link::draw(Add::<u64>::NEW, tally.chain, *tally.ticket).low_bytes(COUNT_BYTES);
        let start = link.tile * const { tile_len::<T>() } + wave.id() * wave_size() * count;
        let items = load_striped(after(input, start), count, T::zeroed());
        prefetch_ahead(input, link.tile, const { tile_len::<T>() });
        let rows = after(input, start + wave.lane()).len().div_ceil(wave_size()).min(count);
        let present = ((1u64 << rows) - 1) as u32;
        let chosen = choose(start, &items) & present;
        let total = u64::from(wave.reduce(chosen.count_ones(), u32::wrapping_add));
        let before = link.prefix(0, total, *tally.totals);
        if link.tile + 1 == block.count() && block.rank() + 1 == block.size() {
            tally.count.set(0, (before + total) as usize);
        }
        Self { items, chosen, present, start, before: before as usize }
    }

    /// The bits of the items for which `test` holds, given their number.
    #[inline(always)]
    pub fn those(test: impl Fn(usize) -> bool) -> u32 {
        (0..const { thread_len::<T>() }).fold(0, |bits, i| bits | u32::from(test(i)) << i)
    }

    /// The items of another slice that line up with those of the wave at `start`.
    #[inline(always)]
    pub fn beside<U: Copy>(other: &[U], start: usize, fill: U) -> Items<U> {
        load_striped(after(other, start), const { thread_len::<T>() }, fill)
    }

    /// Writes the selected items, and the others too unless `rejected` is empty.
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
        self.pack(self.chosen, self.before, indices, |i| self.start + place(i, 1));
    }

    #[inline(always)]
    fn pack<U: Pod>(&self, chosen: u32, first: usize, to: Cells<U>, value: impl Fn(usize) -> U) {
        let (wave, count) = (this_wave(), const { thread_len::<T>() });
        let to = to.slice(first.min(to.len())..);
        // The host saw to it that all fit. Comparing 32 bits is the cheapest way to show that to the compiler.
        let (room, mut written) = (to.len().min(count * wave_size()) as u32, 0u32);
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

/// Writes the first item of each run of equal ones, and where it starts.
#[inline(always)]
pub fn runs<B: Bits>(input: &[B], values: Cells<B>, starts: Cells<usize>, tally: &Tally) {
    let wave = this_wave();
    let selection = Selection::new(input, tally, |start, items| {
        let previous = start.checked_sub(1).and_then(|i| input.get(i)).copied();
        Selection::<B>::those(|i| {
            // The last lane hands the first its item from the row before.
            let is_last = wave.lane() + 1 == wave_size();
            let offered = if is_last { items[i.saturating_sub(1)] } else { items[i] };
            let neighbour = wave.shuffle(offered, wave.lane() + wave_size() - 1);
            if i == 0 && wave.lane() == 0 { previous != Some(items[0]) } else { neighbour != items[i] }
        })
    });
    selection.write(values, values.slice(..0));
    selection.write_indices(starts);
}
