//! Canny's edge detector.
//!
//! Hysteresis is a union-find among the ridge pixels, so it takes two launches however long an edge is, and the host
//! never waits to ask whether it has finished. Pixel `i` is node `i + 1`, and every strong pixel starts in the set of
//! node 0. A parent is never larger than its child.

use hipr::prelude::*;
use hipr::surface::Channel;

use super::alpha::{Alpha, alpha_of};
use super::pixel::{Level, Pixel, own, splat, weigh};

const STRONG: u32 = 0;
const NO_RIDGE: u32 = u32::MAX;

/// The tangent of 22.5°, to the 15 bits that OpenCV uses, so that directions on the line between two fall the same way.
const TAN_22: f32 = 13_573.0 / 32_768.0;

fn squared([dx, dy]: [f32; 2]) -> f32 {
    dx * dx + dy * dy
}

/// The Sobel slopes of whichever colour channel is steepest. Straight alpha scales the colours, and counts as a fourth.
#[inline(always)]
pub fn steepest_slope<P: Pixel>(from: Surface2d<P>, x: i32, y: i32, alpha: Alpha) -> [f32; 2] {
    let full = P::Channel::FULL.to_level();
    let (mut dx, mut dy) = (splat::<P::Sum>(0.0), splat::<P::Sum>(0.0));
    for (i, j) in [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)] {
        let pixel = from.read_with(x.wrapping_add(i), y.wrapping_add(j), Boundary::Clamp);
        let mut pixel = alpha.load(pixel);
        if alpha.weighs::<P>() {
            pixel = Texel::from_fn(|c| if c == 3 { alpha_of(pixel) } else { pixel.channel(c) / full });
        }
        (dx, dy) = (weigh(dx, (i * (2 - j * j)) as f32, pixel), weigh(dy, (j * (2 - i * i)) as f32, pixel));
    }
    let slopes =
        (0..P::CHANNELS).map(|c| if c < 3 || alpha.weighs::<P>() { [dx.channel(c), dy.channel(c)] } else { [0.0; 2] });
    slopes.fold([0.0; 2], |steepest, slope| if squared(slope) > squared(steepest) { slope } else { steepest })
}

fn node(x: usize, y: usize, width: usize) -> usize {
    y * width + x + 1
}

/// Keeps the pixels that are steeper than both their neighbours along the slope. The thresholds are squared.
#[inline(always)]
pub fn mark_ridges(slopes: Surface2d<[f32; 2]>, low: f32, high: f32, parents: Cells<u32>) {
    let Some((x, y)) = grid_stride_2d(slopes.width(), slopes.height()).next() else { return };
    let slope @ [dx, dy] = slopes.read(x, y);
    let (i, j) = match dx.abs() * TAN_22 {
        limit if dy.abs() < limit => (1, 0),
        limit if dy.abs() - 2.0 * dx.abs() > limit => (0, 1),
        _ => (if (dx < 0.0) == (dy < 0.0) { 1 } else { -1 }, 1),
    };
    let beside = |side: i32| squared(slopes.read_with(x as i32 + side * i, y as i32 + side * j, Boundary::Zero));
    let (here, node) = (squared(slope), node(x, y, slopes.width()));
    // Of two equal pixels across a straight edge, the first is the ridge.
    let is_ridge = here > low && here > beside(-1) && (here > beside(1) || here == beside(1) && i * j == 0);
    parents.set(
        node,
        if !is_ridge {
            NO_RIDGE
        } else if here > high {
            STRONG
        } else {
            node as u32
        },
    );
}

fn parent(parents: Cells<u32>, node: u32) -> u32 {
    parents.atomic(node as usize).load(Ordering::Relaxed)
}

/// Shortens the path as it goes.
fn root(parents: Cells<u32>, mut node: u32) -> u32 {
    loop {
        let above = parent(parents, node);
        let next = parent(parents, above);
        if next == above {
            return above;
        }
        parents.fetch_min(node as usize, next);
        node = next;
    }
}

fn unite(parents: Cells<u32>, mut a: u32, mut b: u32) {
    loop {
        (a, b) = (root(parents, a), root(parents, b));
        let (smaller, larger) = (a.min(b), a.max(b));
        // If another thread has just given the larger a parent, that one's set is still to be joined.
        (a, b) = (smaller, if a == b { larger } else { parents.fetch_min(larger as usize, smaller) });
        if b == larger {
            return;
        }
    }
}

/// Each ridge pixel joins those of its eight neighbours that come before it.
#[inline(always)]
pub fn join_ridges(width: usize, height: usize, parents: Cells<u32>) {
    let Some((x, y)) = grid_stride_2d(width, height).next() else { return };
    let ridge = |x, y| Some(node(x, y, width) as u32).filter(|&node| parent(parents, node) != NO_RIDGE);
    let Some(own) = ridge(x, y) else { return };
    for j in y.saturating_sub(1)..y + 1 {
        for i in x.saturating_sub(1)..if j < y { width.min(x + 2) } else { x } {
            ridge(i, j).into_iter().for_each(|other| unite(parents, own, other));
        }
    }
}

#[inline(always)]
pub fn draw(to: SurfaceMut2d<u8>, parents: Cells<u32>) {
    let Some((x, y)) = own(to) else { return };
    let node = node(x, y, to.width()) as u32;
    to.write(x, y, if parent(parents, node) != NO_RIDGE && root(parents, node) == STRONG { u8::MAX } else { 0 });
}
