//! The views through which a kernel writes memory.
//!
//! There are two ways to be safe with thousands of writers. A [`Disjoint`] view gives each element to
//! one thread, which may then hold `&mut` to it. [`Cells`] lets any thread reach any element, but only
//! by value, so that a race can give a wrong number and nothing worse.

mod atomic;
mod cells;
mod disjoint;
mod disjoint_2d;
mod output_iter;
mod prefetch;
mod shared;
mod slice_2d;

pub use atomic::{Atomic, AtomicInteger, AtomicValue, Ordering, Scope, fence};
pub use cells::{BlockMemory, Cells, DeviceMemory, Space};
pub use disjoint::{Disjoint, DisjointIter};
pub use disjoint_2d::{Disjoint2d, DisjointTile};
pub use output_iter::OutputIter;
pub use prefetch::prefetch;
pub use shared::{Shared, SharedSlice};
pub use slice_2d::Slice2d;

/// A slice with no memory behind it. Indexing it makes a view's bounds check the very one of `core`,
/// with the same message and the same cheap path to the panic record.
#[inline(always)]
pub(crate) fn bounds(len: usize) -> &'static [()] {
    // SAFETY: a slice of a zero-sized type may have any length.
    unsafe { core::slice::from_raw_parts(core::ptr::dangling(), len) }
}

/// The length of a view of `T`, which tells the optimiser that adding to an index cannot overflow.
///
/// # Safety
///
/// `len` elements must fit in one allocation.
#[inline(always)]
pub(crate) unsafe fn view_len<T>(len: usize) -> usize {
    // SAFETY: no allocation exceeds `isize::MAX` bytes.
    unsafe { core::hint::assert_unchecked(size_of::<T>() == 0 || len <= isize::MAX as usize) };
    len
}
