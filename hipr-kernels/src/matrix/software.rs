//! A product by shuffles and plain arithmetic, for a GPU whose matrix unit lacks the type, or that has none.
//!
//! The factors are laid out as the sums are, so each row of a factor is in a few lanes. Each step of the product fetches
//! one *piece* of every row that a lane needs: the depths that fill a register, or a pair of them for `f64`.

use core::hint::select_unpredictable;

use super::{Element, Layout, Sum, Tile};
use crate::platform::matrix as unit;

/// Adds the product of the tiles at depth `k` to `sums`. The whole wave must be known to be here.
#[inline(always)]
pub fn multiply<T: Element, const M: usize, const N: usize, const K: usize>(
    sums: &mut [[Tile; N]; M],
    left: &[[Tile; K]; M],
    right: &[[Tile; K]; N],
    k: usize,
) {
    let layout = unit::layout_of_sums(size_of::<T::Sum>());
    let pieces = layout.columns() / depths::<T>();
    // Unrolled, the steps' shuffles would all be scheduled first, and their results would not fit in the registers.
    for step in 0..unit::hidden((super::TILE / depths::<T>()) as u32) as usize {
        let (part, piece) = (step >> pieces.trailing_zeros(), step & pieces.wrapping_sub(1));
        let fetch = |piece: Tile, y| piece.of_lane(layout.holder(y, part), depths::<T>() * size_of::<T::Stored>());
        let mut own_rows = [[Tile::ZERO; 2]; M];
        each!(row < M => each!(half < 2 => if half < layout.rows() {
            own_rows[row][half] = fetch(select::<T>(layout, &left[row][k], half, piece), layout.corner().1);
        }));
        each!(column < N => for index in 0..layout.columns() {
            let first = layout.element(0, index);
            let half_of_right = if layout.rows() == 2 { layout.offset(first).0 / 8 } else { 0 };
            let mut piece = select::<T>(layout, &right[column][k], half_of_right, piece);
            if column > 0 {
                // Each column's shuffles wait for the sums of the column before, as all of them would fill too many registers.
                each!(word < 2 => piece.0[word] = unit::anchored(piece.0[word], sums[M - 1][column - 1].0[0]));
            }
            let other = fetch(piece, layout.position((0, 0), first).0);
            each!(row < M => for half in 0..layout.rows() {
                let (tile, element) = (&mut sums[row][column], layout.element(half, index));
                let mut sum: T::Sum = tile.get(element);
                for depth in 0..depths::<T>() {
                    sum = sum.plus_product(T::to_sum(own_rows[row][half % 2].get(depth)), T::to_sum(other.get(depth)));
                }
                tile.set(element, sum);
            });
        });
    }
}

/// The number of elements in a piece.
#[inline(always)]
fn depths<T: Element>() -> usize {
    const { 4usize.div_ceil(size_of::<T::Stored>()) }
}

/// Returns one of the pieces that the calling lane has in the first or second of its rows of `tile`.
#[inline(always)]
fn select<T: Element>(layout: Layout, tile: &Tile, half: usize, piece: usize) -> Tile {
    let mut chosen = Tile::ZERO;
    for candidate in 0..layout.columns() / depths::<T>() {
        let mut own = Tile::ZERO;
        for depth in 0..depths::<T>() {
            own.set::<T::Stored>(depth, tile.get(layout.element(half, candidate.wrapping_mul(depths::<T>()) | depth)));
        }
        each!(word < 2 => chosen.0[word] = select_unpredictable(piece == candidate, own.0[word], chosen.0[word]));
    }
    chosen
}
