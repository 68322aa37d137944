//! Both passes of a separable filter in one kernel.
//!
//! A block makes a tile of [`RUN`] rows. First each thread filters one column of it, straight from the surface, into
//! shared memory. Then each thread filters a run of [`RUN`] pixels along a row. Either way a thread has several
//! neighbouring results in hand, so a pixel that it loads serves many taps. Nothing is rounded between the passes.

use hipr::prelude::*;

use super::alpha::Alpha;
use super::pixel::{Pixel, fold, folded, splat, weigh};

/// The threads in a block, and the columns that its first pass filters.
pub const COLUMNS: usize = 128;
pub const RUN: usize = 8;
/// The most taps that [`short`] takes.
pub const MAX_SHORT: usize = 17;
/// The most taps along a row that one filling of the tile serves.
const MAX_SPAN: usize = COLUMNS / 2 + 1;

/// Odd, so that threads on different rows use different banks.
const PITCH: usize = COLUMNS + 1;
/// With room for the reach of any thread's run, which lets the compiler drop the bounds checks.
pub const TILE: usize = RUN * PITCH + MAX_SHORT;

/// How the taps make one value.
#[derive(Clone, Copy, DeviceCopy)]
pub enum Combine {
    Sum,
    /// The largest weighted value.
    Largest,
    /// Minus that, after the second pass. Weights of -1 in the first then give the smallest.
    MinusLargest,
}

/// The width of a block's tile, for a filter this wide.
pub const fn tile_width(taps: usize) -> usize {
    (COLUMNS + 1 - if taps < MAX_SPAN { taps } else { MAX_SPAN }) / RUN * RUN
}

/// A thread's part in its block's tile.
#[derive(Clone, Copy)]
struct Part {
    left: usize,
    top: usize,
    /// The column that it filters in the first pass.
    column: usize,
    /// The row and the first column of its run in the second, if it has one.
    run: Option<(usize, usize)>,
}

impl Part {
    #[inline(always)]
    fn new(taps: usize) -> Self {
        let ([x, y, _], column, width) = (this_block().index(), this_block().rank() % COLUMNS, tile_width(taps));
        let (row, first) = (column % RUN, column / RUN * RUN);
        Self { left: x * width, top: y * RUN, column, run: (first < width).then_some((row, first)) }
    }

    #[inline(always)]
    fn share<T: Texel>(self, tile: Shared<T, TILE>, sums: [T; RUN]) {
        for row in 0..RUN {
            tile.set(row * PITCH + self.column, sums[row]);
        }
        this_block().sync();
    }

    #[inline(always)]
    fn write<P: Pixel>(self, to: SurfaceMut2d<P>, (row, first): (usize, usize), sums: [P::Sum; RUN], alpha: Alpha) {
        let (x, y, mut pixels) = (self.left + first, self.top + row, [P::zeroed(); RUN]);
        for i in 0..RUN {
            pixels[i] = alpha.store(sums[i]);
        }
        if y >= to.height() {
        } else if x | (RUN - 1) < to.width() {
            to.write_run(x, y, pixels);
        } else {
            for x in x..to.width() {
                to.write(x, y, pixels[0]);
                pixels = shifted(pixels, P::zeroed());
            }
        }
    }
}

/// Keeps the array in registers, which an index that varies would not.
#[inline(always)]
fn shifted<T>([_, a, b, c, d, e, f, g]: [T; RUN], last: T) -> [T; RUN] {
    [a, b, c, d, e, f, g, last]
}

#[inline(always)]
fn filter_unrolled<T: Texel<Channel = f32>, const TAPS: usize>(
    weights: [f32; TAPS],
    input: impl Fn(usize) -> T,
) -> [T; RUN] {
    let (mut inputs, mut sums) = ([splat(0.0); MAX_SHORT + RUN - 1], [splat(0.0); RUN]);
    for i in 0..TAPS + RUN - 1 {
        inputs[i] = input(i);
    }
    for tap in 0..TAPS {
        for i in 0..RUN {
            sums[i] = weigh(sums[i], weights[tap], inputs[i + tap]);
        }
    }
    sums
}

/// `rows` holds the rows that the tile reads, so that the boundary is applied once and no branch parts the loads.
#[inline(always)]
pub fn short<P: Pixel, const TAPS: usize>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    [across, down]: [[f32; TAPS]; 2],
    boundary: Boundary,
    tile: Shared<P::Sum, TILE>,
    rows: Shared<i32, { MAX_SHORT + RUN - 1 }>,
) {
    let part = Part::new(TAPS);
    let reach = |start: usize| (start + part.column) as i32 - TAPS as i32 / 2;
    if part.column < TAPS + RUN - 1 {
        rows.set(part.column, fold(boundary, reach(part.top), from.height()));
    }
    let x = fold(boundary, reach(part.left), from.width());
    this_block().sync();
    part.share(tile, filter_unrolled(down, |i| folded(from, x, rows.get(i)).to_sum()));
    if let Some(run @ (row, first)) = part.run {
        part.write(to, run, filter_unrolled(across, |i| tile.get(row * PITCH + first + i)), Alpha::Independent);
    }
}

#[inline(always)]
fn filter_rolled<T: Texel<Channel = f32>>(
    mut sums: [T; RUN],
    weights: &[f32],
    combine: Combine,
    input: impl Fn(usize) -> T,
) -> [T; RUN] {
    let mut window = [splat(0.0); RUN];
    for next in 0..weights.len().wrapping_add(RUN - 1) {
        window = shifted(window, input(next));
        let Some(&weight) = weights.get(next.wrapping_sub(RUN - 1)) else { continue };
        if let Combine::Sum = combine {
            (0..RUN).for_each(|i| sums[i] = weigh(sums[i], weight, window[i]));
        } else {
            (0..RUN).for_each(|i| sums[i] = T::from_fn(|c| sums[i].channel(c).max(weight * window[i].channel(c))));
        }
    }
    sums
}

/// A filter wider than [`MAX_SPAN`] fills the tile once for each span of its taps.
#[inline(always)]
pub fn long<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    [across, down]: [&[f32]; 2],
    combine: Combine,
    boundary: Boundary,
    alpha: Alpha,
    tile: Shared<P::Sum, TILE>,
) {
    let part = Part::new(across.len());
    let nothing = [splat(if let Combine::Sum = combine { 0.0 } else { f32::NEG_INFINITY }); RUN];
    let before = |start: usize, weights: &[f32]| start.wrapping_sub(weights.len() / 2) as i32;
    let (mut x, top, mut sums) = (before(part.left + part.column, across), before(part.top, down), nothing);
    for span in across.chunks(MAX_SPAN) {
        let column = fold(boundary, x, from.width());
        let input = |i| alpha.load(folded(from, column, fold(boundary, top.wrapping_add(i as i32), from.height())));
        part.share(tile, filter_rolled(nothing, down, combine, input));
        if let Some((row, first)) = part.run {
            sums = filter_rolled(sums, span, combine, |i| tile.get(i.wrapping_add(row * PITCH + first)));
        }
        this_block().sync();
        x = x.wrapping_add(MAX_SPAN as i32);
    }
    if let Some(run) = part.run {
        let sign = if let Combine::MinusLargest = combine { -1.0 } else { 1.0 };
        (0..RUN).for_each(|i| sums[i] = Texel::from_fn(|c| sign * sums[i].channel(c)));
        part.write(to, run, sums, alpha);
    }
}
