//! Moves tiles between memory and registers, by the widest accesses that the device and the alignment allow.

use bytemuck::Pod;

use super::layout::{plus, start_of_tile};
use super::{Destination, Layout, Source, Tile, in_turn};
use crate::platform::{self, matrix as unit};

/// What to load: the tiles of a fragment, and where they are in a view.
#[derive(Clone, Copy)]
pub struct Load {
    pub layout: Layout,
    /// The position in the view of the fragment's first element.
    pub origin: (usize, usize),
    /// Whether the tiles' rows are the view's columns.
    pub is_transposed: bool,
    /// Whether elements outside the view are zeros. Otherwise they are a panic.
    pub is_padded: bool,
}

impl Load {
    /// Loads `ROWS` rows of `COLUMNS` tiles. The whole wave must be known to be here.
    #[inline(always)]
    #[track_caller]
    pub fn read<T: Pod, V: Source<T>, const ROWS: usize, const COLUMNS: usize>(
        self,
        view: V,
    ) -> [[Tile; COLUMNS]; ROWS] {
        let in_view = |(x, y): (usize, usize)| if self.is_transposed { (y, x) } else { (x, y) };
        let is_inside = view.contains(self.origin, in_view(start_of_tile(COLUMNS, ROWS)));
        assert!(is_inside | self.is_padded || platform::is_abandoned(), "the fragment is not inside the view");
        let bits = view.address_bits(self.origin.0);
        let mut tiles = [[Tile::ZERO; COLUMNS]; ROWS];

        let is_aligned = || match platform::is_constant(bits % 16) {
            true => bits.is_multiple_of(16),
            false => platform::ballot(!bits.is_multiple_of(16), u64::MAX) == 0,
        };
        let may_join = V::IS_SHARED && !self.is_padded && unit::loads_together(size_of::<T>(), self.is_transposed);
        if may_join && is_aligned() {
            let corner = plus(self.origin, in_view(unit::own_row(size_of::<T>(), self.is_transposed)));
            each!(row < ROWS => each!(column < COLUMNS => {
                let address = view.address(corner, in_view(start_of_tile(column, row)));
                // SAFETY: these 16 aligned bytes of shared memory are in the tile, which is inside the view.
                tiles[row][column] = unsafe { unit::load_together(address.cast(), size_of::<T>(), self.is_transposed) };
            }));
            return tiles;
        }

        // If the wave can transpose a tile afterwards, the lanes read along the view's rows.
        let turned = unit::layout_to_transpose(self.layout, size_of::<T>()).filter(|_| self.is_transposed);
        let (layout, is_across) = (turned.unwrap_or(self.layout), self.is_transposed && turned.is_none());
        let crossed = unit::layout_to_cross(size_of::<T>());
        let layout = crossed.unwrap_or(layout);
        let in_tile = |(x, y): (usize, usize)| if is_across { (y, x) } else { (x, y) };
        // A swizzle gives each column an address of its own.
        let anchor = view.address((0, 0), (0, 0)).addr() as u32;
        let corner = in_tile(if V::IS_LINEAR { layout.corner() } else { layout.anchored_corner(anchor) });
        let offset = |column, row, element| plus(in_view(start_of_tile(column, row)), in_tile(layout.offset(element)));
        let run = run_of::<T, V>(layout, bits).filter(|_| is_inside & !is_across);
        if let Some(run) = run {
            each!(row < ROWS => each!(column < COLUMNS => {
                for element in runs(layout, run) {
                    let address = view.address(plus(self.origin, corner), offset(column, row, element));
                    // SAFETY: the run is inside the view, and `run_of` has found that one access can move it.
                    unsafe { unit::load_run(address, run, &mut tiles[row][column], element) };
                }
            }));
        } else {
            let has = view.test_from(self.origin, corner);
            each!(row < ROWS => each!(column < COLUMNS => {
                let mut tile = Tile::ZERO;
                for element in 0..layout.len() {
                    let offset = offset(column, row, element);
                    if is_inside || has(offset) {
                        // SAFETY: the element is inside the view.
                        tile.set(element, unsafe { platform::load(view.address(plus(self.origin, corner), offset)) });
                    }
                }
                tiles[row][column] = if size_of::<T>() == 2 { unit::pack(tile.get(0)) } else { tile };
            }));
        }
        if crossed.is_some() {
            each!(row < ROWS => each!(column < COLUMNS => tiles[row][column] = unit::uncross(&tiles[row][column])));
        }
        if turned.is_some() {
            each!(row < ROWS => each!(column < COLUMNS => {
                tiles[row][column] = unit::transpose(&tiles[row][column], size_of::<T>());
            }));
        }
        tiles
    }
}

/// Stores the result of `convert` for each sum of a fragment that lies inside `view` from `origin` on. `convert` takes the
/// position in the view too. The whole wave must be known to be here.
#[inline(always)]
#[track_caller]
pub fn write<S: Pod, T: Pod, V: Destination<T>, const ROWS: usize, const COLUMNS: usize>(
    tiles: &[[Tile; COLUMNS]; ROWS],
    layout: Layout,
    (view, origin): (V, (usize, usize)),
    mut convert: impl FnMut((usize, usize), S) -> T,
) {
    let own = layout.anchored_corner(tiles[0][0].get(0));
    let corner = plus(origin, own);
    let offset = |column, row, element| plus(start_of_tile(column, row), layout.offset(element));
    let (crossed, is_inside) =
        (unit::layout_to_cross(size_of::<T>()), view.contains(origin, start_of_tile(COLUMNS, ROWS)));
    // Lanes that exchange their values must all take the same way.
    let is_inside = if crossed.is_some() { platform::ballot(!is_inside, u64::MAX) == 0 } else { is_inside };
    if !is_inside {
        let has = view.test_from(origin, own);
        return each!(row < ROWS => in_turn(tiles[row], COLUMNS, |column, tile| each!(element < 8 => {
            let offset = offset(column, row, element);
            if element < layout.len() && has(offset) {
                let value = convert(plus(corner, offset), tile.get(element));
                // SAFETY: the element is inside the view.
                unsafe { platform::store(view.address(corner, offset), value) };
            }
        })));
    }
    let stored = crossed.unwrap_or(layout);
    let run = run_of::<T, V>(stored, view.address_bits(origin.0));
    each!(row < ROWS => {
        // A whole row of tiles is converted first, so that no load in `convert` has to wait for a store.
        let mut values = [[T::zeroed(); 8]; COLUMNS];
        each!(column < COLUMNS => each!(element < 8 => if element < layout.len() {
            values[column][element] = convert(plus(corner, offset(column, row, element)), tiles[row][column].get(element));
        }));
        if crossed.is_some() {
            each!(column < COLUMNS => {
                let mut tile = Tile::ZERO;
                let bytes = bytemuck::cast_slice_mut::<T, u8>(&mut values[column]);
                bytemuck::cast_slice_mut(&mut tile.0)[..bytes.len()].copy_from_slice(bytes);
                tile = unit::cross(&unit::pack(tile.get(0)));
                bytes.copy_from_slice(&bytemuck::cast_slice(&tile.0)[..bytes.len()]);
            });
        }
        let corner = plus(origin, stored.corner());
        let address = |column, element| view.address(corner, plus(start_of_tile(column, row), stored.offset(element)));
        if let Some(run) = run {
            each!(column < COLUMNS => for element in runs(stored, run) {
                // SAFETY: the run is inside the view and inside `values`, and `run_of` has found that one access can move it.
                unsafe { unit::store_run(address(column, element), run, values[column].as_ptr().add(element)) };
            });
        } else {
            each!(column < COLUMNS => for element in 0..stored.len() {
                // SAFETY: the element is inside the view.
                unsafe { platform::store(address(column, element), values[column][element % 8]) };
            });
        }
    });
}

/// Returns how many of a lane's elements one access can move, in a tile whose rows start at addresses with these low
/// `bits`. Returns `None` if they must be moved singly.
#[inline(always)]
fn run_of<T, V: Source<T>>(layout: Layout, bits: usize) -> Option<usize> {
    let run = layout.run().min(16usize.checked_div(size_of::<T>())?);
    let is_aligned = bits & run.wrapping_mul(size_of::<T>()).wrapping_sub(1) == 0;
    let is_allowed = unit::MOVES_RUNS && (is_aligned || unit::MOVES_UNALIGNED_RUNS && V::IS_LINEAR);
    (run > 1 && size_of::<T>().is_power_of_two() && is_allowed).then_some(run)
}

/// The first element of each run of a lane, whose length is a power of two.
#[inline(always)]
fn runs(layout: Layout, run: usize) -> impl Iterator<Item = usize> {
    (0..layout.len() >> run.trailing_zeros()).map(move |index| index.wrapping_mul(run))
}
