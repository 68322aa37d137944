//! [`Cells`] as rows.

use bytemuck::Pod;

use super::{Cells, DeviceMemory, Space, bounds};

/// A view of [`Cells`] as rows of one width. Get it from [`Cells::rows`], or take a [`Shared2d`](crate::Shared2d).
///
/// The column and the row are each checked against their own side.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Counts pairs of labels in a table of `classes` by `classes`.
/// fn confusion(truth: &[u8], guess: &[u8], classes: usize, counts: Cells<u32>) {
///     for i in grid_stride(truth.len()) {
///         counts.rows(classes).row(truth[i].into()).fetch_add(guess[i].into(), 1);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Cells2d<'launch, T, S: Space = DeviceMemory> {
    /// At least `width * height` elements.
    cells: Cells<'launch, T, S>,
    width: usize,
    height: usize,
}

impl<'launch, T: Pod, S: Space> Cells<'launch, T, S> {
    /// Views the elements as rows of `width`, as many whole ones as fit. There are no rows of width 0.
    #[inline(always)]
    pub fn rows(self, width: usize) -> Cells2d<'launch, T, S> {
        Cells2d { cells: self, width, height: self.len().checked_div(width).unwrap_or(0) }
    }
}

impl<'launch, T: Pod, S: Space> Cells2d<'launch, T, S> {
    /// The number of elements in a row.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.width
    }

    /// The number of rows.
    #[inline(always)]
    pub fn height(self) -> usize {
        self.height
    }

    /// Reads the element in column `x` of row `y`.
    ///
    /// # Panics
    ///
    /// If that is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, x: usize, y: usize) -> T {
        self.row(y).get(x)
    }

    /// Writes `value` to the element in column `x` of row `y`.
    ///
    /// # Panics
    ///
    /// If that is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, x: usize, y: usize, value: T) {
        self.row(y).set(x, value);
    }

    /// Returns row `y`, which has the atomics and the other methods of `Cells`.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, y: usize) -> Cells<'launch, T, S> {
        // A thread that is already unwinding on the CPU device must not panic again, and `Cells` sees to that.
        #[cfg(not(hipr_device))]
        if y >= self.height && crate::platform::spare_element::<T>().is_some() {
            return self.cells.slice(..0);
        }
        let () = bounds(self.height)[y];
        // SAFETY: indexing `bounds` has checked that the row is one of those that fit in the cells.
        unsafe { self.cells.part(y.unchecked_mul(self.width), self.width) }
    }

    /// Returns all the elements, row after row.
    #[inline(always)]
    pub fn flat(self) -> Cells<'launch, T, S> {
        self.cells.slice(..self.width.wrapping_mul(self.height))
    }
}
