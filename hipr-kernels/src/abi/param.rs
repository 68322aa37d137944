//! How each kind of kernel parameter is rebuilt from its words.

use core::marker::PhantomData;

use super::{HIDDEN_WORDS, Layout, Shape, Word};
use crate::memory::view_len;
use crate::platform::Share;
use crate::{DeviceCopy, Grid, Shared};

/// `X` with `'static` for its lifetimes, written `Kind<fn(&()) -> X>`. The host's arguments are matched
/// to parameters by it.
pub type Kind<F> = <F as Returns>::Output;

/// What a function returns when given a `'static` reference.
pub trait Returns {
    /// That type.
    type Output;
}

impl<F: FnOnce(&'static ()) -> R, R> Returns for F {
    type Output = R;
}

/// A kernel parameter of type `X`: `impl Param<Kind> for fn(X)`.
///
/// The macro cannot tell whether `Disjoint<f32>` or an alias hides a lifetime. Inside a function
/// pointer type it need not: elided lifetimes become higher-ranked. That also keeps `&[T]` apart from
/// the blanket over values, and leaves `&'static [T]`, which could outlive the launch, with no impl.
/// The [`Kind`] is there for the orphan rule, so that a user's struct can be a parameter.
///
/// # Safety
///
/// `decode` must take exactly the words that `SHAPE` lists, and use each only as its [`Word`] allows.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take this parameter",
    label = "not a kernel parameter",
    note = "a kernel takes `DeviceCopy` values, `&[T]`, `Disjoint<T>`, `Disjoint2d<T>`, `Cells<T>`, `Shared<T, N>`, \
            `SharedSlice<T>`, surfaces, `Grid` and structs with `#[derive(KernelArgs)]`",
    note = "for `&mut [T]` write `Disjoint<T>`, in which each thread has its own elements, or `Cells<T>`",
    note = "`Cells` and `Shared` hold `Pod` types only, and no view can be `'static`"
)]
pub unsafe trait Param<Kind> {
    /// `X` as the body gets it.
    type Value<'launch>;
    /// Whether it gives the launch a default grid.
    type Grid: GridState;
    /// The words it takes.
    const SHAPE: Shape;
    /// The layout of the user's type in it.
    const LAYOUT: Layout;

    /// Takes its words.
    ///
    /// # Safety
    ///
    /// The next words must be those of an argument of this kind, and each thread decodes them once.
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch>;
}

/// The kinds for which the host passes nothing. The macro must go by a parameter's spelling to leave it
/// out of the launcher, and checks its guess with this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has the name of a parameter that the host does not pass, but is another type",
    label = "write it as a path, such as `self::Grid`"
)]
pub trait Implicit {
    /// What the launcher binds in its place.
    const ARGUMENT: () = ();
}

impl Implicit for Grid<'_> {}
impl<T, const N: usize> Implicit for Shared<'_, T, N> {}

/// A cursor over a launch's words.
pub struct Words<'launch> {
    next: *const u64,
    pub(crate) share: Share,
    launch: PhantomData<&'launch ()>,
}

impl<'launch> Words<'launch> {
    /// Starts at the first parameter. Borrowing `words` ends the launch's lifetime with the caller's
    /// frame, so that a body that wants `'static` views does not compile.
    ///
    /// # Safety
    ///
    /// `words` must be as [`Entry::run`](super::Entry::run) requires.
    #[inline(always)]
    pub unsafe fn new(words: &'launch *const u64) -> Self {
        // SAFETY: the hidden words come first.
        unsafe { Self { next: words.add(HIDDEN_WORDS), share: Share::new(*words), launch: PhantomData } }
    }

    /// Takes the words of one value.
    ///
    /// # Safety
    ///
    /// They must hold a `T`.
    #[inline(always)]
    pub(crate) unsafe fn take<T>(&mut self) -> T {
        // SAFETY: the caller's promise. Words are only 8-aligned, and `T` may want more.
        unsafe {
            let value = self.next.cast::<T>().read_unaligned();
            self.next = self.next.add(size_of::<T>().div_ceil(8));
            value
        }
    }
}

/// Whether a launch knows its grid: [`GridKnown`] or [`GridUnknown`].
pub trait GridState {
    /// Known if either is.
    type Or<Other: GridState>: GridState;
}

/// Marks a launch that has a grid, given or by default.
#[derive(Clone, Copy, Debug)]
pub struct GridKnown;

/// Marks a launch that still needs `.blocks(..)` or `.threads(..)`.
#[derive(Clone, Copy, Debug)]
pub struct GridUnknown;

impl GridState for GridKnown {
    type Or<Other: GridState> = Self;
}

impl GridState for GridUnknown {
    type Or<Other: GridState> = Other;
}

// SAFETY: a value's bytes fill whole words of bits.
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<T> for fn(T) {
    type Value<'launch> = T;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Bits(size_of::<T>().div_ceil(8));
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode(words: &mut Words<'_>) -> T {
        // SAFETY: the host wrote a `T`, whose layout is the same here.
        unsafe { words.take() }
    }
}

// SAFETY: an address that is only read through, and a length.
#[allow(coherence_leak_check, reason = "no `DeviceCopy` type is a reference")]
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<&'static [T]> for fn(&[T]) {
    type Value<'launch> = &'launch [T];
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[Word::Read { align: align_of::<T>() as u32 }, Word::Bits]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> &'launch [T] {
        // SAFETY: the host borrowed these elements for reading until the launch ends.
        unsafe { core::slice::from_raw_parts(words.take(), view_len::<T>(words.take())) }
    }
}

/// Raw pointers are parameters of `unsafe fn` kernels only, so the macro looks them up under that type.
macro_rules! pointer_param {
    ($($pointer:ty),*) => {$(
        // SAFETY: one address, about which nothing is assumed.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: DeviceCopy> Param<$pointer> for unsafe fn($pointer) {
            type Value<'launch> = $pointer;
            type Grid = GridUnknown;
            const SHAPE: Shape = Shape::Words(&[Word::Racy { align: 1 }]);
            const LAYOUT: Layout = T::LAYOUT;

            #[inline(always)]
            unsafe fn decode(words: &mut Words<'_>) -> $pointer {
                // SAFETY: the host wrote an address.
                unsafe { words.take() }
            }
        }
    )*};
}
pointer_param!(*const T, *mut T);
