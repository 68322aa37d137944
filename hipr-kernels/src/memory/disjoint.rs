//! Output in which each element belongs to one thread.

use core::iter::{Enumerate, Map, Zip};
use core::marker::PhantomData;

use super::output_iter::{Mark, OutputIter};
use super::view_len;
use crate::abi::{GridKnown, Layout, Param, Shape, Word, Words};
use crate::platform::Share;
use crate::stride::Stride;
use crate::{DeviceCopy, grid_stride_uniform};

/// A kernel parameter that deals a buffer's elements out to the threads, each of which may hold `&mut`
/// to its own.
///
/// Element `i` belongs to the thread whose [`grid_rank`](crate::grid_rank) is `i` modulo
/// [`grid_size`](crate::grid_size), so any grid covers
/// the buffer, and the default grid gives each thread at most one element. To give a thread runs of
/// elements, make the run the element: `Disjoint<[f32; 4]>`.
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
    /// The number of elements of all threads together.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the buffer has no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// This thread's first element, the one at its rank in the grid, or `None` if the buffer ends before it.
    ///
    /// A grid smaller than the buffer leaves elements that only a loop reaches.
    #[inline(always)]
    pub fn first_mut(&mut self) -> Option<&mut T> {
        self.iter_mut().next().map(|(_, element)| element)
    }

    /// This thread's elements with their indices. The view can be used again afterwards.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> DisjointIter<'_, T> {
        self.reborrow().into_iter()
    }

    /// As [`iter_mut`](Self::iter_mut), but every thread of a block takes the same number of steps, so
    /// the loop may hold barriers and shuffles. A thread past the end gets `None`.
    #[inline(always)]
    pub fn iter_uniform(&mut self) -> OutputIter<impl Iterator<Item = Option<(usize, &mut T)>>> {
        let start = self.start;
        // SAFETY: these are this thread's indices, in bounds and each given once.
        let element = move |index: usize| (index, unsafe { &mut *start.add(index) });
        OutputIter::new(grid_stride_uniform(self.len).map(move |index| index.map(element)), Mark::elements(self.len))
    }

    /// The same view for a shorter time, to hand to a helper and keep.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Disjoint<'_, T> {
        Disjoint { start: self.start, len: self.len, share: self.share, launch: PhantomData }
    }

    /// This thread's elements of two outputs side by side, with their index. [More](OutputIter::zip) can follow.
    ///
    /// # Panics
    ///
    /// If the lengths differ.
    #[inline(always)]
    #[track_caller]
    pub fn zip<U>(
        self,
        other: Disjoint<'launch, U>,
    ) -> OutputIter<impl Iterator<Item = (usize, &'launch mut T, &'launch mut U)>> {
        assert!(self.len == other.len, "zipped outputs differ in length");
        // SAFETY: at equal lengths this thread has the same indices in both views.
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

/// One thread's elements of a [`Disjoint`], with their indices.
pub struct DisjointIter<'launch, T> {
    view: Disjoint<'launch, T>,
    indices: Stride,
    /// How many elements have been asked for.
    steps: usize,
}

impl<'launch, T> DisjointIter<'launch, T> {
    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark::elements(self.view.len).after(self.steps)
    }

    #[inline(always)]
    fn marked(self) -> OutputIter<Self> {
        let mark = self.mark();
        OutputIter::new(self, mark)
    }

    /// As [`OutputIter::zip`].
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

    /// As [`OutputIter::map`].
    #[inline(always)]
    pub fn map<R, F: FnMut((usize, &'launch mut T)) -> R>(self, change: F) -> OutputIter<Map<Self, F>> {
        self.marked().map(change)
    }

    /// As [`OutputIter::enumerate`].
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
        // SAFETY: the index is in bounds, comes once, and is no other thread's, since ranks are unique
        // and the view cannot leave its thread.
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

// SAFETY: an address whose elements are dealt out by rank, and a length.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<Disjoint<'static, T>> for fn(Disjoint<'_, T>) {
    type Value<'launch> = Disjoint<'launch, T>;
    type Grid = GridKnown;
    const SHAPE: Shape = Shape::Words(&[Word::Exclusive { align: align_of::<T>() as u32 }, Word::Bits]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Disjoint<'launch, T> {
        // SAFETY: the host borrowed these elements exclusively until the launch ends.
        unsafe {
            Disjoint { start: words.take(), len: view_len::<T>(words.take()), share: words.share, launch: PhantomData }
        }
    }
}
