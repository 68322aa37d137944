//! Memory that any thread may read and write, by value.

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::{Scope, bounds, view_len};
use crate::abi::{GridUnknown, Layout, Param, Shape, Word, Words};
use crate::{DeviceCopy, platform};

/// The memory that a [`Cells`] view points into: [`DeviceMemory`] or [`BlockMemory`].
pub trait Space: Copy + 'static + sealed::Sealed {
    /// The threads that can reach this memory, which is the default scope of atomics on it.
    const SCOPE: Scope;
}

/// The device's memory, which every thread of the grid can reach.
#[derive(Clone, Copy, Debug)]
pub enum DeviceMemory {}

/// A block's shared memory.
#[derive(Clone, Copy, Debug)]
pub enum BlockMemory {}

impl Space for DeviceMemory {
    const SCOPE: Scope = Scope::Device;
}

impl Space for BlockMemory {
    const SCOPE: Scope = Scope::Block;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::DeviceMemory {}
    impl Sealed for super::BlockMemory {}
}

/// A kernel parameter through which any thread may get, set and atomically update any element.
///
/// It is to a kernel what `&[Cell<T>]` is to one thread: elements are copied in and out, and it lends no references. If
/// two threads access an element with no barrier between them, and one of them writes it non-atomically, a read returns
/// an arbitrary value of `T`.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// fn count_digits(digits: &[u8], counts: Cells<u32>) {
///     for i in grid_stride(digits.len()) {
///         counts.fetch_add(usize::from(digits[i]), 1);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Cells<'launch, T, S: Space = DeviceMemory> {
    start: *mut T,
    len: usize,
    launch: PhantomData<(&'launch (), S)>,
}

impl<'launch, T: Pod, S: Space> Cells<'launch, T, S> {
    /// Makes a view of the `len` elements at `start`.
    ///
    /// # Safety
    ///
    /// The elements must be aligned, lie in one allocation that lasts for `'launch`, and be accessed only through
    /// `Cells`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        // SAFETY: the caller ensures that the elements are in one allocation.
        Self { start, len: unsafe { view_len::<T>(len) }, launch: PhantomData }
    }

    /// The address of the first element.
    #[inline(always)]
    pub(super) fn start(self) -> *mut T {
        self.start
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Reads the element at `index`.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds. So does every other method that takes an index.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        // SAFETY: `address` checks the index, and any bytes are a valid `T`, since it is `Pod`.
        unsafe { platform::load(self.address(index)) }
    }

    /// Writes `value` to the element at `index`.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, value: T) {
        // SAFETY: `address` checks the index, and `Cells` lends no references to its elements.
        unsafe { platform::store(self.address(index), value) }
    }

    /// Returns a view of the elements in `range`.
    ///
    /// If the range has a constant length, constant indices into the result need no further bounds checks.
    ///
    /// # Panics
    ///
    /// If `range` is out of bounds.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        let len = bounds(self.len)[range].len();
        let skip = match range.0 {
            Bound::Included(start) => start,
            Bound::Excluded(before) => before.wrapping_add(1),
            Bound::Unbounded => 0,
        };
        // SAFETY: indexing `bounds` has checked that the range is inside this view.
        unsafe { self.part(skip, len) }
    }

    /// Returns a view of `len` elements, after the first `skip`.
    ///
    /// # Safety
    ///
    /// They must be inside this view.
    #[inline(always)]
    pub(super) unsafe fn part(self, skip: usize, len: usize) -> Self {
        // SAFETY: the caller ensures that the elements are among this view's.
        unsafe { Self::from_raw_parts(self.start.add(skip), len) }
    }

    /// Returns a view of the same bytes as elements of `U`, as many whole ones as fit.
    ///
    /// If `U` is an aligned type such as a [`Vector`](crate::Vector), each access is one wide load or store.
    ///
    /// # Panics
    ///
    /// If the view does not start at a multiple of `U`'s alignment. A [`Shared`](crate::Shared) array always starts at
    /// a multiple of 16.
    #[inline(always)]
    #[track_caller]
    pub fn cast<U: Pod>(self) -> Cells<'launch, U, S> {
        self.try_cast().expect("the view is not aligned for the cast")
    }

    /// Returns a view of the same bytes as elements of `U`, or `None` if this view is not aligned for `U`.
    ///
    /// Unlike [`cast`](Self::cast), this lets a kernel use wide accesses where it can and still accept a view at any
    /// offset.
    #[inline(always)]
    pub fn try_cast<U: Pod>(self) -> Option<Cells<'launch, U, S>> {
        const { assert!(size_of::<U>() > 0, "cells cannot be cast to a type with no size") };
        let start = self.start.cast::<U>();
        // SAFETY: the new elements are aligned and inside this view, whose size in bytes cannot overflow. Both types
        // are `Pod`, so any bytes are valid for either.
        (align_of::<U>() <= align_of::<T>() || start.is_aligned())
            .then(|| unsafe { Cells::from_raw_parts(start, self.len.unchecked_mul(size_of::<T>()) / size_of::<U>()) })
    }

    /// Returns the address of the element at `index`, and panics if that is out of bounds.
    ///
    /// A thread that is already unwinding on the CPU device must not panic again, so it gets a spare element instead.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn address(self, index: usize) -> *mut T {
        #[cfg(not(hipr_device))]
        if index >= self.len
            && let Some(spare) = platform::spare_element()
        {
            return spare;
        }
        let () = bounds(self.len)[index];
        // SAFETY: indexing `bounds` has checked that the index is inside this view.
        unsafe { self.start.add(index) }
    }
}

// SAFETY: `decode` takes the two words in `SHAPE`: an address and a length. The view accesses its elements only by
// value, as `Word::Racy` requires.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy> Param<Cells<'static, T>> for fn(Cells<'_, T>) {
    type Value<'launch> = Cells<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[Word::Racy { align: align_of::<T>() as u32 }, Word::length_of::<T>()]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Cells<'launch, T> {
        // SAFETY: the words are the address and length of elements that the host has borrowed exclusively until the
        // launch ends.
        unsafe { Cells::from_raw_parts(words.take(), words.take()) }
    }
}
