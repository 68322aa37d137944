//! The loads of matrix fragments on a device whose lanes each load their own elements. Only NVIDIA's waves load together.

use crate::matrix::{Layout, Tile};

/// Whether a wave can load a tile from shared memory together, which it cannot.
#[inline(always)]
pub fn loads_together(_bytes: usize, _is_transposed: bool) -> bool {
    false
}

#[inline(always)]
pub fn own_row(_bytes: usize, _is_transposed: bool) -> (usize, usize) {
    unreachable!()
}

/// # Safety
///
/// [`loads_together`] must be true.
#[inline(always)]
pub unsafe fn load_together(_row: *const u8, _bytes: usize, _is_transposed: bool) -> Tile {
    unreachable!()
}

/// The layout in which elements of this many `bytes` move in wider runs, of which there is none.
#[inline(always)]
pub fn layout_to_cross(_bytes: usize) -> Option<Layout> {
    None
}

#[inline(always)]
pub fn cross(_tile: &Tile) -> Tile {
    unreachable!()
}

#[inline(always)]
pub fn uncross(_tile: &Tile) -> Tile {
    unreachable!()
}

/// Makes a tile of 16-bit elements.
#[inline(always)]
pub fn pack(elements: [u16; 16]) -> Tile {
    let mut tile = Tile::ZERO;
    tile.set(0, elements);
    tile
}
