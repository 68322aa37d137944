//! Which lane of a wave holds which elements of a tile.
//!
//! A left factor and an accumulator are laid out as they are written. A right factor is laid out as its transpose, so
//! that both factors have their depth along a row, and share one layout.

use crate::platform::matrix::anchored;
use crate::platform::{lane, wave_size};

/// One way to share out a tile's 256 elements. Each device has one for each size of sum, and one for each kind of factor.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each platform has only some")]
pub enum Layout {
    /// Each 16 lanes hold a run of adjacent columns, with one row in each lane.
    Runs,
    /// Each 16 lanes hold every second or fourth column, with one row in each lane.
    Interleaved,
    /// Each lane holds a whole row, so that every element is held twice.
    Whole,
    /// Four lanes share two rows that are 8 apart. Each holds two pairs of columns that are 8 apart.
    Pairs,
    /// Four lanes share two rows that are 8 apart. Each holds four adjacent columns.
    Quartets,
    /// `Quartets` with the middle two of each four lanes swapped. One exchange between neighbouring lanes turns it into
    /// `Pairs`, and back. It serves only for loading and storing.
    Crossed,
    /// Each 16 lanes hold `height` adjacent rows, cut into squares. Each of `side` neighbouring lanes holds one row of a
    /// square. With every square transposed, this is the transpose of `Runs` or `Whole`. It serves only for loading.
    Squares { side: usize, height: usize },
}

impl Layout {
    /// How many rows a lane has elements of.
    #[inline(always)]
    pub fn rows(self) -> usize {
        if matches!(self, Self::Pairs | Self::Quartets | Self::Crossed) { 2 } else { 1 }
    }

    /// How many elements a lane has in each of its rows.
    #[inline(always)]
    pub fn columns(self) -> usize {
        match self {
            Self::Runs | Self::Interleaved if wave_size() == 32 => 8,
            Self::Whole => 16,
            Self::Squares { height, .. } => height,
            _ => 4,
        }
    }

    /// How many elements a lane holds.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.rows().wrapping_mul(self.columns())
    }

    /// How many lanes it takes to hold a row.
    #[inline(always)]
    pub fn parts(self) -> usize {
        16 >> self.columns().trailing_zeros()
    }

    /// How many of a lane's elements at a time are neighbours in a row.
    #[inline(always)]
    pub fn run(self) -> usize {
        match self {
            Self::Interleaved => 1,
            Self::Pairs => 2,
            Self::Squares { side, .. } => side,
            _ => self.columns(),
        }
    }

    /// The position of the calling lane's first element.
    #[inline(always)]
    pub fn corner(self) -> (usize, usize) {
        self.corner_of(lane() as usize)
    }

    /// The same as [`corner`](Self::corner), but worked out again whenever `anchor` is.
    ///
    /// The positions or addresses of all a lane's elements follow from it. Hoisted out of a loop, they would take more registers than
    /// the elements do.
    #[inline(always)]
    pub fn anchored_corner(self, anchor: u32) -> (usize, usize) {
        self.corner_of((anchored(lane(), anchor) & wave_size().wrapping_sub(1)) as usize)
    }

    #[inline(always)]
    fn corner_of(self, lane: usize) -> (usize, usize) {
        match self {
            Self::Runs => ((lane / 16).wrapping_mul(self.columns()), lane % 16),
            Self::Interleaved => (lane / 16, lane % 16),
            Self::Whole => (0, lane % 16),
            Self::Pairs => (lane % 4 * 2, lane / 4),
            Self::Quartets => (lane % 4 * 4, lane / 4),
            Self::Crossed => (lane % 2 * 8 + lane / 2 % 2 * 4, lane / 4),
            Self::Squares { side, height } => {
                let in_square = lane & side.wrapping_sub(1);
                ((lane % 16) ^ in_square, ((lane / 16).wrapping_mul(height) % 16) | in_square)
            }
        }
    }

    /// The position of a lane's element, from that lane's first.
    #[inline(always)]
    pub fn offset(self, element: usize) -> (usize, usize) {
        match self {
            Self::Runs | Self::Whole => (element, 0),
            Self::Interleaved => (element.wrapping_mul(self.parts()), 0),
            Self::Pairs => (element / 4 * 8 + element % 2, element / 2 % 2 * 8),
            Self::Quartets | Self::Crossed => (element % 4, element / 4 * 8),
            Self::Squares { side, .. } => (element & side.wrapping_sub(1), element & side.wrapping_neg()),
        }
    }

    /// The position of an element of the calling lane, in a fragment whose tile it is at `column` and `row` of tiles.
    #[inline(always)]
    pub fn position(self, (column, row): (usize, usize), element: usize) -> (usize, usize) {
        plus(self.corner(), plus(start_of_tile(column, row), self.offset(element)))
    }

    /// Which of a lane's rows an element is in.
    #[inline(always)]
    pub fn row_of(self, element: usize) -> usize {
        self.offset(element).1 / 8
    }

    /// The element that is in one of a lane's rows and one of its columns.
    #[inline(always)]
    pub fn element(self, row: usize, column: usize) -> usize {
        match self {
            Self::Pairs => (column / 2 * 4) | (row % 2 * 2) | (column % 2),
            _ => (row % 2 * 4) | column,
        }
    }

    /// The lane that holds one of the [`parts`](Self::parts) of row `y`.
    #[inline(always)]
    pub fn holder(self, y: usize, part: usize) -> u32 {
        (if self.rows() == 2 { (y % 8 * 4) | part } else { y | (part % 4 * 16) }) as u32
    }
}

/// The sum of two positions. It wraps, which only a position that is outside every view can do.
#[inline(always)]
pub fn plus((x, y): (usize, usize), (dx, dy): (usize, usize)) -> (usize, usize) {
    (x.wrapping_add(dx), y.wrapping_add(dy))
}

/// The position of the first element of the tile at `column` and `row` of tiles.
#[inline(always)]
pub fn start_of_tile(column: usize, row: usize) -> (usize, usize) {
    (column.wrapping_mul(super::TILE), row.wrapping_mul(super::TILE))
}
