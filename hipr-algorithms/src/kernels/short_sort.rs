//! An enumeration sort, which orders a few thousand keys in one launch.
//!
//! A key's place in the output is the number of keys that come before it. Counting those takes a comparison for every pair, but
//! no block waits for another, so a short input keeps the whole GPU busy. Keys and values move as 32-bit words, so one kernel
//! serves every size of them.

use core::ops::Range;

use hipr::prelude::*;

use super::codec::Codec;
use super::radix::Digits;
use super::tuning::{SHORT_SORT_BLOCK_KEYS as BLOCK_KEYS, SHORT_SORT_KEYS, SHORT_SORT_THREADS};

/// The keys or the values of a short sort, as words.
#[derive(KernelArgs)]
pub struct Column<'a> {
    /// The words in each item: 0, 1 or 2.
    pub width: usize,
    /// The input.
    pub from: &'a [u32],
    /// The output.
    pub to: Cells<'a, u32>,
}

/// The arguments of a short sort, and the shared memory of each block.
#[derive(KernelArgs)]
pub struct ShortSort<'a> {
    /// The number of keys, at most [`SHORT_SORT_KEYS`].
    pub len: usize,
    /// The bits that the keys are ordered by.
    pub digits: Digits,
    /// Turns keys into codes.
    pub codec: Codec,
    /// Those bits of every key's code.
    codes: Shared<'a, u64, SHORT_SORT_KEYS>,
    /// The place of each of the block's keys.
    places: Shared<'a, u32, BLOCK_KEYS>,
}

impl ShortSort<'_> {
    /// Moves the block's keys, and their values, to their places.
    #[inline(always)]
    pub(super) fn run(&self, keys: &Column, values: &Column) {
        let block = this_block();
        let codes = self.codes.slice(..self.len);
        let mask = ((1u128 << self.digits.end) - (1 << self.digits.start)) as u64;
        if keys.width == 1 {
            block.stride(self.len).for_each(|i| codes.set(i, u64::from(self.codec.encode(keys.from[i])) & mask));
        } else {
            let key = |i: usize| u64::from(keys.from[2 * i]) | u64::from(keys.from[2 * i + 1]) << 32;
            block.stride(self.len).for_each(|i| codes.set(i, self.codec.encode(key(i)) & mask));
        }
        block.stride(BLOCK_KEYS).for_each(|key| self.places.set(key, 0));
        block.sync();

        // Several threads share each key, and take turns at the others. Of equal keys, the earlier comes first.
        let (key, turn) = (block.rank() % BLOCK_KEYS, block.rank() / BLOCK_KEYS);
        let own = block.id() * BLOCK_KEYS..self.len.min((block.id() + 1) * BLOCK_KEYS);
        let index = own.start + key;
        if index < self.len {
            let code = codes.get(index);
            let others = |range: Range<usize>| (range.start + turn..range.end).step_by(SHORT_SORT_THREADS / BLOCK_KEYS);
            let before = others(0..own.start).map(|i| codes.get(i) <= code);
            let among = others(own.clone()).map(|i| (codes.get(i), i) < (code, index));
            let after = others(own.end..self.len).map(|i| codes.get(i) < code);
            self.places.fetch_add(key, before.chain(among).chain(after).map(u32::from).sum());
        }
        block.sync();

        for column in [keys, values] {
            if index < self.len && turn < column.width {
                let place = self.places.get(key) as usize;
                column.to.set(place * column.width + turn, column.from[index * column.width + turn]);
            }
        }
    }
}
