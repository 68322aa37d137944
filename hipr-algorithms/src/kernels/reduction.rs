//! Reductions of contiguous segments. A whole buffer is two rounds of them, so nothing depends on timing.

use core::ops::Range;

use hipr::prelude::*;

use super::access::{Turn, fold_rows, share};
use super::codec::{Bits, Codec};
use super::operator::Operator;

/// How a reduction's input is cut up.
#[derive(KernelArgs)]
pub struct Segments<'a> {
    /// Where each segment starts, and then where the last ends. Without them, segments have `len` items.
    pub offsets: &'a [usize],
    /// See `offsets`.
    pub len: usize,
    /// Whether a segment gets a wave, and not a block.
    pub short: bool,
}

impl Segments<'_> {
    #[inline(always)]
    fn range(&self, segment: usize, items: usize) -> Range<usize> {
        if self.offsets.is_empty() {
            items.min(segment * self.len)..items.min((segment + 1) * self.len)
        } else {
            self.offsets[segment]..self.offsets[segment + 1]
        }
    }
}

#[inline(always)]
pub fn segments<O: Operator>(operator: O, input: &[O::Value], segments: &Segments, output: Cells<O::Value>) {
    let (block, wave, short) = (this_block(), this_wave(), segments.short);
    let combine = |left, right| operator.combine(left, right);
    // Every wave takes the same steps, so that the block's barriers need no check.
    let (own, at_once) = if short { (wave.id(), wave.count()) } else { (0, 1) };
    let mut first = block.id() * at_once;
    while first < output.len() {
        let segment = Some(first + own).filter(|&segment| segment < output.len());
        let items = segment.map_or(&[][..], |segment| &input[segments.range(segment, input.len())]);
        let part =
            lane_part(operator, items, if short { Turn::ALONE } else { Turn { number: wave.id(), of: wave.count() } });
        let (total, rank) =
            if short { (wave.reduce(part, combine), wave.rank()) } else { (block.reduce(part, combine), block.rank()) };
        if let (0, Some(segment)) = (rank, segment) {
            output.set(segment, total);
        }
        first += block.count() * at_once;
    }
}

/// Values that, combined in the order of the threads that share `items`, give their total.
#[inline(always)]
fn lane_part<O: Operator>(operator: O, items: &[O::Value], turn: Turn) -> O::Value {
    let (wave, identity) = (this_wave(), operator.identity());
    let combine = |left, right| operator.combine(left, right);
    if O::COMMUTATIVE {
        return fold_rows(items, turn, identity, |total, _, item| combine(total, item), |total| total);
    }
    let visit = |(total, run), _, item| (total, combine(run, item));
    let end_row = |(total, run)| (combine(total, wave.reduce(run, combine)), identity);
    let items = &items[share(items.len(), turn)];
    let (total, _) = fold_rows(items, Turn::ALONE, (identity, identity), visit, end_row);
    if wave.lane() == 0 { total } else { identity }
}

/// The order in which a search for an extreme ranks its keys.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Ranking {
    /// Lower codes are better.
    pub codec: Codec,
    /// The code of the best number. Codes below it are NaNs', and rank last.
    pub best: u64,
}

/// Writes the best key of this block's `len`, and its index, which is looked up in `indices` if there are any.
#[inline(always)]
pub fn best_key<B: Bits>(
    ranking: Ranking,
    (keys, indices): (&[B], &[usize]),
    len: usize,
    (best_keys, best_indices): (Cells<B>, Cells<usize>),
) {
    let (block, wave) = (this_block(), this_wave());
    let range = block.id() * len..keys.len().min((block.id() + 1) * len);
    let turn = Turn { number: wave.id(), of: wave.count() };
    let visit = |best: (B, usize), i: usize, key: B| {
        let found = (ranking.codec.encode(key).minus(B::truncate(ranking.best)), range.start + i);
        core::cmp::min(best, found)
    };
    let (rank, index) = fold_rows(&keys[range.clone()], turn, (B::truncate(u64::MAX), usize::MAX), visit, |best| best);
    let better = |a: [u64; 2], b: [u64; 2]| if (b[0], b[1]) < (a[0], a[1]) { b } else { a };
    let index = block.reduce([rank.into(), index as u64], better)[1] as usize;
    if block.rank() == 0 {
        best_keys.set(block.id(), keys[index]);
        best_indices.set(block.id(), if indices.is_empty() { index } else { indices[index] });
    }
}
