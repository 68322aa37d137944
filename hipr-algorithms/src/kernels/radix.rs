//! One pass of a radix sort, which reads and writes each key once: Adinets and Merrill's Onesweep.
//!
//! A block sorts its tile by one digit in shared memory, so that keys bound for the same place leave together. The
//! thread with a digit's rank learns how many keys with that digit the earlier tiles hold, by a look-back like that
//! of [`chain`](super::chain).

use hipr::prelude::*;

use super::access::{Items, after, load_striped, place, prefetch_ahead};
use super::chain::{TICKET_WORDS, draw_ticket};
use super::codec::{Bits, Codec};
use super::tuning::{FEWEST_LANES, MOST_ITEMS, SORT_BYTES, SORT_LOOK_BACK, SORT_PAIR_BYTES, SORT_THREADS, items};

pub const DIGIT_BITS: u32 = 8;
pub const DIGITS: usize = 1 << DIGIT_BITS;

/// A word of the look-back is a count below these bits, and a state in them.
const STATE_SHIFT: u32 = 56;

const fn thread_len<K, V, const PAIRS: bool>() -> usize {
    let bytes = if PAIRS { SORT_PAIR_BYTES } else { SORT_BYTES };
    items(bytes, if size_of::<K>() > size_of::<V>() { size_of::<K>() } else { size_of::<V>() })
}

pub const fn tile_len<K, V, const PAIRS: bool>() -> usize {
    SORT_THREADS * thread_len::<K, V, PAIRS>()
}

/// The zeroed words that all the passes over `tiles` share.
pub const fn words(tiles: usize) -> usize {
    TICKET_WORDS + tiles * DIGITS
}

/// The bits that a sort looks at: `start..end`.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Digits {
    /// The lowest bit.
    pub start: u32,
    /// One past the highest.
    pub end: u32,
}

impl Digits {
    /// The shift and the mask of a pass's digit. After the last pass the mask is 0.
    #[inline(always)]
    pub fn field(self, pass: u32) -> (u32, u32) {
        let shift = self.start + pass * DIGIT_BITS;
        (shift, !(u32::MAX << self.end.saturating_sub(shift).min(DIGIT_BITS)) & (DIGITS as u32 - 1))
    }
}

/// One pass, and its block's shared memory.
#[derive(KernelArgs)]
pub struct Pass<'a> {
    /// The passes before this one.
    pub number: u32,
    /// The bits of all passes.
    pub digits: Digits,
    /// Applied to keys as they are read, which only the first pass needs.
    pub encode: Codec,
    /// Applied to codes as they are written, which only the last pass needs.
    pub decode: Codec,
    /// For each digit, how many keys have it in each pass that a key has room for.
    pub counts: &'a [u64],
    /// A ticket counter for each pass, and then a word for each digit of each tile.
    pub chain: Cells<'a, u64>,
    /// For each wave and digit: first a count, and then the slot for the next such key.
    counters: Shared<'a, u32, { SORT_THREADS / FEWEST_LANES * DIGITS }>,
    /// The sorted tile.
    staged: Shared<'a, u32, { SORT_THREADS * SORT_BYTES / 4 }>,
    /// For each digit, what to add to a slot to get an index in the output. Until then, the ticket.
    offsets: Shared<'a, u64, DIGITS>,
}

impl Pass<'_> {
    #[inline(always)]
    pub(super) fn run<K: Bits, V: Pod, const PAIRS: bool>(&self, keys: (&[K], Cells<K>), values: (&[V], Cells<V>)) {
        let (block, wave, count) = (this_block(), this_wave(), const { thread_len::<K, V, PAIRS>() });
        let counters = self.counters.slice(wave.id() * DIGITS..).slice(..DIGITS);
        (0..DIGITS / wave_size()).for_each(|i| counters.set(place(i, 1), 0));
        let tile = draw_ticket(self.chain.slice(self.number as usize..), self.offsets.cast());

        // Keys past the end get the last code, so they sort past the end of the output too.
        let first_slot = wave.id() * wave_size() * count;
        let start = tile * const { tile_len::<K, V, PAIRS>() } + first_slot;
        let mut codes = load_striped(after(keys.0, start), count, self.encode.inverse().encode(K::truncate(u64::MAX)));
        prefetch_ahead(keys.0, tile, const { tile_len::<K, V, PAIRS>() });
        if PAIRS {
            prefetch_ahead(values.0, tile, const { tile_len::<K, V, PAIRS>() });
        }
        if self.encode != Codec::NONE {
            (0..count).for_each(|i| codes[i] = self.encode.encode(codes[i]));
        }
        let digit = self.digit();
        (0..count).for_each(|i| _ = counters.fetch_add(digit(codes[i]), 1));
        block.sync();
        let (total, slot) = self.assign_slots(tile);

        let (staged, digit) = (self.staged.cast::<K>(), self.digit());
        let mut slots: Items<u32> = [0; MOST_ITEMS];
        let mut stage = |i: usize, slot: u32| {
            slots[i] = slot.min(const { tile_len::<K, V, PAIRS>() as u32 - 1 });
            staged.set(slots[i] as usize, codes[i]);
        };
        if wave.any(start < keys.0.len()) {
            (0..count).for_each(|i| stage(i, claim_slot(counters, digit(codes[i]))));
        } else {
            (0..count).for_each(|i| stage(i, (first_slot + place(i, 1)) as u32));
        }
        let moved =
            PAIRS.then(|| (load_striped(after(values.0, start), count, V::zeroed()), values.1.slice(..keys.1.len())));
        if block.rank() < DIGITS {
            let index = if tile == 0 { self.keys_below::<K>() } else { self.look_back(tile) };
            self.publish(tile, self.own_state() + 1, index + total);
            self.offsets.set(block.rank(), index.wrapping_sub(slot));
        }
        block.sync();

        let slot = |i: usize| i * SORT_THREADS + block.rank();
        let index = |i: usize, code: K| (self.offsets.get(digit(code)) as usize).wrapping_add(slot(i));
        (0..count).for_each(|i| codes[i] = staged.get(slot(i)));
        let staged = self.staged.cast::<V>();
        if let Some((values, _)) = moved {
            block.sync();
            (0..count).for_each(|i| staged.set(slots[i] as usize, values[i]));
            block.sync();
        }
        for i in 0..count {
            let index = index(i, codes[i]);
            // The slots are in order, so the rest are past the end too.
            if index >= keys.1.len() {
                return;
            }
            keys.1.set(index, self.decode.encode(codes[i]));
            if let Some((_, to)) = moved {
                to.set(index, staged.get(slot(i)));
            }
        }
    }

    /// A function that gives a code's digit. The shuffle hides from the compiler that it is the same each time: it
    /// would otherwise keep every digit in a register, which costs more than working them out again.
    #[inline(always)]
    fn digit<K: Bits>(&self) -> impl Fn(K) -> usize + use<K> {
        let (shift, mask) = self.digits.field(self.number);
        let shift = this_wave().shuffle(shift, 0);
        move |code| (code.bits_from(shift) & mask) as usize
    }

    /// Turns the counts into slots. Gives each digit's thread the tile's keys with that digit, and their first slot.
    #[inline(always)]
    fn assign_slots(&self, tile: usize) -> (u64, u64) {
        let (block, waves) = (this_block(), this_wave().count());
        let (digit, mut counts) = (block.rank(), [0; SORT_THREADS / FEWEST_LANES]);
        let mut total = 0u32;
        if digit < DIGITS {
            (0..waves).for_each(|wave| counts[wave] = self.counters.get(wave * DIGITS + digit));
            total = counts.into_iter().fold(0, u32::wrapping_add);
            // A look-back must end at the first tile, so that one only ever gives a running count.
            if tile > 0 {
                self.publish(tile, self.own_state(), total.into());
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

    /// How many of all the keys have a lower digit than this thread's.
    #[inline(always)]
    fn keys_below<K>(&self) -> u64 {
        let (wave, digit) = (this_wave(), this_block().rank());
        let count = |digit: usize| self.counts[digit * size_of::<K>() + self.number as usize];
        let earlier = (0..wave.id()).map(|other| count(other * wave_size() + wave.lane())).fold(0, u64::wrapping_add);
        wave.exclusive_scan(count(digit), wave.reduce(earlier, u64::wrapping_add), u64::wrapping_add)
    }

    /// The index in the output of the tile's first key with this thread's digit.
    #[inline(always)]
    fn look_back(&self, mut tile: usize) -> u64 {
        let (own, mut index) = (self.own_state(), 0u64);
        loop {
            let mut words = [0; SORT_LOOK_BACK];
            for i in 0..SORT_LOOK_BACK {
                words[i] = self.word(tile.saturating_sub(i + 1)).load(Ordering::Relaxed);
            }
            for mut word in words {
                tile -= 1;
                if word >> STATE_SHIFT < own {
                    word = self.word(tile).wait_until(|word| word >> STATE_SHIFT >= own);
                }
                index += word & ((1 << STATE_SHIFT) - 1);
                if word >> STATE_SHIFT > own {
                    return index;
                }
            }
        }
    }

    /// The state of a tile's own count. The next is that of a running count. Each pass has new ones, so that what
    /// the last pass left need not be cleared.
    #[inline(always)]
    fn own_state(&self) -> u64 {
        2 * u64::from(self.number) + 1
    }

    #[inline(always)]
    fn publish(&self, tile: usize, state: u64, count: u64) {
        self.word(tile).store(state << STATE_SHIFT | count, Ordering::Relaxed);
    }

    #[inline(always)]
    fn word(&self, tile: usize) -> hipr::Atomic<'_, u64> {
        self.chain.atomic(words(tile) + this_block().rank())
    }
}

/// The next slot for `digit`. Lanes with the same digit take theirs in order, which keeps the sort stable.
#[inline(always)]
fn claim_slot(counters: SharedSlice<u32>, digit: usize) -> u32 {
    let wave = this_wave();
    let peers = wave.matching::<DIGIT_BITS>(digit as u32);
    let slot = counters.get(digit).wrapping_add(peers.count_below(wave.lane()) as u32);
    wave.sync();
    if (peers & (LaneMask::below(wave_size()) - LaneMask::below(wave.lane() + 1))).is_empty() {
        counters.set(digit, slot.wrapping_add(1));
    }
    wave.sync();
    slot
}
