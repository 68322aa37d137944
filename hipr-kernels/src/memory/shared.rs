//! A block's own fast memory.

use core::ops::Deref;

use bytemuck::Pod;

use super::{BlockMemory, Cells};
use crate::abi::{GridUnknown, Layout, MAX_STATIC_SHARED, Param, Shape, Word, Words};
use crate::{DeviceCopy, platform};

/// Shared memory starts at this alignment, so that it can be cast to any vector.
const ALIGN: usize = 16;

/// A kernel parameter that gives each block `N` elements of shared memory. The host passes nothing for it.
///
/// It has all the methods of [`Cells`]. It starts out as zeros, unless the kernel is marked `#[kernel(uninit_shared)]`.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Every thread of a block of 256 gets the value of the thread opposite.
/// fn reverse(value: f32, scratch: Shared<f32, 256>) -> f32 {
///     let block = this_block();
///     scratch.set(block.rank(), value);
///     block.sync();
///     scratch.get(255 - block.rank())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "__shared__", alias = "LDS")]
pub struct Shared<'launch, T, const N: usize>(SharedSlice<'launch, T>);

/// A kernel parameter that gives each block shared memory whose length the host passes. It starts as [`Shared`] does.
#[doc(alias = "HIP_DYNAMIC_SHARED")]
pub type SharedSlice<'launch, T> = Cells<'launch, T, BlockMemory>;

impl<'launch, T, const N: usize> Deref for Shared<'launch, T, N> {
    type Target = SharedSlice<'launch, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The view of a parameter's `len` elements at `start`, which then hold zeros.
///
/// # Safety
///
/// `start` must be from a `Word::Shared` or `Word::SharedOffset` with room for them, and the thread must be starting.
#[inline(always)]
unsafe fn fresh<'launch, T: Pod>(start: *mut T, len: usize) -> SharedSlice<'launch, T> {
    // SAFETY: the block has this memory until it ends, and such a word has at least this alignment.
    unsafe {
        // With this a cast needs no check.
        core::hint::assert_unchecked(start.addr() & (ALIGN - 1) == 0);
        platform::fill_shared(start.cast(), len.wrapping_mul(size_of::<T>()));
        Cells::from_raw_parts(start, len)
    }
}

// SAFETY: the address of `N` elements that are only reached by value.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy, const N: usize> Param<Shared<'static, T, N>> for fn(Shared<'_, T, N>) {
    type Value<'launch> = Shared<'launch, T, N>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[Word::Shared {
        // Past the limit the exact size no longer matters, and must not wrap to a small one.
        bytes: if size_of::<[T; N]>() > MAX_STATIC_SHARED { u32::MAX } else { size_of::<[T; N]>() as u32 },
        align: if align_of::<T>() > ALIGN { align_of::<T>() } else { ALIGN } as u32,
    }]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Shared<'launch, T, N> {
        // SAFETY: the word is the address of `N` elements.
        Shared(unsafe { fresh(words.take(), N) })
    }
}

// SAFETY: the address of elements that are only reached by value, and their number.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy> Param<SharedSlice<'static, T>> for fn(SharedSlice<'_, T>) {
    type Value<'launch> = SharedSlice<'launch, T>;
    type Grid = GridUnknown;
    const SHAPE: Shape = {
        assert!(align_of::<T>() <= ALIGN, "the elements of a `SharedSlice` can be at most 16-aligned");
        Shape::Words(&[Word::SharedOffset { align: ALIGN as u32 }, Word::Bits])
    };
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> SharedSlice<'launch, T> {
        // SAFETY: the words are the address of the elements and their number.
        unsafe { fresh(words.take(), words.take()) }
    }
}
