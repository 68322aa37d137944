//! What a closure can capture, and how each kind reaches a kernel.

use hipr_kernels::abi::{Layout, Param, Parameter, Shape, Words};
use hipr_kernels::{DeviceCopy, Slice2d, Slice3d};

#[cfg(not(hipr_device))]
use crate::runtime::{__private::Arguments, Argument, View, View2d, View3d};

/// One capture of a closure, or a list of them: `(A, (B, ()))`.
///
/// # Safety
///
/// `bind` must add the words that `SHAPE` lists and `decode` takes, and borrow the memory that they point into.
pub unsafe trait Captured: Copy {
    /// What the closure holds in a kernel. It must give no access to memory, other than through [`see`](Self::see).
    type Held: Copy;
    /// What the captured name means in the closure's body.
    type Seen<'call>;
    /// The capture's words.
    const SHAPE: Shape;
    /// The layout of the values that the capture holds or points to.
    const LAYOUT: Layout;

    /// Rebuilds the capture from the next words.
    ///
    /// # Safety
    ///
    /// The next words must be this capture's, and the result must not be used after the launch.
    unsafe fn decode(words: &mut Words<'_>) -> Self::Held;

    /// Returns the capture as the closure's body has it.
    fn see(held: &Self::Held) -> Self::Seen<'_>;

    /// Adds the capture to a launch's arguments.
    #[cfg(not(hipr_device))]
    fn bind<'a>(self, arguments: &mut Arguments<'a>)
    where
        Self: 'a;
}

/// The decoded form of the capture `C`.
pub struct Held<C: Captured>(C::Held);

impl<C: Captured> Clone for Held<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Captured> Copy for Held<C> {}

impl<C: Captured> Held<C> {
    /// Wraps what [`Captured::decode`] returned.
    #[inline(always)]
    pub(super) fn new(held: C::Held) -> Self {
        Self(held)
    }

    /// Returns the captures as the closure's body has them.
    #[inline(always)]
    pub fn see(&self) -> C::Seen<'_> {
        C::see(&self.0)
    }
}

// SAFETY: the empty list has no words.
unsafe impl Captured for () {
    type Held = ();
    type Seen<'call> = ();
    const SHAPE: Shape = Shape::Bits(0);
    const LAYOUT: Layout = Layout::NONE;

    unsafe fn decode(_: &mut Words<'_>) {}

    fn see((): &()) {}

    #[cfg(not(hipr_device))]
    fn bind<'a>(self, _: &mut Arguments<'a>)
    where
        Self: 'a,
    {
    }
}

// SAFETY: each method takes the first capture and then the rest, in the order of `SHAPE`.
unsafe impl<First: Captured, Rest: Captured> Captured for (First, Rest) {
    type Held = (First::Held, Rest::Held);
    type Seen<'call> = (First::Seen<'call>, Rest::Seen<'call>);
    const SHAPE: Shape = Shape::Fields(&[
        Parameter { name: "a closure's capture", shape: First::SHAPE, layout: First::LAYOUT },
        Parameter { name: "a closure's capture", shape: Rest::SHAPE, layout: Rest::LAYOUT },
    ]);
    const LAYOUT: Layout = Layout::NONE.field(0, First::LAYOUT).field(1, Rest::LAYOUT);

    #[inline(always)]
    unsafe fn decode(words: &mut Words<'_>) -> Self::Held {
        // SAFETY: the next words are the first capture's, and then the rest's.
        unsafe { (First::decode(words), Rest::decode(words)) }
    }

    #[inline(always)]
    fn see((first, rest): &Self::Held) -> Self::Seen<'_> {
        (First::see(first), Rest::see(rest))
    }

    #[cfg(not(hipr_device))]
    fn bind<'a>(self, arguments: &mut Arguments<'a>)
    where
        Self: 'a,
    {
        self.0.bind(arguments);
        self.1.bind(arguments);
    }
}

/// Defines each capture that is a copy of a value. A row has its type and its layout, and how the body sees it.
macro_rules! values {
    ($($(#[$doc:meta])* $name:ident[$($argument:ident),*][$($more:tt)*]($value:ty), $layout:expr, $seen:ty, |$held:ident| $see:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[cfg_attr(hipr_device, allow(dead_code, reason = "only the host binds arguments"))]
        pub struct $name<T, $($more)*>(pub(super) $value);

        // SAFETY: the words are the bytes of a value that is made of `DeviceCopy` ones, and so borrows no memory.
        unsafe impl<T: DeviceCopy, $($more)*> Captured for $name<$($argument),*> {
            type Held = $value;
            type Seen<'call> = $seen;
            const SHAPE: Shape = Shape::Bits(size_of::<$value>().div_ceil(8));
            const LAYOUT: Layout = $layout;

            #[inline(always)]
            unsafe fn decode(words: &mut Words<'_>) -> $value {
                // SAFETY: the host wrote such a value, and the build has compared its layouts.
                unsafe { words.take() }
            }

            #[inline(always)]
            fn see($held: &$value) -> Self::Seen<'_> {
                $see
            }

            #[cfg(not(hipr_device))]
            fn bind<'a>(self, arguments: &mut Arguments<'a>) where Self: 'a {
                arguments.value(self.0);
            }
        }
    )*};
}

values! {
    /// A captured `T`.
    Value[T][](T), T::LAYOUT, T, |held| *held;
    /// A captured `&T`, of which the kernel has a copy.
    Reference[T][](T), T::LAYOUT, &'call T, |held| held;
    /// A captured array that is not itself `DeviceCopy`.
    Values[T, N][const N: usize]([T; N]), Layout::of::<[T; N]>().field(0, T::LAYOUT), [T; N], |held| *held;
    /// A captured `Option`.
    Maybe[T][](Option<T>), Layout::option::<T>(core::marker::PhantomData, T::LAYOUT), Option<T>, |held| *held;
}

/// Defines each capture that borrows memory to read. A row has the host's view, and then the kernel's with the lifetimes
/// `'static`, `'_` and `'call`.
macro_rules! views {
    ($($(#[$doc:meta])* $name:ident($host:ident): $kind:ty, $view:ty, $seen:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'view, T>(
            #[cfg(not(hipr_device))] pub(super) $host<'view, T>,
            #[cfg(hipr_device)] core::marker::PhantomData<&'view T>,
        );

        // SAFETY: the words are those of a parameter of the kernel's view, whose own `impl`s bind and decode them.
        unsafe impl<T: DeviceCopy> Captured for $name<'_, T> {
            type Held = $kind;
            type Seen<'call> = $seen;
            const SHAPE: Shape = <fn($view) as Param<$kind>>::SHAPE;
            const LAYOUT: Layout = T::LAYOUT;

            #[inline(always)]
            unsafe fn decode(words: &mut Words<'_>) -> $kind {
                // SAFETY: the next words are this view's. Only its lifetime changes, and `see` shortens that again.
                unsafe { core::mem::transmute::<$view, $kind>(<fn($view) as Param<$kind>>::decode(words)) }
            }

            #[inline(always)]
            fn see(held: &Self::Held) -> Self::Seen<'_> {
                *held
            }

            #[cfg(not(hipr_device))]
            fn bind<'a>(self, arguments: &mut Arguments<'a>)
            where
                Self: 'a,
            {
                <$host<'a, T> as Argument<'a, $kind>>::bind(self.0, arguments);
            }
        }
    )*};
}

views! {
    /// A captured buffer or view.
    Elements(View): &'static [T], &[T], &'call [T];
    /// A captured view of rows.
    Rows(View2d): Slice2d<'static, T>, Slice2d<'_, T>, Slice2d<'call, T>;
    /// A captured view of layers.
    Layers(View3d): Slice3d<'static, T>, Slice3d<'_, T>, Slice3d<'call, T>;
}
