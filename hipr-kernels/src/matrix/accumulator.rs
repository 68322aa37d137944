//! The fragment that holds a product's sums.

use core::fmt::{self, Debug, Formatter};
use core::marker::PhantomData;

use bytemuck::Pod;

use super::access::{self, Load};
use super::layout::{plus, start_of_tile};
use super::{
    Destination, Element, Layout, Left, Right, Rows, Source, Sum, Tile, check_size, require_whole_wave,
    require_whole_wave_at, software,
};
use crate::platform::{self, matrix as unit};

/// The sums of a product: a fragment of `M` by `N` tiles of `f32`, `i32` or `f64`.
///
/// Each tile takes 8 registers of a lane, or 4 in a wave of 64, and twice as many for `f64`.
///
/// ```
/// use hipr_kernels::matrix::{Accumulator, Left};
/// use hipr_kernels::f16;
///
/// /// The softmax of each row of 64 scores, as the left factor of the next product.
/// fn softmax(scores: Accumulator<f32, 1, 4>) -> Left<f16, 1, 4> {
///     let highest = scores.reduce_rows(f32::max);
///     let weights = scores.map_with_rows(&highest, |_, score, highest| (score - highest).exp());
///     let totals = weights.reduce_rows(|a, b| a + b);
///     weights.map_with_rows(&totals, |_, weight, total| weight / total).to_left()
/// }
/// ```
#[derive(Clone, Copy)]
#[doc(alias = "fragment", alias = "wmma", alias = "mfma", alias = "tensor core")]
pub struct Accumulator<S: Sum, const M: usize = 1, const N: usize = 1> {
    pub(super) tiles: [[Tile; N]; M],
    sum: PhantomData<*const S>,
}

impl<S: Sum, const M: usize, const N: usize> Accumulator<S, M, N> {
    /// Makes a fragment of zeros.
    #[inline(always)]
    pub fn zero() -> Self {
        Self::new([[Tile::ZERO; N]; M])
    }

    /// Makes each element from its position in the fragment.
    #[inline(always)]
    #[doc(alias = "fill_fragment")]
    pub fn from_fn(mut element: impl FnMut((usize, usize)) -> S) -> Self {
        Self::from_indices(|(column, row), index| element(Self::layout().position((column, row), index)))
    }

    /// Loads the rectangle of `view` whose top left corner is `origin`.
    ///
    /// # Panics
    ///
    /// Unless the rectangle is inside the view.
    #[inline(always)]
    #[track_caller]
    pub fn load(view: impl Source<S>, origin: (usize, usize)) -> Self {
        require_whole_wave_at(origin);
        Self::new(Load { layout: Self::layout(), origin, is_transposed: false, is_padded: false }.read(view))
    }

    /// Like [`load`](Self::load), with zeros for the elements that are outside the view.
    #[inline(always)]
    #[track_caller]
    pub fn load_padded(view: impl Source<S>, origin: (usize, usize)) -> Self {
        require_whole_wave_at(origin);
        Self::new(Load { layout: Self::layout(), origin, is_transposed: false, is_padded: true }.read(view))
    }

    /// Adds the matrix product `left * right`.
    ///
    /// Integers are exact, and wrap. Devices add floats in different orders, and round the partial sums differently.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "mma", alias = "mma_sync")]
    pub fn add_product<T: Element<Sum = S>, const K: usize>(&mut self, left: &Left<T, M, K>, right: &Right<T, K, N>) {
        require_whole_wave();
        self.multiply(left, right);
    }

    /// Returns the result of `f` for each element, which it takes with its position in the fragment.
    ///
    /// The result may be of the other 32-bit type. Sums of `f64` stay `f64`.
    #[inline(always)]
    pub fn map<U: Sum>(&self, mut f: impl FnMut((usize, usize), S) -> U) -> Accumulator<U, M, N> {
        self.map_indices(|position, _, _, sum| f(position, sum))
    }

    /// Like [`map`](Self::map), with the element of `other` at the same position too.
    #[inline(always)]
    pub fn map_with<O: Sum, U: Sum>(
        &self,
        other: &Accumulator<O, M, N>,
        mut f: impl FnMut((usize, usize), S, O) -> U,
    ) -> Accumulator<U, M, N> {
        const { check_same_layout::<S, O>() };
        self.map_indices(|position, (column, row), index, sum| f(position, sum, other.tiles[row][column].get(index)))
    }

    /// Like [`map`](Self::map), with the value that `rows` has for the element's row too.
    #[inline(always)]
    pub fn map_with_rows<R: Copy, U: Sum>(
        &self,
        rows: &Rows<R, M>,
        mut f: impl FnMut((usize, usize), S, R) -> U,
    ) -> Accumulator<U, M, N> {
        self.map_indices(|position, (_, row), index, sum| f(position, sum, rows.get(row, Self::layout().row_of(index))))
    }

    /// Combines the elements of each row. `combine` must be associative and commutative, since the order differs among
    /// devices.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_rows(&self, combine: impl Fn(S, S) -> S) -> Rows<S, M> {
        require_whole_wave();
        let layout = Self::layout();
        let mut totals = [[S::zeroed(); 2]; M];
        each!(row < M => each!(half < 2 => if half < layout.rows() {
            // Each of a lane's columns starts a total of its own, so that the steps do not wait for each other.
            let mut parts = [S::zeroed(); 8];
            each!(column < N => each!(part < 8 => if part < layout.columns() {
                let sum = self.tiles[row][column].get(layout.element(half, part));
                parts[part] = if column == 0 { sum } else { combine(parts[part], sum) };
            }));
            let four = |first: usize| combine(combine(parts[first], parts[first + 1]), combine(parts[first + 2], parts[first + 3]));
            let mut total = if layout.columns() == 8 { combine(four(0), four(4)) } else { four(0) };
            each!(step < 2 => if 1 << step < layout.parts() {
                let mut own = Tile::ZERO;
                own.set(0, total);
                total = combine(total, own.of_lane(platform::lane() ^ layout.holder(0, 1 << step), size_of::<S>()).get(0));
            });
            totals[row][half] = total;
        }));
        Rows::new(totals)
    }

    /// Converts the sums to the left factor of another product, in registers. Floats are rounded to nearest, and integers
    /// saturate.
    #[inline(always)]
    #[track_caller]
    pub fn to_left<T: Element<Sum = S>>(&self) -> Left<T, M, N> {
        require_whole_wave();
        Left::from_sums(&self.tiles)
    }

    /// Stores the sums in the rectangle of `view` whose top left corner is `origin`.
    ///
    /// # Panics
    ///
    /// Unless the rectangle is inside the view.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "store_matrix_sync")]
    pub fn store(&self, view: impl Destination<S>, origin: (usize, usize)) {
        let is_inside = view.contains(origin, start_of_tile(N, M));
        assert!(is_inside || platform::is_abandoned(), "the fragment is not inside the view");
        self.store_clipped(view, origin, |_, sum| sum);
    }

    /// Stores the result of `convert` for each element that falls inside `view`, when the top left corner is at `origin`.
    ///
    /// `convert` is called for those elements alone, with their positions in the view.
    #[inline(always)]
    #[track_caller]
    pub fn store_clipped<U: Pod>(
        &self,
        view: impl Destination<U>,
        origin: (usize, usize),
        convert: impl FnMut((usize, usize), S) -> U,
    ) {
        require_whole_wave_at(origin);
        access::write(&self.tiles, Self::layout(), (view, origin), convert);
    }

    #[inline(always)]
    pub(super) fn new(tiles: [[Tile; N]; M]) -> Self {
        const { check_size(M, N) };
        Self { tiles, sum: PhantomData }
    }

    /// Adds a product. The whole wave must be known to be here.
    #[inline(always)]
    pub(super) fn multiply<T: Element<Sum = S>, const K: usize>(
        &mut self,
        left: &Left<T, M, K>,
        right: &Right<T, K, N>,
    ) {
        let (left, right) = (&left.tiles, &right.0.tiles);
        let Some(depth) = unit::depth(T::KIND) else {
            return each!(k < K => software::multiply::<T, M, N, K>(&mut self.tiles, left, right, k));
        };
        // The depth is outermost, so that no instruction needs the result of the one before it.
        each!(k < K => if k & depth.wrapping_sub(1) == 0 {
            each!(row < M => each!(column < N => {
                unit::multiply(T::KIND, &mut self.tiles[row][column], &left[row][k..], &right[column][k..]);
            }));
        });
    }

    #[inline(always)]
    fn layout() -> Layout {
        unit::layout_of_sums(size_of::<S>())
    }

    /// Makes each element from the column and row of its tile, and its index in the lane.
    #[inline(always)]
    fn from_indices(mut element: impl FnMut((usize, usize), usize) -> S) -> Self {
        let mut tiles = [[Tile::ZERO; N]; M];
        each!(row < M => each!(column < N => each!(index < 8 => if index < Self::layout().len() {
            tiles[row][column].set(index, element((column, row), index));
        })));
        Self::new(tiles)
    }

    /// Makes each element from its position, the column and row of its tile, its index in the lane, and its old value.
    #[inline(always)]
    fn map_indices<U: Sum>(
        &self,
        mut f: impl FnMut((usize, usize), (usize, usize), usize, S) -> U,
    ) -> Accumulator<U, M, N> {
        const { check_same_layout::<S, U>() };
        let corner = Self::layout().anchored_corner(self.tiles[0][0].get(0));
        Accumulator::from_indices(|(column, row), index| {
            let position = plus(corner, plus(start_of_tile(column, row), Self::layout().offset(index)));
            f(position, (column, row), index, self.tiles[row][column].get(index))
        })
    }
}

/// Fails the build unless a lane holds the same elements of both types of sum, on every device.
const fn check_same_layout<A, B>() {
    assert!(
        size_of::<A>() == size_of::<B>(),
        "sums of `f64` are laid out unlike the others: convert them as you store them"
    );
}

impl<S: Sum, const M: usize, const N: usize> Default for Accumulator<S, M, N> {
    inline!(default() -> Self = Self::zero(););
}

impl<S: Sum, const M: usize, const N: usize> Debug for Accumulator<S, M, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accumulator").finish_non_exhaustive()
    }
}
