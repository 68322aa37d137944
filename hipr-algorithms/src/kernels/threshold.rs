//! A radix selection, which finds the `k` lowest codes without sorting the rest.
//!
//! The *threshold* is the highest of those codes. Each pass finds one more of its digits, from the top. It does so by
//! counting the next digit of the codes that start with the digits found so far.

use hipr::prelude::*;

use super::codec::{Bits, Codec};
use super::compaction::{Selection, Tally};
use super::counting;
use super::radix::{DIGIT_BITS, DIGITS};
use super::tuning::{HISTOGRAM_COUNTERS, HISTOGRAM_THREADS, SELECT_THREADS};

/// A search for the `k` keys with the lowest codes.
#[derive(KernelArgs)]
pub struct Search<'a, B: Bits> {
    pub keys: &'a [B],
    pub codec: Codec,
    /// From 1 to the number of keys.
    pub k: usize,
    /// The counts of the passes so far, one for each digit in each pass.
    pub counts: &'a [u64],
}

impl<B: Bits> Search<'_, B> {
    /// Returns the threshold's known digits, and how many of the `k` codes start with them. Every thread of a block of at
    /// least [`DIGITS`] must make this call.
    #[inline(always)]
    fn threshold(&self) -> (u64, u64) {
        let block = this_block();
        let (mut digits, mut wanted) = (0, self.k as u64);
        for pass in 0..self.counts.len() / DIGITS {
            let count = if block.rank() < DIGITS { self.counts[pass * DIGITS + block.rank()] } else { 0 };
            let below = block.exclusive_scan(count, 0, u64::wrapping_add);
            let own = if below < wanted && wanted - below <= count { (block.rank() as u64, below) } else { (0, 0) };
            let (digit, below) = block.reduce(own, |a, b| (a.0 | b.0, a.1 | b.1));
            (digits, wanted) = (digits << DIGIT_BITS | digit, wanted - below);
        }
        (digits, wanted)
    }
}

/// Makes the counts of the next pass.
#[kernel(block = HISTOGRAM_THREADS, uninit_shared)]
pub fn count_candidates<B: Bits>(search: Search<B>, counts: Cells<u64>, counters: Shared<u32, HISTOGRAM_COUNTERS>) {
    let (digits, _) = search.threshold();
    let shift = DIGIT_BITS * (size_of::<B>() - 1 - search.counts.len() / DIGITS) as u32;
    let bin = |key: B, _| {
        let top = search.codec.encode(key).into() >> shift;
        if top >> DIGIT_BITS == digits { top as u32 % DIGITS as u32 } else { u32::MAX }
    };
    counting::count(search.keys, (DIGITS as u32, 1), bin, counts, *counters);
}

/// After the last pass, writes the indices of the codes below the threshold to the start of `indices`, which has `k`
/// elements. If `ties` is true, it fills the rest with the first indices of codes that equal the threshold instead.
#[kernel(block = SELECT_THREADS, uninit_shared)]
pub fn pick<B: Bits>(search: Search<B>, ties: bool, indices: Cells<usize>, tally: Tally) {
    let (threshold, wanted) = search.threshold();
    let indices = indices.slice(if ties { search.k - wanted as usize } else { 0 }..);
    let test = |i: usize| {
        let code: u64 = search.codec.encode(search.keys[i]).into();
        if ties { code == threshold } else { code < threshold }
    };
    Selection::of_indices(search.keys.len(), &tally, test).write(indices, indices.slice(..0));
}
