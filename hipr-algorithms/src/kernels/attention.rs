//! Fused attention, which never stores its scores.
//!
//! Each wave keeps 16 queries and their sums of values in registers, while the block streams the keys and values past them.
//! The softmax is *online*: a row's weights are relative to its highest score so far, and the sums are rescaled when that rises.

use core::f32::consts::LOG2_E;

use hipr::Cells3d;
use hipr::matrix::{Accumulator, Element, Left, Matrices, Pipeline, Rows, Staged, TILE};
use hipr::prelude::*;

/// Sets `out` to `softmax(scale * q * kᵀ) * v`, for rows of at most `D` tiles. Each layer of `q` is a head, and consecutive heads
/// share a layer of `k` and `v`. The blocks stride over the queries.
#[kernel]
pub fn attention<T: Element<Stored = T, Sum = f32> + Pod + DeviceCopy, const D: usize>(
    q: Matrices<T>,
    k: Matrices<T>,
    v: Matrices<T>,
    out: Cells3d<T>,
    scale: f32,
    is_causal: bool,
    mut pipeline: Pipeline,
) {
    let attention = Attention { q, k, v, out, scale, is_causal };
    // That is what 128 keys and values of the widest head take.
    if pipeline.largest_stage() >= 64 * 1024 {
        attention.in_steps_of::<D, 8>(&mut pipeline);
    } else {
        attention.in_steps_of::<D, 2>(&mut pipeline);
    }
}

/// The arguments of [`attention`].
#[derive(Clone, Copy)]
struct Attention<'a, T> {
    q: Matrices<'a, T>,
    k: Matrices<'a, T>,
    v: Matrices<'a, T>,
    out: Cells3d<'a, T>,
    scale: f32,
    is_causal: bool,
}

impl<T: Element<Stored = T, Sum = f32> + Pod> Attention<'_, T> {
    /// Computes this block's share, with `N` tiles of keys at each step.
    #[inline(always)]
    fn in_steps_of<const D: usize, const N: usize>(self, pipeline: &mut Pipeline) {
        let (block, wave) = (this_block(), this_wave());
        let rows = TILE * wave.count();
        let bands = self.q.height().div_ceil(rows);
        let group = (self.q.depth() / self.k.depth().max(1)).max(1);
        for item in (block.id()..bands * self.q.depth()).step_by(block.count()) {
            // Later queries see more keys, so they go first, and the short blocks fill the gaps at the end.
            let (top, head) = ((bands - 1 - item % bands) * rows, item / bands);
            let y = top + TILE * wave.id();
            let queries = Left::<T, 1, D>::load_padded(self.q.layer(head), (0, y));
            let mut softmax = Softmax::<D>::new(self.scale, self.top_exponent());
            let steps = self.keys_seen_by(top + rows - 1).div_ceil(N * TILE);
            let (layer, unmasked) = (head / group, self.keys_seen_by(top) as u32);
            let seen = Rows::splat(()).map(|row, ()| self.keys_seen_by(y + row) as u32);
            let origins = |step: usize| [(0, step.wrapping_mul(N * TILE), layer); 2];
            pipeline.stream([self.k, self.v], steps, origins, |step, [keys, values]: [Staged<T, N, D>; 2]| {
                let mut scores = Accumulator::<f32, 1, N>::zero();
                scores.add_staged_product(&queries, keys.transposed());
                let first = step.wrapping_mul(N * TILE) as u32;
                if unmasked.saturating_sub(first) < (N * TILE) as u32 || softmax.sign != 1.0 {
                    scores = scores.map_with_rows(&seen, |(key, _), score, seen| {
                        if (key as u32) < seen.saturating_sub(first) { score * softmax.sign } else { f32::NEG_INFINITY }
                    });
                }
                let weights = softmax.weigh(&scores).to_left::<T>();
                softmax.sums.add_staged_product(&weights, values);
            });
            softmax.means().store_clipped(self.out.layer(head), (0, y), |_, mean| T::from_sum(mean));
        }
    }

    /// The base-2 logarithm of the weight that a row's highest score gets. It cancels in the mean.
    ///
    /// With `f16` it is as high as the type allows, so that small weights stay normal. With `bf16` it is so low that no sum is
    /// larger than the largest value.
    #[inline(always)]
    fn top_exponent(self) -> f32 {
        let has_short_range = T::to_sum(T::from_sum(1e10)).is_infinite();
        if has_short_range { 15.0 } else { -((usize::BITS - self.k.height().leading_zeros()) as f32) }
    }

    /// The number of keys that a query sees, which are the first ones. The last query sees them all.
    #[inline(always)]
    fn keys_seen_by(self, query: usize) -> usize {
        let hidden = if self.is_causal { self.q.height().saturating_sub(query.wrapping_add(1)) } else { 0 };
        self.k.height().saturating_sub(hidden)
    }
}

/// The state of the softmax of a wave's 16 queries.
struct Softmax<const D: usize> {
    /// The sign of the scale, or 0, by which the scores must already have been multiplied.
    sign: f32,
    /// The rest of the scale, which is positive, for powers of 2.
    factor: f32,
    /// The base-2 logarithm of the highest score's weight.
    top: f32,
    highest: Rows<f32>,
    totals: Rows<f32>,
    /// The sums of the values, each times its weight.
    sums: Accumulator<f32, 1, D>,
}

impl<const D: usize> Softmax<D> {
    #[inline(always)]
    fn new(scale: f32, top: f32) -> Self {
        let (sign, factor) =
            if scale == 0.0 { (0.0, 1.0) } else { (scale.signum(), (scale.abs() * LOG2_E).min(f32::MAX)) };
        // The highest score starts finite, so that a row whose keys are all hidden has weights of 0 and not NaN.
        Self { sign, factor, top, highest: Rows::splat(f32::MIN), totals: Rows::splat(0.0), sums: Accumulator::zero() }
    }

    /// Returns the weights of some more scores, and rescales the sums to match them.
    #[inline(always)]
    fn weigh<const N: usize>(&mut self, scores: &Accumulator<f32, 1, N>) -> Accumulator<f32, 1, N> {
        let (factor, top) = (self.factor, self.top);
        // The difference comes before the scaling, so that the highest score has the same weight however large it is.
        let weight = |score: f32, highest: f32| fast::exp2((score - highest).mul_add(factor, top));
        let highest = self.highest.map_with(&scores.reduce_rows(f32::max), |_, old, new| old.max(new));
        let shrink = self.highest.map_with(&highest, |_, old, new| fast::exp2((old - new) * factor));
        let weights = scores.map_with_rows(&highest, |_, score, highest| weight(score, highest));
        let totals = self.totals.map_with(&shrink, |_, total, shrink| total * shrink);
        self.totals = totals.map_with(&weights.reduce_rows(|a, b| a + b), |_, old, new| old + new);
        self.sums = self.sums.map_with_rows(&shrink, |_, sum, shrink| sum * shrink);
        self.highest = highest;
        weights
    }

    /// The weighted means of the values, or zeros for a query that has seen no key.
    #[inline(always)]
    fn means(&self) -> Accumulator<f32, 1, D> {
        let inverses = self.totals.map(|_, total| if total == 0.0 { 0.0 } else { 1.0 / total });
        self.sums.map_with_rows(&inverses, |_, sum, inverse| if inverse == 0.0 { 0.0 } else { sum * inverse })
    }
}
