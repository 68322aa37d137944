//! Closures as kernel parameters.
//!
//! A closure reaches a kernel as the words of its captures. Each thread decodes those, and passes them to a *maker*: a
//! function that captures nothing, and returns the user's closure. A [`Recipe`] is a type that knows both.
//!
//! On the host the recipe is a [`Written`], whose maker is the closure that `closure!` wrote. A GPU cannot name that, so
//! the compiler writes a recipe for it from the same tokens.

mod captured;
#[cfg(not(hipr_device))]
mod probe;

use core::marker::PhantomData;

pub use captured::*;
use hipr_kernels::abi::{GridUnknown, Layout, Param, Shape, Words};
#[cfg(not(hipr_device))]
pub use probe::*;
use sealed::Sealed;

#[cfg(not(hipr_device))]
use crate::runtime::{__private::Arguments, Argument};

/// A closure that a kernel can call. [`closure!`](crate::closure!) makes one.
///
/// Host code says what it takes and returns by a bound on [`Function`](Self::Function), from which the closure's
/// parameters get their types:
///
/// ```
/// use hipr::prelude::*;
///
/// #[kernel]
/// fn apply<T: DeviceCopy>(f: impl Fn(T) -> T, values: Disjoint<T>) {
///     for (_, value) in values {
///         *value = f(*value);
///     }
/// }
///
/// fn twice(gpu: &Device, values: &mut Buffer<i32>, f: impl Closure<Function: Fn(i32) -> i32>) -> hipr::Result<()> {
///     apply(f, &mut *values).launch(gpu)?;
///     apply(f, values).launch(gpu)
/// }
///
/// fn main() -> hipr::Result<()> {
///     let gpu = Device::best()?;
///     let mut values = gpu.upload(&[-2, 3])?;
///     twice(&gpu, &mut values, hipr::closure!(|x| x.pow(2)))?;
///     assert_eq!(values.to_vec()?, [16, 81]);
///     Ok(())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a closure that a kernel can call",
    label = "write `hipr::closure!(|..| ..)`",
    note = "a host function passes one on as `impl Closure<Function: Fn(..) -> ..>`"
)]
pub trait Closure: Copy + Sealed {
    /// The ordinary closure that the kernel gets.
    type Function: Copy;
    #[doc(hidden)]
    type Captures: Captured;

    #[doc(hidden)]
    fn make(held: Held<Self::Captures>) -> Self::Function;

    #[doc(hidden)]
    fn captures(self) -> Self::Captures;
}

mod sealed {
    pub trait Sealed {}

    impl<R> Sealed for super::DeviceClosure<R> {}
}

/// The type of every [`Closure`]. It borrows the buffers that it captures, and holds copies of the values.
#[derive(Clone, Copy)]
pub struct DeviceClosure<R>(R);

#[diagnostic::do_not_recommend]
impl<R: Recipe> Closure for DeviceClosure<R> {
    type Function = R::Function;
    type Captures = R::Captures;

    #[inline(always)]
    fn make(held: Held<R::Captures>) -> R::Function {
        R::make(held)
    }

    fn captures(self) -> R::Captures {
        self.0.captures()
    }
}

impl<R> core::fmt::Debug for DeviceClosure<R> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("DeviceClosure").finish_non_exhaustive()
    }
}

/// How one closure is passed to a kernel, and made there.
pub trait Recipe: Copy {
    /// The list of what the closure captures.
    type Captures: Captured;
    /// The user's closure.
    type Function: Copy;

    /// Makes the user's closure from its decoded captures.
    fn make(held: Held<Self::Captures>) -> Self::Function;

    /// Returns what the closure captured.
    fn captures(self) -> Self::Captures;
}

/// The host's recipe for a closure. The compiler reads these five arguments, in this order, from the type's name.
///
/// `Site` is a type that only one `closure!` defines. `Signature` is a function pointer with the closure's parameters
/// and result. `C` is the list of captures, `F` is the user's closure, and `Maker` returns an `F`.
pub struct Written<Site, Signature, C, F, Maker> {
    captures: C,
    types: Invariant<(Site, Signature, F, Maker)>,
}

/// A marker that is invariant in `T`. rustc carries a closure's bounds only between types that must be equal.
type Invariant<T> = PhantomData<fn(T) -> T>;

impl<Site, Signature, C: Copy, F, Maker> Clone for Written<Site, Signature, C, F, Maker> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Site, Signature, C: Copy, F, Maker> Copy for Written<Site, Signature, C, F, Maker> {}

impl<Site, Signature, C, F, Maker> Recipe for Written<Site, Signature, C, F, Maker>
where
    C: Captured,
    F: Copy,
    Maker: Copy + FnOnce(PhantomData<Site>, Held<C>) -> F,
{
    type Captures = C;
    type Function = F;

    #[inline(always)]
    fn make(held: Held<C>) -> F {
        const { assert!(size_of::<Maker>() == 0) };
        // SAFETY: a `Maker` has no bytes and is `Copy`. A `held` is decoded only in a launch that was given this recipe,
        // which `Draft` makes only from a `Maker`.
        unsafe { core::mem::zeroed::<Maker>()(PhantomData, held) }
    }

    fn captures(self) -> C {
        self.captures
    }
}

/// A closure whose captures are known, and whose body is still to be checked.
pub struct Draft<Site, Signature, C, F, Maker>(Written<Site, Signature, C, F, Maker>);

impl<Site, Signature, C: Captured, F, Maker> Draft<Site, Signature, C, F, Maker> {
    /// Starts the closure of `Site`.
    ///
    /// # Safety
    ///
    /// The compiler must have been given the same closure under the name of `Site`.
    pub unsafe fn new(_: PhantomData<Site>, captures: C) -> Self {
        Self(Written { captures, types: PhantomData })
    }

    /// Stands for the finished closure in code that never runs. rustc then matches it to the bounds of whatever takes it
    /// before it checks the body, and so knows the types of the parameters there.
    pub fn placeholder(&self) -> DeviceClosure<Written<Site, Signature, C, F, Maker>> {
        unreachable!()
    }

    /// Returns `maker`, whose parameters get their types from this bound.
    pub fn maker(&self, maker: Maker) -> Maker
    where
        Maker: FnOnce(PhantomData<Site>, Held<C>) -> F,
    {
        maker
    }
}

/// Defines the method that finishes a [`Draft`], for each number of parameters.
macro_rules! finishers {
    ($($name:ident($($parameter:ident)*))*) => {$(
        impl<Site, $($parameter,)* R, C, F, Maker> Draft<Site, fn($($parameter),*) -> R, C, F, Maker> {
            /// Returns the finished closure. Its bound gives `Signature` the closure's types.
            pub fn $name(self, _: Maker) -> DeviceClosure<Written<Site, fn($($parameter),*) -> R, C, F, Maker>>
            where
                F: FnOnce($($parameter),*) -> R,
            {
                DeviceClosure(self.0)
            }
        }
    )*};
}

finishers! {
    with_0() with_1(A) with_2(A B) with_3(A B D) with_4(A B D E) with_5(A B D E G) with_6(A B D E G H)
    with_7(A B D E G H I) with_8(A B D E G H I J) with_9(A B D E G H I J K) with_10(A B D E G H I J K L)
    with_11(A B D E G H I J K L M) with_12(A B D E G H I J K L M N)
}

/// The kind of a kernel's parameter that is the [`Closure`] `F`.
pub struct Callable<F>(PhantomData<F>);

// SAFETY: `decode` takes the words of the captures, which is all that `SHAPE` lists.
#[diagnostic::do_not_recommend]
unsafe impl<F: Closure> Param<Callable<F>> for fn(Callable<F>) {
    type Value<'launch> = F::Function;
    type Grid = GridUnknown;
    const SHAPE: Shape = F::Captures::SHAPE;
    const LAYOUT: Layout = F::Captures::LAYOUT;

    #[inline(always)]
    unsafe fn decode(words: &mut Words<'_>) -> F::Function {
        // SAFETY: the next words are those that the closure's captures bound.
        F::make(Held::new(unsafe { F::Captures::decode(words) }))
    }
}

// SAFETY: the captures add the words that they decode, and borrow their memory.
#[cfg(not(hipr_device))]
#[diagnostic::do_not_recommend]
unsafe impl<'a, F: Closure + 'a> Argument<'a, Callable<F>> for F {
    fn bind(self, arguments: &mut Arguments<'a>) {
        self.captures().bind(arguments);
    }
}
