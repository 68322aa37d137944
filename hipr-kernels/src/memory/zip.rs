//! Any tuple of views as one parameter, for kernels that are generic over what they read and write.

use core::marker::PhantomData;

use super::bounds;
pub use super::columns::{Columns, Count, Inputs, MOST_RUN, Read, Write};
use crate::abi::{GridUnknown, Layout, Param, Shape, Words};
use crate::{grid_size, grid_stride};

/// A kernel parameter for views and ranges of indices, whose elements at one position make a *row*. The host passes
/// a tuple of them, or a lone one. If they differ in length, the rows end with the shortest.
///
/// A *run* is [`RUN`](Self::RUN) consecutive rows, which a thread moves with one wide access to each column.
///
/// ```
/// use hipr_kernels::zip::{Read, Write, Zip};
///
/// fn copy<T: hipr_kernels::DeviceCopy>(rows: Zip<(Read<T>, Write<T>)>) {
///     rows.for_each(|(from, to)| *to = *from);
/// }
/// ```
#[derive(Debug)]
pub struct Zip<'launch, C> {
    columns: C,
    len: usize,
    launch: PhantomData<&'launch ()>,
}

impl<C: Columns> Zip<'_, C> {
    /// The bytes of memory in one row.
    pub const ROW_BYTES: usize = C::BYTES;
    /// The number of rows in a run, at most [`MOST_RUN`].
    pub const RUN: usize = if C::BYTES == 0 { 1 } else { C::RUN };

    /// The number of rows.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of whole runs. It is 0 if a run has one row, or if a view is not aligned for wide accesses.
    #[inline(always)]
    pub fn runs(&self) -> usize {
        if Self::RUN > 1 && self.columns.is_aligned(Self::RUN) { self.len / Self::RUN } else { 0 }
    }

    /// Calls `visit` with each of this thread's rows, so that a grid of any size visits each row once.
    ///
    /// In a grid with a thread for each row, a thread has the row at its rank. In a smaller one the threads stride over
    /// the [`runs`](Self::runs), and then over the rows that are left.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(C::Items<'_>)) {
        let runs = if grid_size() < self.len { self.runs() } else { 0 };
        if const { Self::RUN > 1 } {
            for first in grid_stride(runs).map(|run| run.wrapping_mul(Self::RUN)) {
                // SAFETY: the run is in bounds and aligned. All threads agree on `runs`, so no other has these rows.
                let mut rows = unsafe { self.columns.load(first, Self::RUN) };
                rows[..Self::RUN].iter_mut().for_each(|row| visit(C::lend(row)));
                // SAFETY: these are the rows that were just loaded.
                unsafe { self.columns.store(first, Self::RUN, rows) };
            }
        }
        let done = runs.wrapping_mul(Self::RUN);
        for row in grid_stride(self.len.wrapping_sub(done)) {
            // SAFETY: the row is in bounds and in no run, and only this thread's stride reaches it, once.
            visit(unsafe { self.columns.items(done.wrapping_add(row)) });
        }
    }
}

impl<C: Inputs> Zip<'_, C> {
    /// Returns a copy of a row.
    ///
    /// # Panics
    ///
    /// If `row` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, row: usize) -> C::Values {
        let () = bounds(self.len)[row];
        // SAFETY: the row is in bounds, and nothing writes an input.
        unsafe { self.columns.load(row, 1)[0] }
    }

    /// Returns a copy of a run, in the first [`RUN`](Self::RUN) elements of the array.
    ///
    /// # Panics
    ///
    /// If `run` is not below [`runs`](Self::runs).
    #[inline(always)]
    #[track_caller]
    pub fn run(&self, run: usize) -> [C::Values; MOST_RUN] {
        let () = bounds(self.runs())[run];
        // SAFETY: the run is in bounds, the columns are aligned since they have runs, and nothing writes an input.
        unsafe { self.columns.load(run.wrapping_mul(Self::RUN), Self::RUN) }
    }
}

// SAFETY: `decode` takes the words of each column, as `SHAPE` says. A `Write` column's element is used only by the one
// thread to which `for_each` gives its row, as `Word::Exclusive` requires.
#[diagnostic::do_not_recommend]
unsafe impl<C: Columns> Param<Zip<'static, C>> for fn(Zip<'_, C>) {
    type Value<'launch> = Zip<'launch, C>;
    type Grid = GridUnknown;
    const SHAPE: Shape = C::SHAPE;
    const LAYOUT: Layout = C::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Zip<'launch, C> {
        // SAFETY: the caller ensures that the next words are those of these columns.
        let (columns, len) = unsafe { C::decode(words) };
        Zip { columns, len, launch: PhantomData }
    }
}
