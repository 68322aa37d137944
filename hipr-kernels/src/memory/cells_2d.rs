//! [`Cells`] as rows.

use bytemuck::Pod;

use super::{Cells, DeviceMemory, Space, bounds};
use crate::DeviceCopy;
use crate::abi::{GridUnknown, Layout, Param, Shape, Word, Words};

/// Rows of [`Cells`], all of one width. As a kernel parameter, it takes the host's `ViewMut2d`. [`Cells::rows`] and
/// [`Shared2d`](crate::Shared2d) give one too.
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
    /// The elements from the first to the last, with the gaps between the rows. Every row starts within it, or at its end.
    hull: Cells<'launch, T, S>,
    width: usize,
    height: usize,
    pitch: usize,
}

impl<'launch, T: Pod, S: Space> Cells<'launch, T, S> {
    /// Views the elements as rows of `width`, as many whole ones as fit. There are no rows of width 0.
    #[inline(always)]
    pub fn rows(self, width: usize) -> Cells2d<'launch, T, S> {
        Cells2d { hull: self, width, height: self.len().checked_div(width).unwrap_or(0), pitch: width }
    }
}

impl<'launch, T: Pod, S: Space> Cells2d<'launch, T, S> {
    /// Makes a view of `height` rows of `width` elements, which start `pitch` elements apart.
    ///
    /// # Safety
    ///
    /// The rows and their gaps must be as [`Cells::from_raw_parts`] requires. If `width` is 0, `pitch` must be 0 too.
    #[inline(always)]
    pub(crate) unsafe fn from_raw_parts(start: *mut T, width: usize, height: usize, pitch: usize) -> Self {
        let len = height.checked_sub(1).map_or(0, |last| last.wrapping_mul(pitch).wrapping_add(width));
        // SAFETY: the caller ensures this of the elements from the first to the last.
        Self { hull: unsafe { Cells::from_raw_parts(start, len) }, width, height, pitch }
    }

    /// Returns the address of the first element, and the number of elements from one row to the next.
    #[inline(always)]
    pub(crate) fn raw_parts(self) -> (*mut T, usize) {
        (self.hull.start(), self.pitch)
    }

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
            return self.hull.slice(..0);
        }
        let () = bounds(self.height)[y];
        // SAFETY: indexing `bounds` has checked that the row is one of those in the hull.
        unsafe { self.hull.part(y.unchecked_mul(self.pitch), self.width) }
    }

    /// Returns all the elements, row after row.
    ///
    /// # Panics
    ///
    /// If there are gaps between the rows, as there are in a region of wider ones.
    #[inline(always)]
    #[track_caller]
    pub fn flat(self) -> Cells<'launch, T, S> {
        assert!(self.pitch == self.width || self.height <= 1, "rows with gaps between them cannot be flattened");
        self.hull.slice(..self.width.wrapping_mul(self.height))
    }
}

// SAFETY: `decode` takes the five words in `SHAPE`: an address and the length of the elements from the first to the last, then
// a width, a height and a pitch. The view accesses its elements only by value, as `Word::Racy` requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy> Param<Cells2d<'static, T>> for fn(Cells2d<'_, T>) {
    type Value<'launch> = Cells2d<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[
        Word::Racy { align: align_of::<T>() as u32 },
        Word::length_of::<T>(),
        Word::Bits,
        Word::Bits,
        Word::Bits,
    ]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Cells2d<'launch, T> {
        // SAFETY: the host has borrowed the hull exclusively until the launch ends. It passes no side above `MAX_SIDE`, and a
        // pitch of 0 for empty rows.
        unsafe {
            let hull = Cells::from_raw_parts(words.take(), words.take());
            Cells2d { hull, width: words.side() as usize, height: words.side() as usize, pitch: words.side() as usize }
        }
    }
}
