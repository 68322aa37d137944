//! The image kernels, and the pixel types that each is built for. Their bodies are in the child modules.
//!
//! A kernel whose name ends in `_straight` is for [`Alpha::Straight`]. It is separate from the plain kernel, so that
//! the plain kernel's inner loop need not test the kind of alpha.

hipr::module_file!();

pub mod alpha;
pub mod colour;
pub mod edges;
pub mod pixel;
pub mod resample;
pub mod separable;
pub mod window;

use hipr::prelude::*;

use self::alpha::Alpha;
use self::colour::Conversion;
use self::pixel::{Level, Pixel};
use self::resample::{Axis, Step};
use self::separable::{COLUMNS, Combine, MAX_SHORT, RUN, TILE};
use self::window::Backdrop;

/// Applies a separable filter of any size. See [`separable::long`].
#[kernel(block = COLUMNS, uninit_shared, instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn separable_long<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    across: &[f32],
    down: &[f32],
    combine: Combine,
    boundary: Boundary,
    alpha: Alpha,
    tile: Shared<P::Sum, TILE>,
) {
    separable::long(from, to, [across, down], combine, boundary, alpha, tile);
}

/// Applies a separable filter of `TAPS` by `TAPS`, fully unrolled. See [`separable::short`].
#[kernel(block = COLUMNS, uninit_shared, instances(<[u8; 4], 3>, <[u8; 4], 5>, <[u8; 4], 9>, <[u8; 4], 17>))]
pub fn separable_short<P: Pixel, const TAPS: usize>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    weights: [[f32; TAPS]; 2],
    boundary: Boundary,
    tile: Shared<P::Sum, TILE>,
    rows: Shared<i32, { MAX_SHORT + RUN - 1 }>,
) {
    separable::short(from, to, weights, boundary, tile, rows);
}

#[kernel(block = (32, 4), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn correlate<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    weights: &[f32],
    size: [i32; 3],
    boundary: Boundary,
) {
    window::correlate(from, to, weights, size, boundary);
}

#[kernel(block = (32, 4), instances(<[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn correlate_straight<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    weights: &[f32],
    size: [i32; 3],
    boundary: Boundary,
    backdrop: Backdrop,
) {
    window::correlate_straight(from, to, weights, size, boundary, backdrop);
}

#[kernel(block = (32, 4), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn median_3x3<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, boundary: Boundary) {
    window::median_3x3(from, to, boundary, Alpha::Independent);
}

#[kernel(block = (32, 4), instances(<[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn median_3x3_straight<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, boundary: Boundary) {
    window::median_3x3(from, to, boundary, Alpha::Straight);
}

#[kernel(block = (32, 4), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn median<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, size: i32, boundary: Boundary, alpha: Alpha) {
    window::median(from, to, size, boundary, alpha);
}

#[kernel(block = (32, 4), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn warp<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, u: Step, v: Step, boundary: Boundary) {
    resample::warp(from, to, [u, v], boundary, Alpha::Independent);
}

#[kernel(block = (32, 4), instances(<[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn warp_straight<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, u: Step, v: Step, boundary: Boundary) {
    resample::warp(from, to, [u, v], boundary, Alpha::Straight);
}

/// Resamples with a separate filter for each column and row of `to`. `starts`, `weights` and `taps` each hold the
/// horizontal [`Axis`] and then the vertical one.
#[kernel(block = resample::COLUMNS, uninit_shared, instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn resample_by_tables<P: Pixel>(
    from: Surface2d<P>,
    to: SurfaceMut2d<P>,
    starts: &[i32],
    weights: &[f32],
    taps: [i32; 2],
    alpha: Alpha,
    line: Shared<P::Sum, { resample::COLUMNS }>,
) {
    let starts = starts.split_at(to.width());
    let weights = weights.split_at(to.width() * taps[0] as usize);
    let across = Axis { starts: starts.0, weights: weights.0, taps: taps[0] };
    let down = Axis { starts: starts.1, weights: weights.1, taps: taps[1] };
    resample::by_tables(from, to, across, down, alpha, line);
}

/// Converts between pixel types. It is built to and from `[f32; 4]` for every type, and directly between the commonest
/// two, `[u8; 4]` and `u8`.
#[kernel(block = (32, 8), instances(
    <u8, [f32; 4]>, <u16, [f32; 4]>, <f32, [f32; 4]>, <[u8; 4], [f32; 4]>, <[u16; 4], [f32; 4]>,
    <[f32; 4], u8>, <[f32; 4], u16>, <[f32; 4], f32>, <[f32; 4], [u8; 4]>, <[f32; 4], [u16; 4]>,
    <[u8; 4], u8>, <u8, [u8; 4]>,
))]
pub fn convert<P: Pixel, Q: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<Q>) {
    if let Some((x, y)) = pixel::own_pixel(to) {
        to.write(x, y, colour::from_rgba(colour::to_rgba(from.read(x, y))));
    }
}

#[kernel(block = (32, 8), instances(<[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn convert_colour<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, conversion: Conversion) {
    if let Some((x, y)) = pixel::own_pixel(to) {
        to.write(
            x,
            y,
            colour::from_rgba(conversion.apply(colour::to_rgba(from.read(x, y)), <P::Channel as Level>::MIDDLE)),
        );
    }
}

/// The first step of histogram equalisation, for floats only: finds the range of the colours.
#[kernel(block = (32, 8), instances(<f32>, <[f32; 4]>))]
pub fn find_reach<P: Pixel>(from: Surface2d<P>, alpha: Alpha, reach: Cells<u32>) {
    colour::find_reach(from, alpha, reach);
}

/// The second step of histogram equalisation: makes the histogram of the luma.
#[kernel(block = (32, 8), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn count_levels<P: Pixel>(
    from: Surface2d<P>,
    alpha: Alpha,
    reach: &[u32],
    counts: Cells<u32>,
    local: Shared<u32, 256>,
) {
    colour::count_levels(from, alpha, reach, counts, local);
}

/// The third step of histogram equalisation: turns the histogram into a look-up table. It runs as one block.
#[kernel(block = 256)]
pub fn spread_levels(counts: &[u32], table: Cells<f32>, sums: Shared<[u32; 2], 256>) {
    colour::spread_levels(counts, table, sums);
}

/// The last step of histogram equalisation: applies the look-up table to each pixel.
#[kernel(block = (32, 8), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn replace_levels<P: Pixel>(from: Surface2d<P>, to: SurfaceMut2d<P>, reach: &[u32], table: &[f32]) {
    if let Some((x, y)) = pixel::own_pixel(to) {
        to.write(x, y, colour::replace_level(from.read(x, y), reach, table));
    }
}

/// The first step of Canny's detector: computes each pixel's gradient.
#[kernel(block = (32, 8), instances(<u8>, <u16>, <f32>, <[u8; 4]>, <[u16; 4]>, <[f32; 4]>))]
pub fn steepest_slopes<P: Pixel>(from: Surface2d<P>, alpha: Alpha, slopes: SurfaceMut2d<[f32; 2]>) {
    if let Some((x, y)) = pixel::own_pixel(slopes) {
        slopes.write(x, y, edges::steepest_slope(from, x as i32, y as i32, alpha));
    }
}

/// The second step of Canny's detector: non-maximum suppression, and the double threshold.
#[kernel(block = (32, 8))]
pub fn mark_ridges(slopes: Surface2d<[f32; 2]>, low: f32, high: f32, parents: Cells<u32>) {
    edges::mark_ridges(slopes, low, high, parents);
}

/// The third step of Canny's detector: joins touching ridge pixels into sets, for hysteresis.
#[kernel(block = (32, 8))]
pub fn join_ridges(width: usize, height: usize, parents: Cells<u32>) {
    edges::join_ridges(width, height, parents);
}

/// The last step of Canny's detector: draws the ridges that contain a strong pixel.
#[kernel(block = (32, 8))]
pub fn draw_edges(to: SurfaceMut2d<u8>, parents: Cells<u32>) {
    edges::draw(to, parents);
}
