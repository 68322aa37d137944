//! The views through which a kernel writes memory.
//!
//! There are two ways for thousands of threads to write safely. A [`Disjoint`] view assigns each element to one thread,
//! which may then hold `&mut` to it. [`Cells`] lets any thread access any element, but only by value, so that a race
//! can produce a wrong number and nothing worse.

mod atomic;
mod cells;
mod cells_2d;
mod cells_3d;
mod columns;
mod disjoint;
mod disjoint_2d;
mod disjoint_3d;
mod no_index;
mod output_iter;
mod points;
mod prefetch;
mod rows;
mod shared;
mod slice_2d;
mod slice_3d;
mod together;
pub mod zip;

pub use atomic::{Atomic, AtomicInteger, AtomicValue, Ordering, Scope, fence};
pub use cells::{BlockMemory, Cells, DeviceMemory, Space};
pub use cells_2d::Cells2d;
pub use cells_3d::Cells3d;
pub use disjoint::{Disjoint, DisjointIter};
pub use disjoint_2d::{Disjoint2d, DisjointTile};
pub use disjoint_3d::Disjoint3d;
pub use output_iter::OutputIter;
pub use prefetch::prefetch;
pub use rows::{DisjointRows, PerRow, Row, RowGroup, RowValue};
pub use shared::{Shared, Shared2d, SharedSlice};
pub use slice_2d::Slice2d;
pub use slice_3d::Slice3d;
pub use together::{Output, Together, together};

/// Returns a slice of `len` units, which has no memory behind it, for a view to check an index against.
///
/// Indexing the slice runs `core`'s own bounds check, so the view's panic has the same message as a slice's, and takes
/// the same cheap path to the panic record.
#[inline(always)]
pub(crate) fn bounds(len: usize) -> &'static [()] {
    // SAFETY: a slice of a zero-sized type may have any length.
    unsafe { core::slice::from_raw_parts(core::ptr::dangling(), len) }
}

/// Returns `len`, and tells the optimiser that it is at most `isize::MAX`, so that adding to an index cannot overflow.
///
/// # Safety
///
/// `len` elements of `T` must fit in one allocation.
#[inline(always)]
pub(crate) unsafe fn view_len<T>(len: usize) -> usize {
    // SAFETY: the caller ensures that the elements fit in one allocation, and none exceeds `isize::MAX` bytes.
    unsafe { core::hint::assert_unchecked(size_of::<T>() == 0 || len <= isize::MAX as usize) };
    len
}

/// Returns `y * pitch + x`, and tells the optimiser that nothing overflows.
///
/// # Safety
///
/// The result must be the offset of an element of `T` from another in the same view.
#[inline(always)]
unsafe fn offset_in_rows<T>(x: usize, y: usize, pitch: usize) -> usize {
    if size_of::<T>() == 0 {
        return 0;
    }
    // SAFETY: the caller ensures that the offset is within a view.
    unsafe { y.unchecked_mul(pitch).unchecked_add(x) }
}
