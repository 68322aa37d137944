//! Reductions of contiguous segments.
//!
//! A whole buffer is reduced in at most two rounds: fixed segments first, and then their totals. The grouping therefore
//! never depends on timing.

use core::ops::Range;

use hipr::prelude::*;

use super::access::{Turn, fold_rows, wave_range};
use super::codec::{Bits, Codec};
use super::operator::Operator;

/// How a reduction's input is divided into segments.
#[derive(KernelArgs)]
pub struct Segments<'a> {
    /// The start of each segment, followed by the end of the last. If it is empty, `len` sets the segments instead.
    pub offsets: &'a [usize],
    /// The number of items in each segment but the last, when `offsets` is empty.
    pub len: usize,
    /// Whether each segment is reduced by one wave. Otherwise it is reduced by a whole block.
    pub short: bool,
}

impl Segments<'_> {
    /// The indices of one segment, in an input of `items` items.
    #[inline(always)]
    fn range(&self, segment: usize, items: usize) -> Range<usize> {
        if self.offsets.is_empty() {
            items.min(segment * self.len)..items.min((segment + 1) * self.len)
        } else {
            self.offsets[segment]..self.offsets[segment + 1]
        }
    }
}

/// Reduces each segment of `input` to one element of `output`. The blocks stride over the segments.
#[inline(always)]
pub fn segments<O: Operator>(operator: O, input: &[O::Value], segments: &Segments, output: Cells<O::Value>) {
    let block = this_block();
    let wave = this_wave();
    let short = segments.short;
    let combine = |left, right| operator.combine(left, right);
    // Every wave runs the same iterations, even with no segment, so the block's barriers need no check for divergence.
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

/// Returns this lane's partial result for `items`. Combining the partial results of all the threads that share `items`,
/// in order of rank, gives the total.
#[inline(always)]
fn lane_part<O: Operator>(operator: O, items: &[O::Value], turn: Turn) -> O::Value {
    let (wave, identity) = (this_wave(), operator.identity());
    let combine = |left, right| operator.combine(left, right);
    if O::COMMUTATIVE {
        return fold_rows(items, turn, identity, |total, _, item| combine(total, item), |total| total);
    }
    // Order matters, so each wave takes one contiguous range and reduces it row by row.
    let visit = |(total, run), _, item| (total, combine(run, item));
    let end_row = |(total, run)| (combine(total, wave.reduce(run, combine)), identity);
    let items = &items[wave_range(items.len(), turn)];
    let (total, _) = fold_rows(items, Turn::ALONE, (identity, identity), visit, end_row);
    if wave.lane() == 0 { total } else { identity }
}

/// The order in which `arg_min` or `arg_max` compares keys.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Ranking {
    /// Maps keys to codes, of which lower ones are better.
    pub codec: Codec,
    /// The code of the best possible number. Lower codes belong to NaNs. It is subtracted from every code, with
    /// wrapping, so that those NaNs come last.
    pub best: u64,
}

/// Finds the best of this block's `len` keys, and writes that key and its index. Of equal keys, the first wins.
///
/// In a second round, `indices` holds each key's index in the original input, and that index is written instead. In a
/// first round it is empty.
#[inline(always)]
pub fn best_key<B: Bits>(
    ranking: Ranking,
    (keys, indices): (&[B], &[usize]),
    len: usize,
    (best_keys, best_indices): (Cells<B>, Cells<usize>),
) {
    let block = this_block();
    let wave = this_wave();
    let range = block.id() * len..keys.len().min((block.id() + 1) * len);
    let turn = Turn { number: wave.id(), of: wave.count() };
    let visit = |best: (B, usize), i: usize, key: B| {
        let found = (ranking.codec.encode(key).minus(B::truncate(ranking.best)), range.start + i);
        core::cmp::min(best, found)
    };
    let (code, index) = fold_rows(&keys[range.clone()], turn, (B::truncate(u64::MAX), usize::MAX), visit, |best| best);
    let better = |a: [u64; 2], b: [u64; 2]| if (b[0], b[1]) < (a[0], a[1]) { b } else { a };
    let index = block.reduce([code.into(), index as u64], better)[1] as usize;
    if block.rank() == 0 {
        best_keys.set(block.id(), keys[index]);
        best_indices.set(block.id(), if indices.is_empty() { index } else { indices[index] });
    }
}
