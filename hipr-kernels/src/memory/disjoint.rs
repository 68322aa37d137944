//! Output in which each element belongs to one thread.

use core::iter::{Enumerate, Map, Zip};
use core::marker::PhantomData;

use super::output_iter::{Mark, OutputIter};
use super::together::{Domain, Output, reborrowed};
use super::view_len;
use crate::abi::{GridKnown, Layout, Param, Shape, Word, Words};
use crate::platform::Share;
use crate::stride::Stride;
use crate::{DeviceCopy, grid_stride_uniform};

/// A kernel parameter for a buffer in which each element belongs to exactly one thread, which may hold `&mut` to it.
///
/// # Which thread owns which element
///
/// Element `i` belongs to the thread for which `grid_rank() == i % grid_size()`. So in a grid of `n` threads, the
/// thread of rank `r` owns the elements `r`, `r + n`, `r + 2 * n` and so on, up to the end of the buffer, and visits
/// them in that order. For example, with 10 elements and 4 threads:
///
/// | [`grid_rank`](crate::grid_rank) | Owns the elements |
/// |---|---|
/// | 0 | 0, 4, 8 |
/// | 1 | 1, 5, 9 |
/// | 2 | 2, 6 |
/// | 3 | 3, 7 |
///
/// A grid of any size and shape therefore covers the whole buffer. A thread whose rank is not below the buffer's length
/// owns nothing. The default grid has a thread for each element of the kernel's first output that is not empty, so that
/// no thread owns more than one element of that output. A kernel with a [`Grid`](crate::Grid) parameter has a different
/// default.
///
/// To give a thread several consecutive values, make them one element, as in `Disjoint<[f32; 4]>`.
///
/// # Example
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// fn saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
///     for (i, y) in y {
///         *y += a * x[i];
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Disjoint<'launch, T> {
    start: *mut T,
    len: usize,
    share: Share,
    launch: PhantomData<&'launch mut [T]>,
}

impl<'launch, T> Disjoint<'launch, T> {
    /// The number of elements in the whole buffer, including those that other threads own.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the buffer has no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns this thread's first element, whose index is its [`grid_rank`](crate::grid_rank), or `None` if the buffer
    /// is too short to have one there.
    ///
    /// If the grid has fewer threads than the buffer has elements, some threads own further elements, which only a loop
    /// such as one over [`iter_mut`](Self::iter_mut) reaches.
    #[inline(always)]
    pub fn first_mut(&mut self) -> Option<&mut T> {
        self.iter_mut().next().map(|(_, element)| element)
    }

    /// Iterates over this thread's elements, each with its index in the buffer. The view can be used again afterwards.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> DisjointIter<'_, T> {
        self.reborrow().into_iter()
    }

    /// Iterates over this thread's elements, each with its index, in a loop that may contain barriers and shuffles.
    ///
    /// Unlike with [`iter_mut`](Self::iter_mut), every thread of a block takes the same number of steps. At a step
    /// where a thread's index is past the end of the buffer, its item is `None`.
    #[inline(always)]
    pub fn iter_uniform(&mut self) -> OutputIter<impl Iterator<Item = Option<(usize, &mut T)>>> {
        let start = self.start;
        // SAFETY: `grid_stride_uniform` yields only indices that are in bounds and that this thread owns, each once.
        let element = move |index: usize| (index, unsafe { &mut *start.add(index) });
        OutputIter::new(grid_stride_uniform(self.len).map(move |index| index.map(element)), Mark::elements(self.len))
    }

    /// Returns a view of the same elements that borrows this one, so that a helper can take it by value and this view
    /// can be used again afterwards.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Disjoint<'_, T> {
        Disjoint { start: self.start, len: self.len, share: self.share, launch: PhantomData }
    }

    /// Iterates over this thread's elements of two outputs together, as `(index, element, other_element)`.
    ///
    /// [`together`](crate::together) takes any number of outputs.
    ///
    /// # Panics
    ///
    /// If the two outputs differ in length.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U>(
        self,
        other: Disjoint<'launch, U>,
    ) -> OutputIter<impl Iterator<Item = (usize, &'launch mut T, &'launch mut U)>> {
        assert!(self.len == other.len, "zipped outputs differ in length");
        // SAFETY: the lengths are equal, so this thread owns the same indices in both views, and each comes once.
        self.into_iter().map(move |(index, first)| (index, first, unsafe { &mut *other.start.add(index) }))
    }
}

impl<'launch, T> IntoIterator for Disjoint<'launch, T> {
    type Item = (usize, &'launch mut T);
    type IntoIter = DisjointIter<'launch, T>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        DisjointIter { indices: self.share.indices(self.len), steps: 0, view: self }
    }
}

impl<'a, T> IntoIterator for &'a mut Disjoint<'_, T> {
    type Item = (usize, &'a mut T);
    type IntoIter = DisjointIter<'a, T>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// The [`Domain`] of a [`Disjoint`].
#[derive(Clone, Copy)]
pub struct Elements {
    len: usize,
    /// The calling thread's share, which an empty domain does without.
    share: Option<Share>,
}

impl PartialEq for Elements {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len
    }
}

impl Domain for Elements {
    type Position = usize;
    type Positions = Stride;

    #[inline(always)]
    fn empty() -> Self {
        Self { len: 0, share: None }
    }

    #[inline(always)]
    fn positions(self) -> Stride {
        self.share.map_or(Stride::new(0, 1, 0), |share| share.indices(self.len))
    }

    #[inline(always)]
    fn mark(self) -> Mark {
        Mark::elements(self.len)
    }
}

impl<'launch, T> Output for Disjoint<'launch, T> {
    type Item = &'launch mut T;
    type Domain = Elements;

    #[inline(always)]
    fn domain(&self) -> Option<Elements> {
        Some(Elements { len: self.len, share: Some(self.share) })
    }

    #[inline(always)]
    unsafe fn item(&self, index: usize) -> &'launch mut T {
        // SAFETY: the caller ensures that the index is in bounds and this thread's, and that it is lent once.
        unsafe { &mut *self.start.add(index) }
    }
}

reborrowed!([T] Disjoint<T>);

/// An iterator over one thread's elements of a [`Disjoint`], each with its index in the buffer.
pub struct DisjointIter<'launch, T> {
    view: Disjoint<'launch, T>,
    indices: Stride,
    /// How many times `next` has been called.
    steps: usize,
}

impl<'launch, T> DisjointIter<'launch, T> {
    /// The [`Mark`] that describes the part of the output that has not been visited yet.
    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark::elements(self.view.len).after(self.steps)
    }

    /// Wraps this iterator in an [`OutputIter`], whose adaptors keep the [`Mark`].
    #[inline(always)]
    fn marked(self) -> OutputIter<Self> {
        let mark = self.mark();
        OutputIter::new(self, mark)
    }

    /// Pairs this thread's elements with the items of `other`, with the length check of [`OutputIter::zip`].
    ///
    /// # Panics
    ///
    /// If `other` is an output too, and the two differ in length.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U: IntoIterator>(
        self,
        other: U,
    ) -> OutputIter<impl Iterator<Item = ((usize, &'launch mut T), U::Item)>> {
        self.marked().zip(other)
    }

    /// Transforms each item as [`Iterator::map`] does, and keeps the length check of [`OutputIter::zip`].
    #[inline(always)]
    pub fn map<R, F: FnMut((usize, &'launch mut T)) -> R>(self, change: F) -> OutputIter<Map<Self, F>> {
        self.marked().map(change)
    }

    /// Numbers this thread's items from 0 as [`Iterator::enumerate`] does, and keeps the length check of
    /// [`OutputIter::zip`].
    #[inline(always)]
    pub fn enumerate(self) -> OutputIter<Enumerate<Self>> {
        self.marked().enumerate()
    }
}

impl<'launch, T> Iterator for DisjointIter<'launch, T> {
    type Item = (usize, &'launch mut T);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.steps = self.steps.wrapping_add(1);
        let index = self.indices.next()?;
        // SAFETY: the index is in bounds and is yielded once. No other thread owns it, since ranks are unique and the
        // view cannot be sent to another thread.
        Some((index, unsafe { &mut *self.view.start.add(index) }))
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.mark().size_hint()
    }

    #[inline(always)]
    #[track_caller]
    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter> {
        self.mark().zip(self, other)
    }
}

// SAFETY: `decode` takes the two words in `SHAPE`: an address and a length. The view lends each element only to the
// thread that owns it by rank, as `Word::Exclusive` requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<Disjoint<'static, T>> for fn(Disjoint<'_, T>) {
    type Value<'launch> = Disjoint<'launch, T>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Words(&[Word::Exclusive { align: align_of::<T>() as u32 }, Word::length_of::<T>()]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Disjoint<'launch, T> {
        // SAFETY: the words are the address and length of elements that the host has borrowed exclusively until the
        // launch ends.
        unsafe {
            Disjoint { start: words.take(), len: view_len::<T>(words.take()), share: words.share, launch: PhantomData }
        }
    }
}
