//! Transposes the tiles of 8-bit and 16-bit factors in registers.
//!
//! A lane holds part of a column of a right factor, whose elements are each in another row of the view. Loading a whole register
//! from one row and trading with the neighbouring lanes takes a half or a quarter as many loads.

use hipr_target::Feature;

use super::lanes::{lane, swap_neighbours, swap_pairs};
use crate::matrix::{Layout, Tile};
use crate::platform::fragments::repeat;
use crate::platform::has;

/// The selectors with which the lower and the upper of two lanes trade bytes. The lower gets the even ones of both.
const BYTES: [u32; 2] = [0x0602_0400, 0x0307_0105];
/// Like [`BYTES`], for the halves of a register.
const HALVES: [u32; 2] = [0x0504_0100, 0x0302_0706];

/// The IR of a function that is [`pick`] from the lane that `$lanes` gives for each of four, in one instruction. LLVM would
/// make that itself, but the compiler keeps it from folding any move between lanes.
macro_rules! pick_from_ir {
    ($lanes:literal) => {
        concat!(
            r#"i32 (i32 %own, i32 %selectors) {
                %picked = call i32 asm "v_perm_b32_e64_dpp $0, $1, $1, $2 quad_perm:"#,
            $lanes,
            r#"", "=v,v,v"(i32 %own, i32 %selectors)
                    convergent nounwind willreturn memory(none)
                ret i32 %picked
            }"#
        )
    };
}

llvm! {
    /// Picks each byte of the result by a byte of `selectors`: 0 to 3 from `own`, and 4 to 7 from `other`.
    safe fn pick(own: u32, other: u32, selectors: u32) -> u32 = "i32 (i32 %own, i32 %other, i32 %selectors) {
        %picked = call i32 @llvm.amdgcn.perm(i32 %other, i32 %own, i32 %selectors)
        ret i32 %picked
    }";
    safe fn pick_from_neighbour(own: u32, selectors: u32) -> u32 = pick_from_ir!("[1,0,3,2]");
    safe fn pick_from_other_pair(own: u32, selectors: u32) -> u32 = pick_from_ir!("[2,3,0,1]");
}

/// The layout from which a wave can [`transpose`] a factor's tile into `layout`, if its elements have this many `bytes`.
#[inline(always)]
pub fn layout_to_transpose(layout: Layout, bytes: usize) -> Option<Layout> {
    (bytes <= 2).then_some(Layout::Squares { side: if bytes == 1 { 4 } else { 2 }, height: layout.columns() })
}

/// Transposes a tile. It must have a [`layout_to_transpose`], and the whole wave must be known to be here.
#[inline(always)]
pub fn transpose(tile: &Tile, bytes: usize) -> Tile {
    let mut turned = Tile::ZERO;
    repeat::<8>(|index| {
        let own = tile.0[index];
        turned.0[index] = if bytes == 1 { trade(trade(own, 1, BYTES), 2, HALVES) } else { trade(own, 1, HALVES) };
    });
    turned
}

/// Trades half of `own` with the lane whose number differs by the bit `distance`, which is 1 or 2.
#[inline(always)]
fn trade(own: u32, distance: u32, [lower, upper]: [u32; 2]) -> u32 {
    let selectors = if lane() & distance == 0 { lower } else { upper };
    // The processors with WMMA are also those on which an instruction with three sources can read another lane.
    match (has(Feature::Wmma), distance) {
        (true, 1) => pick_from_neighbour(own, selectors),
        (true, _) => pick_from_other_pair(own, selectors),
        (false, 1) => pick(own, swap_neighbours(own), selectors),
        (false, _) => pick(own, swap_pairs(own), selectors),
    }
}
