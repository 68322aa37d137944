//! A product by shuffles and plain arithmetic, for a GPU whose matrix unit lacks the type, or that has none.
//!
//! The factors are laid out as the sums are. So each row of a factor is in a few lanes, and a sum is a dot product of two
//! such rows, part by part.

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
    for part in 0..layout.parts() {
        let mut own_rows = [[Tile::ZERO; 2]; M];
        each!(row < M => for half in 0..layout.rows() {
            own_rows[row][half % 2] = fetch::<T>(layout, &left[row][k], half, layout.holder(layout.corner().1, part));
        });
        each!(column < N => for index in 0..layout.columns() {
            let (x, offset) = (layout.position((0, 0), layout.element(0, index)).0, layout.offset(layout.element(0, index)));
            let half_of_right = if layout.rows() == 2 { offset.0 / 8 } else { 0 };
            let other = fetch::<T>(layout, &right[column][k], half_of_right, layout.holder(x, part));
            each!(row < M => for half in 0..layout.rows() {
                let (tile, element) = (&mut sums[row][column], layout.element(half, index));
                let mut sum: T::Sum = tile.get(element);
                for depth in 0..layout.columns() {
                    sum = sum.plus_product(T::to_sum(own_rows[row][half % 2].get(depth)), T::to_sum(other.get(depth)));
                }
                tile.set(element, sum);
            });
        });
    }
}

/// Returns the elements that lane `source` has in the first or second of its rows of `tile`, side by side.
#[inline(always)]
fn fetch<T: Element>(layout: Layout, tile: &Tile, half: usize, source: u32) -> Tile {
    let mut row = Tile::ZERO;
    for column in 0..layout.columns() {
        row.set::<T::Stored>(column, tile.get(layout.element(half, column)));
    }
    row.of_lane(source, layout.columns().wrapping_mul(size_of::<T::Stored>()))
}
