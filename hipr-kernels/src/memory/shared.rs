//! Shared memory, the on-chip memory that each block has to itself.

use core::ops::Deref;

use bytemuck::Pod;

use super::{BlockMemory, Cells, Cells2d};
use crate::abi::{GridUnknown, Layout, MAX_STATIC_SHARED, Param, Shape, Word, Words};
use crate::{DeviceCopy, platform};

/// Shared memory starts at this alignment, so that it can be cast to any vector.
const ALIGN: usize = 16;

/// A kernel parameter that gives each block `N` elements of shared memory. The host passes nothing for it.
///
/// It dereferences to [`Cells`], and so has all its methods. Every element starts as zero, unless the kernel is marked
/// `#[kernel(uninit_shared)]`.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Every thread of a block of 256 gets the value of the thread opposite.
/// fn reverse(value: f32, values: Shared<f32, 256>) -> f32 {
///     let block = this_block();
///     values.set(block.rank(), value);
///     block.sync();
///     values.get(255 - block.rank())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "__shared__", alias = "LDS")]
pub struct Shared<'launch, T, const N: usize>(SharedSlice<'launch, T>);

/// A kernel parameter that gives each block `H` rows of `W` elements of shared memory. The host passes nothing for it.
///
/// It dereferences to [`Cells2d`], and starts as zeros as [`Shared`] does. An odd width, such as 33 for 32 columns, puts
/// the elements of a column in different banks.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// /// Every thread of a block of 32 by 32 gets the value of the thread across the diagonal.
/// fn transpose(value: f32, tile: Shared2d<f32, 33, 32>) -> f32 {
///     let [x, y, _] = this_block().thread_index();
///     tile.set(x, y, value);
///     this_block().sync();
///     tile.get(y, x)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Shared2d<'launch, T, const W: usize, const H: usize>(Cells2d<'launch, T, BlockMemory>);

impl<'launch, T, const W: usize, const H: usize> Deref for Shared2d<'launch, T, W, H> {
    type Target = Cells2d<'launch, T, BlockMemory>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A kernel parameter that gives each block shared memory whose length the host passes at launch.
///
/// Every element starts as zero, unless the kernel is marked `#[kernel(uninit_shared)]`.
#[doc(alias = "HIP_DYNAMIC_SHARED")]
pub type SharedSlice<'launch, T> = Cells<'launch, T, BlockMemory>;

impl<'launch, T, const N: usize> Deref for Shared<'launch, T, N> {
    type Target = SharedSlice<'launch, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Makes the view of a shared-memory parameter's `len` elements at `start`, and requests their zero fill.
///
/// # Safety
///
/// `start` must come from a `Word::Shared` or `Word::SharedOffset` with room for `len` elements. Every thread of the
/// block must call this before the kernel's body runs.
#[inline(always)]
unsafe fn shared_view<'launch, T: Pod>(start: *mut T, len: usize) -> SharedSlice<'launch, T> {
    // SAFETY: the block has this memory until it ends, and both kinds of word are aligned to at least `ALIGN`.
    unsafe {
        // Knowing the alignment lets the optimiser remove the check in `Cells::cast`.
        core::hint::assert_unchecked(start.addr() & (ALIGN - 1) == 0);
        platform::fill_shared(start.cast(), len.wrapping_mul(size_of::<T>()));
        Cells::from_raw_parts(start, len)
    }
}

/// Returns the word of static shared memory that holds an `A`.
const fn static_word<A>() -> Word {
    Word::Shared {
        // Any size above the limit is an error, so it saturates here instead of wrapping to a small `u32`.
        bytes: if size_of::<A>() > MAX_STATIC_SHARED { u32::MAX } else { size_of::<A>() as u32 },
        align: if align_of::<A>() > ALIGN { align_of::<A>() } else { ALIGN } as u32,
    }
}

// SAFETY: `decode` takes the one word in `SHAPE`: the address of `W * H` elements, which the view accesses only by value.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy, const W: usize, const H: usize> Param<Shared2d<'static, T, W, H>>
    for fn(Shared2d<'_, T, W, H>)
{
    type Value<'launch> = Shared2d<'launch, T, W, H>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[static_word::<[[T; W]; H]>()]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
        // SAFETY: the word is the `Word::Shared` address of `W * H` elements, and each thread decodes it before the body
        // runs.
        Shared2d(unsafe { shared_view(words.take(), W * H) }.rows(W))
    }
}

// SAFETY: `decode` takes the one word in `SHAPE`: the address of `N` elements, which the view accesses only by value.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod + DeviceCopy, const N: usize> Param<Shared<'static, T, N>> for fn(Shared<'_, T, N>) {
    type Value<'launch> = Shared<'launch, T, N>;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[static_word::<[T; N]>()]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Shared<'launch, T, N> {
        // SAFETY: the word is the `Word::Shared` address of `N` elements, and each thread decodes it before the body
        // runs.
        Shared(unsafe { shared_view(words.take(), N) })
    }
}

// SAFETY: `decode` takes the two words in `SHAPE`: an address and a length. The view accesses its elements only by
// value.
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
        // SAFETY: the words are the `Word::SharedOffset` address of the elements and their number, and each thread
        // decodes them before the body runs.
        unsafe { shared_view(words.take(), words.take()) }
    }
}
