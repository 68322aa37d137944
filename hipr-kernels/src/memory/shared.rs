//! A block's own fast memory.

use core::ops::Deref;

use bytemuck::Pod;

use super::{BlockMemory, Cells};
use crate::DeviceCopy;
use crate::abi::{GridUnknown, Layout, MAX_STATIC_SHARED, Param, Shape, Word, Words};

/// Shared memory starts at this alignment, so that it can be cast to any vector.
const ALIGN: usize = 16;

/// A kernel parameter that gives each block `N` elements of shared memory. The host passes nothing for it.
///
/// It has all the methods of [`Cells`]. It starts out holding arbitrary values.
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

/// A kernel parameter that gives each block shared memory whose length the host passes.
#[doc(alias = "HIP_DYNAMIC_SHARED")]
pub type SharedSlice<'launch, T> = Cells<'launch, T, BlockMemory>;

impl<'launch, T, const N: usize> Deref for Shared<'launch, T, N> {
    type Target = SharedSlice<'launch, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Takes an address in shared memory, and tells the optimiser its alignment so that a cast needs no check.
#[inline(always)]
unsafe fn take_address<T>(words: &mut Words<'_>) -> *mut T {
    // SAFETY: the caller's word is a `Word::Shared` or `Word::SharedOffset` with at least this alignment.
    unsafe {
        let address: *mut T = words.take();
        core::hint::assert_unchecked(address.addr() & (ALIGN - 1) == 0);
        address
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
        // SAFETY: the block has this memory until it ends.
        Shared(unsafe { Cells::from_raw_parts(take_address(words), N) })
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
        // SAFETY: the block has this memory until it ends.
        unsafe { Cells::from_raw_parts(take_address(words), words.take()) }
    }
}
