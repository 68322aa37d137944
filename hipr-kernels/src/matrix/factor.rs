//! The fragments that are multiplied.

use core::fmt::{self, Debug, Formatter};
use core::marker::PhantomData;

use super::access::Load;
use super::{Element, Kind, Layout, Source, Tile, check_size, require_whole_wave_at};
use crate::platform::{lane, matrix as unit};

/// The left factor of a product: a fragment of `M` by `K` tiles.
///
/// A factor that is stored transposed is loaded as the other factor, and then [`transposed`](Self::transposed), which
/// is free.
///
/// ```
/// use hipr_kernels::matrix::{Accumulator, Left};
/// use hipr_kernels::{Slice2d, bf16};
///
/// /// The dot product of each of 16 rows of 64 elements with each of the others.
/// fn gram(rows: Slice2d<bf16>) -> Accumulator<f32> {
///     let rows = Left::<bf16, 1, 4>::load(rows, (0, 0));
///     let mut sums = Accumulator::zero();
///     sums.add_product(&rows, &rows.transposed());
///     sums
/// }
/// ```
#[derive(Clone, Copy)]
#[doc(alias = "matrix_a")]
pub struct Left<T: Element, const M: usize = 1, const K: usize = 1> {
    pub(super) tiles: [[Tile; K]; M],
    element: PhantomData<*const T>,
}

/// The right factor of a product: a fragment of `K` by `N` tiles.
///
/// ```
/// use hipr_kernels::f16;
/// use hipr_kernels::matrix::Right;
///
/// /// The factor that replaces each element of a row with the sum of those up to it.
/// fn prefix_sums() -> Right<f16> {
///     Right::from_fn(|(x, y)| if y <= x { f16::ONE } else { f16::ZERO })
/// }
/// ```
#[derive(Clone, Copy)]
#[doc(alias = "matrix_b")]
pub struct Right<T: Element, const K: usize = 1, const N: usize = 1>(pub(super) Left<T, N, K>);

impl<T: Element, const M: usize, const K: usize> Left<T, M, K> {
    /// Loads the rectangle of `view` whose top left corner is `origin`.
    ///
    /// # Panics
    ///
    /// Unless the rectangle is inside the view.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "load_matrix_sync")]
    pub fn load(view: impl Source<T::Stored>, origin: (usize, usize)) -> Self {
        require_whole_wave_at(origin);
        Self::read(view, origin, false, false)
    }

    /// Like [`load`](Self::load), with zeros for the elements that are outside the view.
    #[inline(always)]
    #[track_caller]
    pub fn load_padded(view: impl Source<T::Stored>, origin: (usize, usize)) -> Self {
        require_whole_wave_at(origin);
        Self::read(view, origin, false, true)
    }

    /// Makes each element from its position in the fragment. Two lanes may be asked for the same element.
    #[inline(always)]
    pub fn from_fn(mut element: impl FnMut((usize, usize)) -> T::Stored) -> Self {
        let layout = unit::layout_of_factor(T::KIND);
        let mut tiles = [[Tile::ZERO; K]; M];
        each!(row < M => each!(column < K => each!(index < 16 => if index < layout.len() {
            tiles[row][column].set(index, element(layout.position((column, row), index)));
        })));
        Self::rounded(tiles)
    }

    /// Returns the transpose, as a right factor. No data moves.
    #[inline(always)]
    pub fn transposed(&self) -> Right<T, K, M> {
        Right(*self)
    }

    /// Loads the fragment or its transpose. The whole wave must be known to be here.
    #[inline(always)]
    #[track_caller]
    pub(super) fn read(
        view: impl Source<T::Stored>,
        origin: (usize, usize),
        is_transposed: bool,
        is_padded: bool,
    ) -> Self {
        let layout = unit::layout_of_factor(T::KIND);
        Self::rounded(Load { layout, origin, is_transposed, is_padded }.read(view))
    }

    /// Takes tiles of values as they are in memory.
    #[inline(always)]
    fn rounded(mut tiles: [[Tile; K]; M]) -> Self {
        if T::KIND == Kind::Tf32 {
            each!(row < M => each!(column < K => each!(index < 8 => {
                let tile = &mut tiles[row][column];
                tile.set(index, T::from_sum(tile.get(index)));
            })));
        }
        Self::new(tiles)
    }

    #[inline(always)]
    fn new(tiles: [[Tile; K]; M]) -> Self {
        const { check_size(M, K) };
        Self { tiles, element: PhantomData }
    }

    /// Rounds the tiles of an accumulator, and gives them a factor's layout. The whole wave must be known to be here.
    #[inline(always)]
    pub(super) fn from_sums(sums: &[[Tile; K]; M]) -> Self {
        let mut tiles = [[Tile::ZERO; K]; M];
        each!(row < M => each!(column < K => tiles[row][column] = Self::convert(&sums[row][column])));
        Self::new(tiles)
    }

    #[inline(always)]
    fn convert(sums: &Tile) -> Tile {
        let from = unit::layout_of_sums(size_of::<T::Sum>());
        let mut own = Tile::ZERO;
        for pair in 0..4 {
            let [first, second] = [2 * pair, 2 * pair + 1];
            if let Some(both) = unit::narrow_pair(T::KIND, sums.get(first), sums.get(second)) {
                own.set(pair, both);
            } else {
                own.set(first, T::from_sum(sums.get(first)));
                own.set(second, T::from_sum(sums.get(second)));
            }
        }
        let mut tile = Tile::ZERO;
        match unit::layout_of_factor(T::KIND) {
            // The lower half of the wave has the even columns, and the upper half has the odd ones.
            Layout::Whole => {
                let other = own.of_lane(lane() ^ 16, 8 * size_of::<T::Stored>());
                for index in 0..8 {
                    let [own, other]: [T::Stored; 2] = [own.get(index), other.get(index)];
                    tile.set(index, if lane() < 16 { [own, other] } else { [other, own] });
                }
            }
            // A lane's four columns are a pair from each of two neighbouring lanes.
            Layout::Quartets => {
                let (x, y) = Layout::Quartets.corner();
                for pair in 0..2 {
                    let other = own.of_lane(from.holder(y, (x % 8 / 2) | pair), 8);
                    let both_rows: [u16; 2] = if x < 8 { other.get(0) } else { other.get(1) };
                    tile.set(pair, both_rows[0]);
                    tile.set(pair + 2, both_rows[1]);
                }
            }
            _ => tile = own,
        }
        tile
    }
}

impl<T: Element, const K: usize, const N: usize> Right<T, K, N> {
    /// Loads the rectangle of `view` whose top left corner is `origin`.
    ///
    /// # Panics
    ///
    /// Unless the rectangle is inside the view.
    #[inline(always)]
    #[track_caller]
    pub fn load(view: impl Source<T::Stored>, origin: (usize, usize)) -> Self {
        require_whole_wave_at(origin);
        Self(Left::read(view, origin, true, false))
    }

    /// Like [`load`](Self::load), with zeros for the elements that are outside the view.
    #[inline(always)]
    #[track_caller]
    pub fn load_padded(view: impl Source<T::Stored>, origin: (usize, usize)) -> Self {
        require_whole_wave_at(origin);
        Self(Left::read(view, origin, true, true))
    }

    /// Makes each element from its position in the fragment. Two lanes may be asked for the same element.
    #[inline(always)]
    pub fn from_fn(mut element: impl FnMut((usize, usize)) -> T::Stored) -> Self {
        Self(Left::from_fn(|(x, y)| element((y, x))))
    }

    /// Returns the transpose, as a left factor. No data moves.
    #[inline(always)]
    pub fn transposed(&self) -> Left<T, N, K> {
        self.0
    }
}

impl<T: Element, const M: usize, const K: usize> Debug for Left<T, M, K> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Left").finish_non_exhaustive()
    }
}

impl<T: Element, const K: usize, const N: usize> Debug for Right<T, K, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Right").finish_non_exhaustive()
    }
}
