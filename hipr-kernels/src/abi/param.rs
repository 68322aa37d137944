//! How each kind of kernel parameter is rebuilt from its words.

use core::marker::PhantomData;

use super::{HIDDEN_WORDS, Layout, MAX_SIDE, Shape, Word};
use crate::memory::view_len;
use crate::platform::Share;
use crate::{DeviceCopy, Grid, Shared, Shared2d};

/// The kind of a parameter type `X`, which is `X` with `'static` for each of its lifetimes. It is written
/// `Kind<fn(&()) -> X>`. The host's arguments are matched to parameters by their kinds.
///
/// `CHECKED` is a constant that has already required `X` to be a parameter. If that failed, rustc takes the constant, and
/// so the kind, for an error that it has reported. The mistake then gives no further errors.
pub type Kind<F, const CHECKED: bool = true> = <F as Returns<CHECKED>>::Output;

/// Names the return type of a function that is given a `'static` reference. [`Kind`] is built on it.
pub trait Returns<const CHECKED: bool> {
    /// The function's return type.
    type Output;
}

impl<F: FnOnce(&'static ()) -> R, R> Returns<true> for F {
    type Output = R;
}

/// How a kernel parameter of type `X` is passed. It is implemented as `impl Param<Kind> for fn(X)`.
///
/// `#[kernel]` cannot tell whether a type such as `Disjoint<f32>`, or an alias, hides a lifetime. Inside a function
/// pointer type it does not need to, since elided lifetimes become higher-ranked. That also keeps the impl for `&[T]`
/// apart from the blanket impl for values, and leaves `&'static [T]`, which could outlive the launch, with no impl. The
/// [`Kind`] parameter satisfies the orphan rule, so that a user's struct can be a kernel parameter.
///
/// # Safety
///
/// `decode` must take exactly the words that `SHAPE` lists, and use each only as its [`Word`] allows.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a parameter of type `{Kind}`",
    label = "not a kernel parameter",
    note = "a kernel takes `DeviceCopy` values, `&[T]`, `Slice2d<T>`, `Slice3d<T>`, the `Disjoint` views, `PerRow<T>`, \
            the `Cells` views, an array or an `Option` of one of those views, `Matrices<T>`, shared memory, surfaces, textures, \
            `Grid`, `Pipeline` and structs with `#[derive(KernelArgs)]`",
    note = "for `&mut [T]` write `Disjoint<T>`, in which each thread has its own elements, or `Cells<T>`",
    note = "a type of another crate must be `bytemuck::Pod`, so turn on that crate's `bytemuck` feature, as in \
            `glam = {{ version = \"..\", features = [\"bytemuck\"] }}`; for your own, `#[derive(DeviceCopy)]`",
    note = "a type parameter needs the bound `T: DeviceCopy`, and an array of it the bound `[T; N]: DeviceCopy`",
    note = "`Cells` and `Shared` hold `Pod` types only, and no view can be `'static`"
)]
pub unsafe trait Param<Kind> {
    /// What the `CHECKED` of [`Kind`] is made from.
    const CHECKED: bool = true;

    /// The type `X` as the kernel's body receives it, with the launch's lifetime.
    type Value<'launch>;
    /// [`GridKnown`] if the parameter gives the launch a default grid, and otherwise [`GridUnknown`].
    type Grid: GridState;
    /// The words that the parameter takes in the launch's arguments.
    const SHAPE: Shape;
    /// The layout of the user's type that the parameter holds or points to.
    const LAYOUT: Layout;

    /// Rebuilds the parameter from the next words, and advances `words` past them.
    ///
    /// # Safety
    ///
    /// The next words must be those of an argument of this kind, and each thread must decode them only once.
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch>;
}

/// The parameter kinds for which the host passes nothing.
///
/// `#[kernel]` has only a parameter's spelling to go by when it leaves the parameter out of the launcher, and it checks
/// that guess with this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has the name of a parameter that the host does not pass, but is another type",
    label = "write it as a path, such as `self::Grid`"
)]
pub trait Implicit {
    /// What the `CHECKED` of [`Kind`] is made from.
    const CHECKED: bool = true;
}

impl Implicit for Grid<'_> {}
impl<T, const N: usize> Implicit for Shared<'_, T, N> {}
impl<T, const W: usize, const H: usize> Implicit for Shared2d<'_, T, W, H> {}

/// A cursor over a launch's words.
pub struct Words<'launch> {
    next: *const u64,
    /// Which elements of each `Disjoint` belong to the calling thread.
    pub(crate) share: Share,
    launch: PhantomData<&'launch ()>,
}

impl<'launch> Words<'launch> {
    /// Makes a cursor at the first parameter.
    ///
    /// Borrowing `words` ties `'launch` to the caller's stack frame, so that a body which wants `'static` views does
    /// not compile.
    ///
    /// # Safety
    ///
    /// `words` must be as [`Entry::run`](super::Entry::run) requires.
    #[inline(always)]
    pub unsafe fn new(words: &'launch *const u64) -> Self {
        // SAFETY: the caller ensures that `words` points at the launch's words, which start with the hidden ones.
        unsafe { Self { next: words.add(HIDDEN_WORDS), share: Share::new(*words), launch: PhantomData } }
    }

    /// Reads a `T` from the next words, and advances past them.
    ///
    /// # Safety
    ///
    /// The next words must hold a valid `T`.
    #[inline(always)]
    pub unsafe fn take<T>(&mut self) -> T {
        // SAFETY: the caller ensures that the next words hold a `T`. The read is unaligned, since words are only
        // 8-aligned and `T` may need more.
        unsafe {
            let value = self.next.cast::<T>().read_unaligned();
            self.next = self.next.add(size_of::<T>().div_ceil(8));
            value
        }
    }

    /// Reads a side or a pitch from the next word, and advances past it.
    ///
    /// # Safety
    ///
    /// The next word must hold a number that is at most [`MAX_SIDE`].
    #[inline(always)]
    pub(crate) unsafe fn side(&mut self) -> u32 {
        // SAFETY: the caller ensures both. The hint tells the optimiser that a position a little past the edge fits in
        // 32 bits too.
        unsafe {
            let side = self.take::<usize>() as u32;
            core::hint::assert_unchecked(side as usize <= MAX_SIDE);
            side
        }
    }
}

/// The threads in a group that owns a row, from which the host works out the default grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupSize {
    /// This many.
    Threads(u32),
    /// Those of a wave.
    Wave,
    /// Those of a block.
    Block,
}

/// Whether a launch knows its grid: [`GridKnown`] or [`GridUnknown`].
pub trait GridState {
    /// [`GridKnown`] if either `Self` or `Other` is, and otherwise [`GridUnknown`].
    type Or<Other: GridState>: GridState;
}

/// Marks a launch that has a grid, either given explicitly or by default.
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

// SAFETY: `decode` takes the words in `SHAPE`, which are the value's size rounded up, and uses them only as bits.
#[diagnostic::do_not_recommend]
#[allow(coherence_leak_check, reason = "no `DeviceCopy` type holds a view")]
unsafe impl<T: DeviceCopy> Param<T> for fn(T) {
    type Value<'launch> = T;
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Bits(size_of::<T>().div_ceil(8));
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode(words: &mut Words<'_>) -> T {
        // SAFETY: the host wrote a `T`, and `DeviceCopy` ensures that its layout is the same on the device.
        unsafe { words.take() }
    }
}

// SAFETY: `decode` takes the two words in `SHAPE`: an address and a length. A shared slice only reads, as `Word::Read`
// requires.
#[allow(coherence_leak_check, reason = "no `DeviceCopy` type is a reference")]
#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> Param<&'static [T]> for fn(&[T]) {
    type Value<'launch> = &'launch [T];
    type Grid = GridUnknown;
    const SHAPE: Shape = Shape::Words(&[Word::Read { align: align_of::<T>() as u32 }, Word::length_of::<T>()]);
    const LAYOUT: Layout = T::LAYOUT;

    #[inline(always)]
    unsafe fn decode<'launch>(words: &mut Words<'launch>) -> &'launch [T] {
        // SAFETY: the words are the address and length of elements that the host has borrowed for reading until the
        // launch ends.
        unsafe { core::slice::from_raw_parts(words.take(), view_len::<T>(words.take())) }
    }
}

/// Makes raw pointers kernel parameters. Only an `unsafe fn` kernel may take one, so the impl is on `unsafe fn(..)`,
/// which is where `#[kernel]` looks it up.
macro_rules! pointer_param {
    ($($pointer:ty),*) => {$(
        // SAFETY: `decode` takes the one word in `SHAPE`, an address, and assumes nothing about what it points to.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: DeviceCopy> Param<$pointer> for unsafe fn($pointer) {
            type Value<'launch> = $pointer;
            type Grid = GridUnknown;
            const SHAPE: Shape = Shape::Words(&[Word::Racy { align: 1 }]);
            const LAYOUT: Layout = T::LAYOUT;

            #[inline(always)]
            unsafe fn decode(words: &mut Words<'_>) -> $pointer {
                // SAFETY: the host wrote an address in this word.
                unsafe { words.take() }
            }
        }
    )*};
}
pointer_param!(*const T, *mut T);
