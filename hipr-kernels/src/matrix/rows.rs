//! One value for each row of a fragment.

use core::fmt::{self, Debug, Formatter};
use core::marker::PhantomData;

use super::{Layout, check_size};
use crate::platform::matrix as unit;

/// One value for each row of a fragment that is `M` tiles high. Each lane has the values of the rows that it holds.
///
/// [`Accumulator::reduce_rows`](super::Accumulator::reduce_rows) makes one, and
/// [`Accumulator::map_with_rows`](super::Accumulator::map_with_rows) spreads it over a fragment again.
///
/// ```
/// use hipr_kernels::Cells;
/// use hipr_kernels::matrix::Accumulator;
///
/// /// Writes the Euclidean length of each of 32 rows.
/// fn lengths(rows: Accumulator<f32, 2, 4>, out: Cells<f32>) {
///     let squares = rows.map(|_, value| value * value).reduce_rows(|a, b| a + b);
///     squares.for_each(|y, square| out.set(y, square.sqrt()));
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Rows<T, const M: usize = 1> {
    values: [[T; 2]; M],
    wave: PhantomData<*const ()>,
}

impl<T: Copy, const M: usize> Rows<T, M> {
    /// Gives every row the same value.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self::new([[value; 2]; M])
    }

    /// Returns the result of `f` for each row, which it takes with its index. Every lane that holds a row calls `f` for it.
    #[inline(always)]
    pub fn map<U: Copy>(&self, mut f: impl FnMut(usize, T) -> U) -> Rows<U, M> {
        self.map_with(self, |y, value, _| f(y, value))
    }

    /// Like [`map`](Self::map), with the value that `other` has for the same row too.
    #[inline(always)]
    pub fn map_with<O: Copy, U: Copy>(&self, other: &Rows<O, M>, mut f: impl FnMut(usize, T, O) -> U) -> Rows<U, M> {
        let mut result = |row, half| f(index(row, half), self.get(row, half), other.get(row, half));
        let mut values = [[result(0, 0); 2]; M];
        each!(row < M => each!(half < 2 => if (row, half) != (0, 0) && half < layout().rows() {
            values[row][half] = result(row, half);
        }));
        Rows::new(values)
    }

    /// Calls `f` with the index and the value of each row, in just one of the lanes that hold it.
    #[inline(always)]
    pub fn for_each(&self, mut f: impl FnMut(usize, T)) {
        if layout().corner().0 == 0 {
            each!(row < M => each!(half < 2 => if half < layout().rows() {
                f(index(row, half), self.get(row, half));
            }));
        }
    }

    #[inline(always)]
    pub(super) fn new(values: [[T; 2]; M]) -> Self {
        const { check_size(M, 1) };
        Self { values, wave: PhantomData }
    }

    /// The value of the calling lane's first or second row in one row of tiles.
    #[inline(always)]
    pub(super) fn get(&self, row: usize, half: usize) -> T {
        self.values[row][half % 2]
    }
}

/// A layout of sums. On each device they all give a lane the same rows.
#[inline(always)]
fn layout() -> Layout {
    unit::layout_of_sums(size_of::<f32>())
}

/// The index in the fragment of the calling lane's first or second row in one row of tiles.
#[inline(always)]
fn index(row: usize, half: usize) -> usize {
    layout().position((0, row), layout().element(half, 0)).1
}

impl<T, const M: usize> Debug for Rows<T, M> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").finish_non_exhaustive()
    }
}
