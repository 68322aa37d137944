//! One pass of Adinets and Merrill's onesweep radix sort, which reads and writes each key once.
//!
//! A block first sorts its tile by one digit in shared memory, so that its writes to the output are coalesced. A key's
//! position in that sorted tile is its *slot*.
//!
//! The thread whose rank is `d` looks after digit `d`. It finds where the tile's keys with that digit go in the output,
//! by a decoupled look-back like that of [`chain`](super::chain).

use hipr::prelude::*;

use super::access::{Items, after, item_index, load_striped, prefetch_ahead};
use super::chain::{TILE_COUNTER_WORDS, claim_tile};
use super::codec::{Bits, Codec};
use super::tuning::{
    FEWEST_LANES, MOST_ITEMS, MOST_SORT_BYTES, PAIR_PREFETCH_DISTANCE, PREFETCH_DISTANCE, SORT_LOOK_BACK, SORT_THREADS,
    Tuning, items,
};

/// How many bits of the keys one pass sorts by.
pub const DIGIT_BITS: u32 = 8;
/// The radix: the number of values that a digit can have.
pub const DIGITS: usize = 1 << DIGIT_BITS;

/// A status word of the look-back holds a count below this bit, and its state from this bit up.
const STATE_SHIFT: u32 = 56;

/// The number of keys that one thread holds.
#[inline(always)]
const fn thread_len<K, V, const PAIRS: bool>(tuning: Tuning) -> usize {
    let bytes = if PAIRS { tuning.sort_pair_bytes } else { tuning.sort_bytes };
    items(bytes, if size_of::<K>() > size_of::<V>() { size_of::<K>() } else { size_of::<V>() })
}

/// The number of keys in one block's tile.
pub const fn tile_len<K, V, const PAIRS: bool>(tuning: Tuning) -> usize {
    SORT_THREADS * thread_len::<K, V, PAIRS>(tuning)
}

/// The number of zeroed words that the look-back over `tiles` tiles needs. All the passes share them.
pub const fn words(tiles: usize) -> usize {
    TILE_COUNTER_WORDS + tiles * DIGITS
}

/// The range of bits, `start..end`, that keys are sorted by.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Digits {
    /// The lowest bit.
    pub start: u32,
    /// One past the highest bit.
    pub end: u32,
}

impl Digits {
    /// Returns the shift and the mask that extract the digit of the given pass. Past the last pass, the mask is 0.
    #[inline(always)]
    pub fn field(self, pass: u32) -> (u32, u32) {
        let shift = self.start + pass * DIGIT_BITS;
        (shift, !(u32::MAX << self.end.saturating_sub(shift).min(DIGIT_BITS)) & (DIGITS as u32 - 1))
    }
}

/// The arguments of one pass, and the shared memory of its block.
#[derive(KernelArgs)]
pub struct Pass<'a> {
    /// The number of this pass, from 0.
    pub number: u32,
    /// The bits that the whole sort orders keys by.
    pub digits: Digits,
    /// Turns keys into codes as they are read. It is [`Codec::NONE`] in every pass but the first.
    pub encode: Codec,
    /// Turns codes back into keys as they are written. It is [`Codec::NONE`] in every pass but the last.
    pub decode: Codec,
    /// The digit histograms of the whole input, indexed by `digit * size_of::<K>() + pass`.
    pub counts: &'a [u64],
    /// The state of the look-back: a tile counter for each pass, and then a status word for each digit of each tile.
    pub chain: Cells<'a, u64>,
    /// One counter for each wave and digit. It first counts the wave's keys with that digit, and later holds the slot
    /// for the next such key. At the end of a sort of pairs, this memory holds the digit of each slot.
    counters: Shared<'a, u32, { SORT_THREADS / FEWEST_LANES * DIGITS }>,
    /// The sorted tile: first its keys, and then its values.
    staged: Shared<'a, u32, { SORT_THREADS * MOST_SORT_BYTES / 4 }>,
    /// For each digit, what to add to a slot to get an index in the output. At the start of the kernel, this memory
    /// also broadcasts the number of the block's tile.
    offsets: Shared<'a, u64, DIGITS>,
}

impl Pass<'_> {
    /// Claims a tile and moves its keys to their sorted positions. `keys` and `values` are each an input and an output,
    /// and `values` is used only if `PAIRS`.
    #[inline(always)]
    pub(super) fn run<K: Bits, V: Pod, const PAIRS: bool>(&self, keys: (&[K], Cells<K>), values: (&[V], Cells<V>)) {
        let block = this_block();
        let wave = this_wave();
        let count = thread_len::<K, V, PAIRS>(Tuning::current());
        let tile_len = SORT_THREADS * count;
        let counters = self.counters.slice(wave.id() * DIGITS..).slice(..DIGITS);
        (0..DIGITS / wave_size()).for_each(|i| counters.set(item_index(i, 1), 0));
        let tile = claim_tile(self.chain.slice(self.number as usize..), self.offsets.cast());

        // Load the tile, and count its digits. The last tile is padded with the greatest code, which sorts past the end
        // of the output.
        let first_slot = wave.id() * wave_size() * count;
        let start = tile * tile_len + first_slot;
        let mut codes = load_striped(after(keys.0, start), count, self.encode.inverse().encode(K::truncate(u64::MAX)));
        prefetch_ahead(keys.0, tile, tile_len, if PAIRS { PAIR_PREFETCH_DISTANCE } else { PREFETCH_DISTANCE });
        if PAIRS {
            prefetch_ahead(values.0, tile, tile_len, PAIR_PREFETCH_DISTANCE);
        }
        if self.encode != Codec::NONE {
            (0..count).for_each(|i| codes[i] = self.encode.encode(codes[i]));
        }
        let digit = self.digit();
        (0..count).for_each(|i| _ = counters.fetch_add(digit(codes[i]), 1));
        block.sync();
        let (total, slot) = self.assign_slots(tile);

        // Sort the tile's keys into shared memory. A wave that holds only padding keeps its positions.
        let staged = self.staged.cast::<K>();
        let digit = self.digit();
        let mut slots: Items<u32> = [0; MOST_ITEMS];
        let mut stage = |i: usize, slot: u32| {
            slots[i] = slot.min(tile_len as u32 - 1);
            staged.set(slots[i] as usize, codes[i]);
        };
        if wave.any(start < keys.0.len()) {
            (0..count).for_each(|i| stage(i, claim_slot(counters, digit(codes[i]))));
        } else {
            (0..count).for_each(|i| stage(i, (first_slot + item_index(i, 1)) as u32));
        }
        let moved =
            PAIRS.then(|| (load_striped(after(values.0, start), count, V::zeroed()), values.1.slice(..keys.1.len())));
        // Find where each digit's keys start in the output, and publish the inclusive prefix for later tiles.
        if block.rank() < DIGITS {
            let index = if tile == 0 { self.keys_below::<K>() } else { self.look_back(tile) };
            self.publish(tile, self.aggregate_state() + 1, index + total);
            self.offsets.set(block.rank(), index.wrapping_sub(slot));
        }
        block.sync();

        // Scatter the sorted keys to the output. The slots of padding fall past its end.
        let slot = |i: usize| i * SORT_THREADS + block.rank();
        let index = |i: usize, digit: usize| (self.offsets.get(digit) as usize).wrapping_add(slot(i));
        let digits = self.counters.cast::<u8>();
        for i in 0..count {
            let code = staged.get(slot(i));
            let index = index(i, digit(code));
            if PAIRS {
                digits.set(slot(i), digit(code) as u8);
            }
            if index < keys.1.len() {
                keys.1.set(index, self.decode.encode(code));
            }
        }

        // Sort the values into the memory that held the keys, and scatter them in the same way.
        let Some((values, to)) = moved else { return };
        let staged = self.staged.cast::<V>();
        block.sync();
        (0..count).for_each(|i| staged.set(slots[i] as usize, values[i]));
        block.sync();
        for i in 0..count {
            let (index, value) = (index(i, digits.get(slot(i)).into()), staged.get(slot(i)));
            if index < to.len() {
                to.set(index, value);
            }
        }
    }

    /// Returns a function that extracts this pass's digit from a code.
    ///
    /// The shuffle hides from the compiler that each call returns the same function. The compiler would otherwise keep
    /// every digit in a register, which costs more than extracting the digits again.
    #[inline(always)]
    fn digit<K: Bits>(&self) -> impl Fn(K) -> usize + use<K> {
        let (shift, mask) = self.digits.field(self.number);
        let shift = this_wave().shuffle(shift, 0);
        move |code| (code.bits_from(shift) & mask) as usize
    }

    /// Publishes the tile's count of each digit, and replaces each wave's counts with its first slots.
    ///
    /// To the thread of each digit, it returns the number of the tile's keys with that digit, and the first of their
    /// slots.
    #[inline(always)]
    fn assign_slots(&self, tile: usize) -> (u64, u64) {
        let block = this_block();
        let waves = this_wave().count();
        let (digit, mut counts) = (block.rank(), [0; SORT_THREADS / FEWEST_LANES]);
        let mut total = 0u32;
        if digit < DIGITS {
            (0..waves).for_each(|wave| counts[wave] = self.counters.get(wave * DIGITS + digit));
            total = counts.into_iter().fold(0, u32::wrapping_add);
            // Every look-back must stop at the first tile, so that tile publishes only an inclusive prefix.
            if tile > 0 {
                self.publish(tile, self.aggregate_state(), total.into());
            }
        }
        let first = block.exclusive_scan(total, 0, u32::wrapping_add);
        if digit < DIGITS {
            (0..waves).fold(first, |slot, wave| {
                self.counters.set(wave * DIGITS + digit, slot);
                slot.wrapping_add(counts[wave])
            });
        }
        block.sync();
        (total.into(), first.into())
    }

    /// How many keys in the whole input have a lower digit than this thread's.
    #[inline(always)]
    fn keys_below<K>(&self) -> u64 {
        let wave = this_wave();
        let digit = this_block().rank();
        let count = |digit: usize| self.counts[digit * size_of::<K>() + self.number as usize];
        let earlier = (0..wave.id()).map(|other| count(other * wave_size() + wave.lane())).fold(0, u64::wrapping_add);
        wave.exclusive_scan(count(digit), wave.reduce(earlier, u64::wrapping_add), u64::wrapping_add)
    }

    /// Returns the index in the output of the tile's first key with this thread's digit.
    ///
    /// It adds up the aggregates of earlier tiles, back to the nearest tile that has published an inclusive prefix.
    #[inline(always)]
    fn look_back(&self, mut tile: usize) -> u64 {
        let aggregate_state = self.aggregate_state();
        let mut index = 0u64;
        loop {
            let mut words = [0; SORT_LOOK_BACK];
            for i in 0..SORT_LOOK_BACK {
                words[i] = self.word(tile.saturating_sub(i + 1)).load(Ordering::Relaxed);
            }
            for mut word in words {
                tile -= 1;
                if word >> STATE_SHIFT < aggregate_state {
                    word = self.word(tile).wait_until(|word| word >> STATE_SHIFT >= aggregate_state);
                }
                index += word & ((1 << STATE_SHIFT) - 1);
                if word >> STATE_SHIFT > aggregate_state {
                    return index;
                }
            }
        }
    }

    /// The state of a status word that holds its tile's aggregate. One more is the state of an inclusive prefix.
    ///
    /// Each pass uses higher states than the one before, so the words need not be cleared between passes.
    #[inline(always)]
    fn aggregate_state(&self) -> u64 {
        2 * u64::from(self.number) + 1
    }

    /// Writes a tile's status word for this thread's digit.
    #[inline(always)]
    fn publish(&self, tile: usize, state: u64, count: u64) {
        self.word(tile).store(state << STATE_SHIFT | count, Ordering::Relaxed);
    }

    /// A tile's status word for this thread's digit.
    #[inline(always)]
    fn word(&self, tile: usize) -> hipr::Atomic<'_, u64> {
        self.chain.atomic(words(tile) + this_block().rank())
    }
}

/// Takes the wave's next free slot for `digit`.
///
/// Matching lanes, which have the same digit, take their slots in lane order. That keeps the sort stable.
#[inline(always)]
fn claim_slot(counters: SharedSlice<u32>, digit: usize) -> u32 {
    let wave = this_wave();
    let matching_lanes = wave.matching::<DIGIT_BITS>(digit as u32);
    let slot = counters.get(digit).wrapping_add(matching_lanes.count_below(wave.lane()) as u32);
    wave.sync();
    // The last of the matching lanes advances the counter.
    if (matching_lanes & (LaneMask::below(wave_size()) - LaneMask::below(wave.lane() + 1))).is_empty() {
        counters.set(digit, slot.wrapping_add(1));
    }
    wave.sync();
    slot
}
