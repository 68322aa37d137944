//! What the host passes for each kind of kernel parameter.

use std::cell::Cell;
use std::mem::{self, MaybeUninit};

use bytemuck::Pod;
use hipr_kernels::abi::{Geometry, HIDDEN_WORDS};
use hipr_kernels::surface::{Plane, ReadOnly, ReadWrite, Shape, Surface, Texel};
use hipr_kernels::{Cells, DeviceCopy, Disjoint, Grid, PerRow, RowGroup, Shared, Shared2d, SharedSlice};
use smallvec::SmallVec;

use super::compact::Demand;
use super::grid::Cover;
use super::matrix::MatrixWords;
use crate::runtime::backend::Word;
use crate::runtime::common::{Error, Result};
use crate::runtime::memory::array::{Array, Array2d, Region, RegionMut};
use crate::runtime::memory::{Buffer, DevicePtr, Pinned, Span, Use, View, ViewMut};
use crate::runtime::schedule::Mode;

/// What the host can pass for a kernel parameter of type `P`.
///
/// | `P` | The host passes |
/// |---|---|
/// | a `DeviceCopy` type | a value |
/// | `&[T]` | `&Buffer<T>`, a [`View`] or `&Pinned<T>` |
/// | `Slice2d<T>`, `Slice3d<T>` | a [`View2d`](crate::View2d), a [`View3d`](crate::View3d) |
/// | `Matrices<T>` | either of those |
/// | `Disjoint<T>`, `PerRow<T, G>` | `&mut Buffer<T>`, a [`ViewMut`] or `&mut Pinned<T>` |
/// | `Disjoint2d<T>`, `DisjointRows<T, G>` | a [`ViewMut2d`](crate::ViewMut2d) |
/// | `Disjoint3d<T>` | a [`ViewMut3d`](crate::ViewMut3d) |
/// | `Cells<T>` | `&mut Buffer<T>` or a [`ViewMut`] |
/// | `Cells2d<T>`; `Cells3d<T>` | a [`ViewMut2d`](crate::ViewMut2d); that or a [`ViewMut3d`](crate::ViewMut3d) |
/// | an array of one of those views | an array of what the view takes |
/// | an `Option` of one of those views | `None`, `Some` of the first in the view's row, or an [`Optional`](crate::Optional) |
/// | `Surface2d<P>`, `SurfaceMut2d<P>` and the like | `&Array2d<P>`, `&mut Array2d<P>` |
/// | `Plane<P>`, `PlaneMut<P>` | `&Array2d<P>` or a [`Region`]; `&mut Array2d<P>` or a [`RegionMut`] |
/// | `Texture2d<P>` and the like | `&Array2d<P>` |
/// | `Mipmap2d<P>` and the like | a reference to a slice, a `Vec` or an array of `Array2d<P>` |
/// | `CommonCells<T>` | a [`CommonView`](crate::CommonView) |
/// | `SharedSlice<T>` | its length |
/// | `*const T`, `*mut T` | what `&[T]` and `Disjoint<T>` take, or an untracked [`DevicePtr`] |
///
/// # Safety
///
/// `bind` must add exactly the words that `P` reads, and borrow all the memory that they point into.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a kernel parameter of type `{P}`",
    label = "the kernel takes `{P}` here",
    note = "pass `&buffer` for `&[T]`, `&mut buffer` for `Disjoint<T>` and `Cells<T>`, `buffer.rows(width)?` for \
            `Slice2d<T>`, `buffer.rows_mut(width)?` for `Disjoint2d<T>` and `DisjointRows<T, G>`, a length for `SharedSlice<T>`, and a value for a parameter of its own type",
    note = "pass `&array` for a surface or a texture, `&mut array` for a `SurfaceMut`, an array or a `Region` for a \
            `Plane`, and a slice of arrays for a `Mipmap`",
    note = "`device.upload(&elements)?` makes a buffer from the host's data"
)]
pub unsafe trait Argument<'a, P> {
    #[doc(hidden)]
    fn bind(self, arguments: &mut Arguments<'a>);
}

thread_local! {
    /// The emptied vectors of this thread's last launch, whose capacity the next launch reuses. Inline storage would
    /// avoid allocation too, but would be copied whenever a launch is moved.
    static SPARE: Cell<(Vec<Word>, Vec<Use<'static>>)> = const { Cell::new((Vec::new(), Vec::new())) };
}

/// The words of one launch, and what they borrow.
#[doc(hidden)]
pub struct Arguments<'a> {
    pub(crate) words: Vec<Word>,
    pub(crate) uses: Vec<Use<'a>>,
    /// Bit `i` is set if the kernel may use atomics on `uses[i]`. Bit 63 covers all the uses from index 63 on.
    atomic: u64,
    /// The bytes of the `SharedSlice`s.
    pub(crate) dynamic_shared: usize,
    /// The output that the default grid covers, if the kernel has one.
    pub(crate) cover: Option<Cover>,
    pub(crate) demand: Demand,
    /// The indices of the words that will hold the address of a cooperative launch's `GridMemory`.
    pub(crate) grid_words: SmallVec<[u16; 4]>,
    /// The index of the first word of each `Membership`, which tells a grid its place in a multi-grid.
    pub(crate) membership_words: SmallVec<[u16; 4]>,
    pub(crate) matrix_words: Option<Box<MatrixWords>>,
    /// Why an argument cannot be passed, if one cannot. Its words are then meaningless, and the launch must fail.
    pub(crate) refusal: Option<Box<Error>>,
}

impl<'a> Arguments<'a> {
    /// Starts an empty list of arguments, with placeholders for the hidden words.
    #[inline]
    #[allow(clippy::new_without_default, reason = "only the macros call it")]
    pub fn new() -> Self {
        let (mut words, uses) = SPARE.try_with(Cell::take).unwrap_or_default();
        words.extend([MaybeUninit::new(0); HIDDEN_WORDS]);
        Self {
            words,
            uses,
            atomic: 0,
            dynamic_shared: 0,
            cover: None,
            demand: Demand::Any,
            grid_words: SmallVec::new(),
            membership_words: SmallVec::new(),
            matrix_words: None,
            refusal: None,
        }
    }

    #[inline]
    pub(crate) fn word(&mut self, word: usize) {
        self.words.push(MaybeUninit::new(word as u64));
    }

    /// Adds the bytes of `value`, in as many words as they need.
    #[inline]
    pub(crate) fn value<T: Copy>(&mut self, value: T) {
        let start = self.words.len();
        (0..size_of::<T>().div_ceil(8)).for_each(|_| self.word(0));
        // SAFETY: the words just added have room for a `T`, and as `MaybeUninit`s they may hold its padding.
        unsafe { self.words[start..].as_mut_ptr().cast::<T>().write_unaligned(value) };
    }

    /// Adds the bytes of a value, or else makes the launch fail with the error.
    pub(super) fn value_or_refusal<T: Copy>(&mut self, value: Result<T>) {
        match value {
            Ok(value) => self.value(value),
            Err(error) => {
                self.value(MaybeUninit::<T>::zeroed());
                self.refusal.get_or_insert(Box::new(error));
            }
        }
    }

    /// Adds the address of a span, and borrows it.
    #[inline]
    pub(crate) fn address(&mut self, span: Span<'a>, mode: Mode) {
        self.word(span.address());
        self.demand.add_memory(span.bytes);
        self.uses.push(Use { span, mode });
    }

    /// Adds the address and the length of a view, and borrows it.
    #[inline]
    pub(super) fn slice<T: DeviceCopy>(&mut self, view: View<'a, T>, mode: Mode) {
        self.address(view.span, mode);
        self.word(view.len());
    }

    /// Adds the words of a surface, and borrows its array.
    fn surface<P: Texel, S: Shape>(&mut self, array: &'a Array<P, S>, mode: Mode) {
        self.value(array.raw_surface());
        self.uses.push(Use { span: array.span(), mode });
    }

    /// Adds the words of a plane, and borrows its region.
    fn plane<P: Texel>(&mut self, region: Region<'a, P>, mode: Mode) {
        self.value_or_refusal(region.raw_plane());
        self.uses.push(Use { span: region.span, mode });
    }

    /// Notes an output whose elements are shared among threads.
    #[inline]
    pub(crate) fn add_output(&mut self, output: Cover) {
        self.demand.add_output(output);
        self.offer_cover(output);
    }

    /// Notes one of the kernel's outputs for the default grid. The default grid covers the first output that is not empty, because an empty
    /// grid would leave the later ones unwritten.
    #[inline]
    fn offer_cover(&mut self, output: Cover) {
        if self.cover.is_none_or(Cover::is_empty) {
            self.cover = Some(output);
        }
    }

    /// Notes that the kernel may use atomics on the memory that is borrowed next.
    #[inline]
    pub(super) fn expect_atomics(&mut self) {
        self.atomic |= 1 << self.uses.len().min(63);
    }

    /// The memory that the kernel may use atomics on.
    pub(crate) fn atomic_spans(&self) -> impl Iterator<Item = Span<'a>> {
        let uses = self.uses.iter().enumerate();
        uses.filter(|&(index, _)| self.atomic >> index.min(63) & 1 == 1).map(|(_, usage)| usage.span)
    }
}

impl Drop for Arguments<'_> {
    #[inline]
    fn drop(&mut self) {
        let (mut words, mut uses) = (mem::take(&mut self.words), mem::take(&mut self.uses));
        words.clear();
        uses.clear();
        // SAFETY: only the lifetime changes, and the list is empty.
        let uses = unsafe { mem::transmute::<Vec<Use<'_>>, Vec<Use<'static>>>(uses) };
        _ = SPARE.try_with(|spare| spare.set((words, uses)));
    }
}

// SAFETY: a value's words are its bytes, and a `DeviceCopy` value borrows no memory.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: DeviceCopy> Argument<'a, T> for T {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.value(self);
    }
}

/// Implements [`Argument`] for one parameter type and a list of host types. Each host type is converted to a view,
/// which the closure-like body binds.
macro_rules! views {
    ($parameter:ty, $generics:tt, [$($host:ty),*], |$arguments:ident, $view:ident: $type:ident| $bind:block) => {$(
        views!($parameter, $generics, for $host, |$arguments, $view: $type| $bind);
    )*};
    ($parameter:ty, [$($generics:tt)*], for $host:ty, |$arguments:ident, $view:ident: $type:ident| $bind:block) => {
        // SAFETY: each body adds the words that the parameter type documents, and borrows the view that they point
        // into.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, $($generics)*> Argument<'a, $parameter> for $host {
            fn bind(self, $arguments: &mut Arguments<'a>) {
                let $view = View::from($type::<'a, T>::from(self));
                $bind
            }
        }
    };
}

views!(
    &'static [T],
    [T: DeviceCopy],
    [&'a Buffer<T>, &'a mut Buffer<T>, &'a Pinned<T>, View<'a, T>, &'a View<'_, T>, &'a ViewMut<'_, T>],
    |arguments, view: View| { arguments.slice(view, Mode::Read) }
);

views!(
    Disjoint<'static, T>,
    [T: DeviceCopy],
    [&'a mut Buffer<T>, &'a mut Pinned<T>, ViewMut<'a, T>, &'a mut ViewMut<'_, T>],
    |arguments, view: ViewMut| {
        arguments.slice(view, Mode::Modify);
        arguments.add_output(Cover::Elements(view.len()));
    }
);

views!(
    PerRow<'static, T, G>,
    [T: DeviceCopy, G: RowGroup],
    [&'a mut Buffer<T>, &'a mut Pinned<T>, ViewMut<'a, T>, &'a mut ViewMut<'_, T>],
    |arguments, view: ViewMut| {
        arguments.slice(view, Mode::Modify);
        arguments.add_output(Cover::Rows(view.len(), G::SIZE));
    }
);

views!(
    Cells<'static, T>,
    [T: DeviceCopy + Pod],
    [&'a mut Buffer<T>, ViewMut<'a, T>, &'a mut ViewMut<'_, T>],
    |arguments, view: ViewMut| {
        arguments.expect_atomics();
        arguments.slice(view, Mode::Modify);
    }
);

views!(
    *const T,
    [T: DeviceCopy],
    [&'a Buffer<T>, &'a Pinned<T>, View<'a, T>],
    |arguments, view: View| { arguments.address(view.span, Mode::Read) }
);

views!(
    *mut T,
    [T: DeviceCopy],
    [&'a mut Buffer<T>, &'a mut Pinned<T>, ViewMut<'a, T>],
    |arguments, view: ViewMut| { arguments.address(view.span, Mode::Modify) }
);

// SAFETY: the slices do not overlap, and the launch fails if their sum, which saturates, is more than the device has.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: Pod> Argument<'a, SharedSlice<'static, T>> for usize {
    fn bind(self, arguments: &mut Arguments<'a>) {
        const { assert!(align_of::<T>() <= 16, "the elements of a `SharedSlice` can be aligned to at most 16 bytes") };
        let offset = arguments.dynamic_shared.checked_next_multiple_of(16).unwrap_or(usize::MAX);
        arguments.dynamic_shared = offset.saturating_add(self.saturating_mul(size_of::<T>()));
        arguments.word(offset);
        arguments.word(self);
    }
}

// SAFETY: `Shared` reads one word, which is filled in on the device with an address in shared memory.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: Pod, const N: usize> Argument<'a, Shared<'static, T, N>> for () {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.word(0);
    }
}

// SAFETY: `Shared2d` reads one word, which is filled in on the device with an address in shared memory.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: Pod, const W: usize, const H: usize> Argument<'a, Shared2d<'static, T, W, H>> for () {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.word(0);
    }
}

// SAFETY: `Grid` reads one word, which `GridMemory::launch` fills in with the address of memory that it tracks.
#[diagnostic::do_not_recommend]
unsafe impl<'a> Argument<'a, Grid<'static>> for () {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.grid_words.push(arguments.words.len() as u16);
        arguments.word(0);
    }
}

// SAFETY: only an `unsafe` kernel takes a `*const T`, and whoever launches it answers for the memory.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T> Argument<'a, *const T> for DevicePtr<T> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.value(self.as_ptr());
        arguments.demand = Demand::Never;
    }
}

// SAFETY: only an `unsafe` kernel takes a `*mut T`, and whoever launches it answers for the memory.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T> Argument<'a, *mut T> for DevicePtr<T> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.value(self.as_ptr());
        arguments.demand = Demand::Never;
    }
}

// SAFETY: the words are a `RawSurface` of this array, which is borrowed for the kernel to read.
#[diagnostic::do_not_recommend]
unsafe impl<'a, P: Texel, S: Shape> Argument<'a, Surface<'static, P, S, ReadOnly>> for &'a Array<P, S> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        arguments.surface(self, Mode::Read);
    }
}

// SAFETY: the words are a `RawSurface` of this array, which is borrowed exclusively for the kernel to write.
#[diagnostic::do_not_recommend]
unsafe impl<'a, P: Texel, S: Shape> Argument<'a, Surface<'static, P, S, ReadWrite>> for &'a mut Array<P, S> {
    fn bind(self, arguments: &mut Arguments<'a>) {
        let [width, height, depth] = self.shape().extent();
        arguments.offer_cover(match S::GEOMETRY {
            Geometry::D1 => Cover::Elements(width),
            Geometry::D2 => Cover::Rectangle(width, height),
            Geometry::Layered1d => Cover::Rectangle(width, depth),
            Geometry::D3 | Geometry::Layered2d => Cover::Box([width, height, depth]),
        });
        arguments.surface(self, Mode::Modify);
    }
}

/// Implements [`Argument`] for the host types that convert to a region to read, and for those that convert to one to
/// write.
macro_rules! planes {
    ($($read:ty),*; $($written:ty),*) => {
        $(
            // SAFETY: the words are a `RawPlane` of this region, which is borrowed for the kernel to read.
            #[diagnostic::do_not_recommend]
            unsafe impl<'a, P: Texel> Argument<'a, Plane<'static, P, ReadOnly>> for $read {
                fn bind(self, arguments: &mut Arguments<'a>) {
                    arguments.plane(Region::from(self), Mode::Read);
                }
            }
        )*
        $(
            // SAFETY: the words are a `RawPlane` of this region, which is borrowed exclusively for the kernel to write.
            #[diagnostic::do_not_recommend]
            unsafe impl<'a, P: Texel> Argument<'a, Plane<'static, P, ReadWrite>> for $written {
                fn bind(self, arguments: &mut Arguments<'a>) {
                    let region = RegionMut::from(self).0;
                    let [width, height, _] = region.extent();
                    arguments.offer_cover(Cover::Rectangle(width, height));
                    arguments.plane(region, Mode::Modify);
                }
            }
        )*
    };
}
planes!(&'a Array2d<P>, Region<'a, P>; &'a mut Array2d<P>, RegionMut<'a, P>);
