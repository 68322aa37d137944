//! Filters that need each pixel's whole window.

use hipr::prelude::*;

use super::alpha::{Alpha, alpha_of};
use super::pixel::{Pixel, fold, folded, own, splat, weigh};

/// The columns and rows that one thread of [`median_3x3`] makes.
pub const MEDIAN_PATCH: [usize; 2] = [2, 16];

/// Visits the pixels of a window around `(x, y)`, row by row. `each` also learns whether the place reads as zero for
/// being beyond the edge.
#[inline(always)]
fn visit<P: Pixel>(
    from: Surface2d<P>,
    (x, y): (usize, usize),
    size: [i32; 2],
    boundary: Boundary,
    mut each: impl FnMut(P, bool),
) {
    let span = |centre: usize, size: i32| {
        let first = (centre as i32).wrapping_sub(size >> 1);
        first..first.wrapping_add(size)
    };
    for y in span(y, size[1]) {
        let y = fold(boundary, y, from.height());
        for x in span(x, size[0]) {
            let x = fold(boundary, x, from.width());
            each(folded(from, x, y), x < 0 || y < 0);
        }
    }
}

/// Weighs the window around `centre` by one mask or, given several, takes the length of the vector of their results.
#[inline(always)]
fn apply_masks<P: Pixel>(
    from: Surface2d<P>,
    centre: (usize, usize),
    weights: &[f32],
    [width, height, masks]: [i32; 3],
    boundary: Boundary,
    load: impl Fn(P, bool) -> P::Sum,
) -> P::Sum {
    let (mut weights, mut sum, mut squares) = (weights.iter(), splat::<P::Sum>(0.0), splat::<P::Sum>(0.0));
    for _ in 0..masks {
        sum = splat(0.0);
        visit(from, centre, [width, height], boundary, |pixel, is_outside| {
            sum = weigh(sum, *weights.next().unwrap_or(&0.0), load(pixel, is_outside));
        });
        squares = Texel::from_fn(|c| sum.channel(c).mul_add(sum.channel(c), squares.channel(c)));
    }
    if masks == 1 { sum } else { Texel::from_fn(|c| squares.channel(c).sqrt()) }
}

/// Applies masks to every channel. `size` is their width, their height and their number.
#[inline(always)]
pub fn correlate<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    weights: &[f32],
    size: [i32; 3],
    boundary: Boundary,
) {
    let Some((x, y)) = own(to) else { return };
    to.write(x, y, P::from_sum(apply_masks(from, (x, y), weights, size, boundary, |pixel, _| pixel.to_sum())));
}

/// What [`correlate_straight`] sees through a neighbour that is more transparent than the window's centre.
#[derive(Clone, Copy, DeviceCopy)]
pub enum Backdrop {
    Black,
    /// The colour of the window's centre.
    Centre,
}

/// Applies masks to the colours, and keeps alpha: weights that sum to 0 would make the picture invisible.
///
/// A neighbour's share is its alpha relative to the centre's, so a picture of even alpha is filtered as an opaque one is.
#[inline(always)]
pub fn correlate_straight<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    weights: &[f32],
    size: [i32; 3],
    boundary: Boundary,
    backdrop: Backdrop,
) {
    let Some((x, y)) = own(to) else { return };
    let centre = from.read(x, y).to_sum();
    let alpha = alpha_of(centre);
    if alpha <= 0.0 {
        return to.write(x, y, P::zeroed());
    }
    let behind = if let Backdrop::Centre = backdrop { centre } else { splat(0.0) };
    let colours = apply_masks(from, (x, y), weights, size, boundary, |pixel, is_outside| {
        let pixel = pixel.to_sum();
        match alpha_of(pixel) {
            own if own >= alpha || is_outside => pixel,
            own if own > 0.0 => weigh(weigh(behind, -own / alpha, behind), own / alpha, pixel),
            _ => behind,
        }
    });
    to.write(x, y, P::from_sum(Texel::from_fn(|c| if c == 3 { alpha } else { colours.channel(c) })));
}

/// Finds the median's key a bit at a time, from the top: a bit is set if no more than half the window is below it.
#[inline(always)]
pub fn median<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, size: i32, boundary: Boundary, alpha: Alpha) {
    let Some((x, y)) = own(to) else { return };
    let (half, mut found) = (size.wrapping_mul(size) as u32 / 2, splat::<P::Keys>(0));
    // Not a constant to the compiler, which would write the loop out 32 times.
    let mut bit = u32::from(size > 0) << (alpha.key_bits::<P>() - 1);
    while bit != 0 {
        let mut below = splat::<P::Keys>(0);
        visit(from, (x, y), [size; 2], boundary, |pixel, _| {
            let keys = alpha.load_keys(pixel);
            let is_below = |c| keys.channel(c) < found.channel(c) | bit;
            below = Texel::from_fn(|c| below.channel(c).wrapping_add(u32::from(is_below(c))));
        });
        found = Texel::from_fn(|c| found.channel(c) | if below.channel(c) <= half { bit } else { 0 });
        bit >>= 1;
    }
    to.write(x, y, alpha.store_keys::<P>(found));
}

#[inline(always)]
fn min<K: Texel<Channel = u32>>(a: K, b: K) -> K {
    K::from_fn(|c| a.channel(c).min(b.channel(c)))
}

#[inline(always)]
fn max<K: Texel<Channel = u32>>(a: K, b: K) -> K {
    K::from_fn(|c| a.channel(c).max(b.channel(c)))
}

/// Sorts each channel. Calls that have the same first two values share the work on them.
#[inline(always)]
fn sorted<K: Texel<Channel = u32>>(a: K, b: K, c: K) -> [K; 3] {
    let (low, high) = (min(a, b), max(a, b));
    [min(low, c), max(low, min(high, c)), max(high, c)]
}

/// Of three sorted rows, the median is that of the largest low, the median middle and the smallest high.
#[inline(always)]
fn median_of_rows<K: Texel<Channel = u32>>(a: [K; 3], b: [K; 3], c: [K; 3]) -> K {
    sorted(max(max(a[0], b[0]), c[0]), min(min(a[2], b[2]), c[2]), sorted(a[1], b[1], c[1])[1])[1]
}

/// A thread walks down two columns, two rows at a step, so that each comparison serves several pixels.
#[inline(always)]
pub fn median_3x3<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, boundary: Boundary, alpha: Alpha) {
    let [x, y, _] = grid_index();
    let (x, top) = (x.wrapping_mul(MEDIAN_PATCH[0]), y.wrapping_mul(MEDIAN_PATCH[1]));
    if x >= to.width() || top >= to.height() {
        return;
    }
    let column = |step: i32| fold(boundary, x as i32 + step, from.width());
    let columns = [column(-1), x as i32, column(1), column(2)];
    let sorted_row = |y: i32| {
        let keys = |i: usize| alpha.load_keys(folded(from, columns[i], y));
        let (left, a, b, right) = (keys(0), keys(1), keys(2), keys(3));
        [sorted(a, b, left), sorted(a, b, right)]
    };
    let write = |y: usize, a: [[P::Keys; 3]; 2], b: [[P::Keys; 3]; 2], c: [[P::Keys; 3]; 2]| {
        let pixel = |i: usize| alpha.store_keys::<P>(median_of_rows(a[i], b[i], c[i]));
        let pixels = [pixel(0), pixel(1)];
        if y >= to.height() {
        } else if x | 1 < to.width() {
            to.write_run(x, y, pixels);
        } else {
            to.write(x, y, pixels[0]);
        }
    };
    // The first step only loads: it is that of the two rows above the patch.
    let (mut y, bottom) = (top as i32 - 2, to.height().min(top + MEDIAN_PATCH[1]) as i32);
    let [mut above, mut upper] = [[[splat(0); 3]; 2]; 2];
    while y < bottom {
        let rows = [fold(boundary, y + 1, from.height()), fold(boundary, y + 2, from.height())];
        let (lower, below) = (sorted_row(rows[0]), sorted_row(rows[1]));
        if y >= top as i32 {
            write(y as usize, upper, lower, above);
            write(y as usize + 1, upper, lower, below);
        }
        (above, upper, y) = (lower, below, y + 2);
    }
}
