//! A read-only two-dimensional view of a slice, with windows that are bounds-checked once.

use core::marker::PhantomData;
use core::ops::Index;

use super::{bounds, offset_in_rows};
use crate::DeviceCopy;
use crate::abi::{GridUnknown, Layout, Param, Shape, Word, Words};

/// A read-only view of a slice as rows, or of a rectangle within such rows. As a kernel parameter, it takes the host's
/// `View2d`.
///
/// An index is `(x, y)`, and each is checked against its own side. A
/// [`window`](Self::window) of constant size is checked once, and an index into it that the compiler can
/// bound, such as a constant or a thread's rank, needs no check at all.
///
/// ```
/// use hipr_kernels::Slice2d;
///
/// let matrix = Slice2d::new(&[1, 2, 3, 4, 5, 6], 3, 2);
/// let corner = matrix.window((1, 0), 2, 2).unwrap();
/// assert_eq!((corner[(0, 0)], corner[(1, 1)]), (2, 6));
/// assert_eq!(corner.get(2, 0), None);
/// assert!(matrix.window((2, 0), 2, 2).is_none());
/// ```
#[derive(Debug)]
pub struct Slice2d<'a, T> {
    start: *const T,
    width: usize,
    height: usize,
    pitch: usize,
    elements: PhantomData<&'a [T]>,
}

impl<T> Clone for Slice2d<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice2d<'_, T> {}

impl<'a, T> Slice2d<'a, T> {
    /// # Safety
    ///
    /// `start` must be aligned and not null, and the rows must be readable and unchanged for `'a`.
    #[inline(always)]
    pub(super) unsafe fn from_raw_parts(start: *const T, width: usize, height: usize, pitch: usize) -> Self {
        Self { start, width, height, pitch, elements: PhantomData }
    }

    /// Returns the address of the first element, and the number of elements from one row to the next.
    #[inline(always)]
    pub(crate) fn raw_parts(self) -> (*const T, usize) {
        (self.start, self.pitch)
    }

    /// Views the start of `elements` as `height` rows of `width` elements, with no gaps between them.
    ///
    /// # Panics
    ///
    /// If the slice has fewer than `width * height` elements.
    #[inline(always)]
    #[track_caller]
    pub fn new(elements: &'a [T], width: usize, height: usize) -> Self {
        let start = elements[..width.saturating_mul(height)].as_ptr();
        Self { start, width, height, pitch: width, elements: PhantomData }
    }

    /// Views `elements` as rows of `width` elements that start `pitch` elements apart, as many whole rows as fit.
    ///
    /// If `pitch` is less than `width`, the rows overlap.
    ///
    /// # Panics
    ///
    /// If `pitch` is 0.
    #[inline(always)]
    #[track_caller]
    pub fn with_pitch(elements: &'a [T], width: usize, pitch: usize) -> Self {
        assert!(pitch > 0, "rows cannot have a pitch of 0");
        let height = elements.len().checked_sub(width).map_or(0, |spare| (spare / pitch).saturating_add(1));
        Self { start: elements.as_ptr(), width, height, pitch, elements: PhantomData }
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

    /// Returns the element in column `x` of row `y`, or `None` if that is outside the view.
    #[inline(always)]
    pub fn get(self, x: usize, y: usize) -> Option<&'a T> {
        // SAFETY: the element is inside the rectangle, which is inside the slice.
        (x < self.width && y < self.height).then(|| unsafe { &*self.start.add(offset_in_rows::<T>(x, y, self.pitch)) })
    }

    /// Returns row `y`.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, y: usize) -> &'a [T] {
        let () = bounds(self.height)[y];
        // SAFETY: the row is inside the rectangle, which is inside the slice.
        unsafe { core::slice::from_raw_parts(self.address(0, y), self.width) }
    }

    /// Returns a view of the `width` × `height` rectangle whose top left corner is `(x, y)`, or `None` unless it lies
    /// wholly inside this view.
    #[inline(always)]
    pub fn window(self, (x, y): (usize, usize), width: usize, height: usize) -> Option<Self> {
        let fits = |start: usize, len: usize, end: usize| (len <= end) & (start <= end.wrapping_sub(len));
        let fits = fits(x, width, self.width) & fits(y, height, self.height);
        fits.then(|| Self { start: self.address(x, y), width, height, ..self })
    }

    /// Returns the address of `(x, y)`, without a check. The arithmetic wraps, since an empty window may start outside
    /// the slice.
    #[inline(always)]
    fn address(self, x: usize, y: usize) -> *const T {
        self.start.wrapping_add(y.wrapping_mul(self.pitch)).wrapping_add(x)
    }
}

/// The index is `(x, y)`: the column, then the row.
impl<T> Index<(usize, usize)> for Slice2d<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (x, y): (usize, usize)) -> &T {
        let ((), ()) = (bounds(self.width)[x], bounds(self.height)[y]);
        // SAFETY: indexing `bounds` has checked that the element is inside the rectangle, which is inside the slice.
        unsafe { &*self.start.add(offset_in_rows::<T>(x, y, self.pitch)) }
    }
}

// SAFETY: `decode` takes the five words in `SHAPE`: an address and the length of the elements from the first to the last, then
// a width, a height and a pitch. The view only reads, as `Word::Read` requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<Slice2d<'static, T>> for fn(Slice2d<'_, T>) {
    type Value<'launch> = Slice2d<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[
        Word::Read { align: align_of::<T>() as u32 },
        Word::length_of::<T>(),
        Word::Bits,
        Word::Bits,
        Word::Bits,
    ]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the host has borrowed these rows for reading until the launch ends, and passes no side above
        // `MAX_SIDE`. Only the compiler uses the length.
        unsafe {
            let (start, _len) = (words.take(), words.take::<usize>());
            Slice2d::from_raw_parts(start, words.side() as usize, words.side() as usize, words.side() as usize)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_never_wraps_round() {
        let matrix = Slice2d::new(&[0u8; 6], 3, 2);
        for (corner, width, height) in [((usize::MAX, 0), 2, 1), ((0, 1), 1, usize::MAX), ((4, 0), 0, 0)] {
            assert!(matrix.window(corner, width, height).is_none());
        }
        assert_eq!(matrix.window((3, 2), 0, 0).unwrap().get(0, 0), None);
    }

    #[test]
    fn the_last_row_with_a_pitch_is_whole() {
        let heights = [2, 3, 4, 5, 7].map(|len| Slice2d::with_pitch(&[0u8; 7][..len], 3, 2).height());
        assert_eq!(heights, [0, 1, 1, 2, 3]);
    }

    #[test]
    #[should_panic = "out of range"]
    fn a_size_that_overflows_does_not_fit() {
        Slice2d::new(&[0u8; 6], 1 << 32, 1 << 32);
    }

    #[test]
    #[should_panic = "the len is 2 but the index is 2"]
    fn an_index_stays_in_its_row() {
        let _ = Slice2d::new(&[0u8; 6], 2, 3)[(2, 0)];
    }
}
