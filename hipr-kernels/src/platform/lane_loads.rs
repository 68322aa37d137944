//! The loads of matrix fragments on a device whose lanes each load their own elements. Only NVIDIA's waves load together.

use crate::matrix::Tile;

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
