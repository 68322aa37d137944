//! The views that fragments are loaded from and stored to.

use bytemuck::Pod;

use crate::{Cells2d, Scope, Shared2d, Slice2d, Space};

/// A view that a fragment can be loaded from: a [`Slice2d`], a [`Cells2d`], a [`Shared2d`] or a [`Staged`](super::Staged).
///
/// On NVIDIA a load is fastest if its first element and the view's pitch are aligned to 16 bytes.
#[diagnostic::on_unimplemented(
    message = "a fragment of `{T}` cannot be loaded from `{Self}`",
    note = "it takes a `Slice2d`, a `Cells2d`, a `Shared2d` or a `Staged` of that type, such as a `layer` of `Matrices`"
)]
pub trait Source<T>: Addressed<T> {}

/// A view that an accumulator can be stored to: a [`Cells2d`] or a [`Shared2d`].
#[diagnostic::on_unimplemented(
    message = "a fragment of `{T}` cannot be stored to `{Self}`",
    note = "it takes a `Cells2d` or a `Shared2d` of that type, and `store_clipped` converts to another"
)]
pub trait Destination<T>: Source<T> + Writable {}

/// Seals [`Destination`], which a crate could otherwise implement for a `Slice2d` of its own type.
pub trait Writable {}

/// Where the elements of a [`Source`] are.
///
/// # Safety
///
/// The address of each position within the size must be valid for `platform::load`, and in a [`Destination`] for
/// `platform::store`. It must be in shared memory if `IS_SHARED`.
pub unsafe trait Addressed<T>: Copy {
    /// Whether the elements are known to be in shared memory.
    const IS_SHARED: bool;
    /// Whether all of a row's elements are adjacent. If not, only those within each aligned 16 bytes are.
    const IS_LINEAR: bool = true;

    /// The width and the height.
    fn size(self) -> (usize, usize);

    /// The address of the element at `corner` plus `offset`, without a check. The first is best the part that differs
    /// among lanes, and the second a constant.
    fn address(self, corner: (usize, usize), offset: (usize, usize)) -> *mut T;

    /// A number with every low bit that the address of column `x` has in any row, of the lowest four.
    fn address_bits(self, x: usize) -> usize;

    /// Whether the rectangle of this size at `(x, y)` lies inside the view. It must not be empty.
    #[inline(always)]
    fn contains(self, (x, y): (usize, usize), (width, height): (usize, usize)) -> bool {
        let fits = |start: usize, len: usize, end: usize| start < end.saturating_sub(len.wrapping_sub(1));
        fits(x, width, self.size().0) & fits(y, height, self.size().1)
    }

    /// Returns a test of whether an element is inside the view, which takes its offset from `origin` plus `corner`. Each part of
    /// the offset must be below 2^16.
    #[inline(always)]
    fn test_from(self, origin: (usize, usize), corner: (usize, usize)) -> impl Fn((usize, usize)) -> bool {
        let room = |end: usize, origin, corner| end.saturating_sub(origin).saturating_sub(corner).min(1 << 16) as u32;
        let (width, height) = (room(self.size().0, origin.0, corner.0), room(self.size().1, origin.1, corner.1));
        move |(x, y)| ((x as u32) < width) & ((y as u32) < height)
    }
}

/// Implements [`Source`] for views of rows with a pitch. Each says whether it is in shared memory, and whether it is sure to
/// start at a multiple of 16 bytes.
macro_rules! pitched {
    ($([$($generics:tt)*] $view:ty: $is_shared:expr, $is_aligned:expr;)*) => {$(
        impl<T: Pod, $($generics)*> Source<T> for $view {}

        // SAFETY: these are the view's own elements. Only `Cells2d` and `Shared2d` are destinations.
        unsafe impl<T: Pod, $($generics)*> Addressed<T> for $view {
            const IS_SHARED: bool = $is_shared;

            #[inline(always)]
            fn size(self) -> (usize, usize) {
                (self.width(), self.height())
            }

            #[inline(always)]
            fn address(self, corner: (usize, usize), offset: (usize, usize)) -> *mut T {
                let (start, pitch) = self.raw_parts();
                let step = |from: *const T, (x, y): (usize, usize)| from.wrapping_add(y.wrapping_mul(pitch)).wrapping_add(x);
                step(step(start, corner), offset).cast_mut()
            }

            #[inline(always)]
            fn address_bits(self, x: usize) -> usize {
                let (start, pitch) = self.raw_parts();
                (if $is_aligned { 0 } else { start.addr() }) | (pitch | x).wrapping_mul(size_of::<T>())
            }
        }
    )*};
}

pitched! {
    [] Slice2d<'_, T>: false, false;
    [S: Space] Cells2d<'_, T, S>: matches!(S::SCOPE, Scope::Block), false;
    [const W: usize, const H: usize] Shared2d<'_, T, W, H>: true, true;
}

impl<T: Pod, S: Space> Destination<T> for Cells2d<'_, T, S> {}
impl<T: Pod, const W: usize, const H: usize> Destination<T> for Shared2d<'_, T, W, H> {}
impl<T, S: Space> Writable for Cells2d<'_, T, S> {}
impl<T, const W: usize, const H: usize> Writable for Shared2d<'_, T, W, H> {}
