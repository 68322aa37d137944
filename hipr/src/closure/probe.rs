//! Chooses how a closure captures a variable, by its type.
//!
//! The traits here overlap, so no one bound could choose among them. `closure!` instead calls `capture` on a [`Probe`]
//! behind several references. rustc removes them one by one, and takes the first trait that applies.

use std::marker::PhantomData;
use std::ops::Deref;

use hipr_kernels::DeviceCopy;
use hipr_kernels::abi::{Layout, Shape, Words};

use super::{Captured, Elements, Layers, Maybe, Reference, Rows, Value, Values};
use crate::runtime::__private::Arguments;
use crate::runtime::{Buffer, Pinned, View, View2d, View3d, ViewMut};

/// A variable that is about to be captured.
pub struct Probe<'p, V>(pub &'p V);

/// What a variable of type `V` becomes if it cannot be captured. It is not [`Allowed`], which is the only error that the
/// user then gets.
pub struct Refused<V>(PhantomData<V>);

impl<V> Clone for Refused<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Refused<V> {}

// SAFETY: it has no words, and nothing can be read from it.
unsafe impl<V> Captured for Refused<V> {
    type Held = ();
    type Seen<'call> = V;
    const SHAPE: Shape = Shape::Bits(0);
    const LAYOUT: Layout = Layout::NONE;

    unsafe fn decode(_: &mut Words<'_>) {}

    fn see((): &()) -> V {
        unreachable!("`closure!` does not compile with such a capture")
    }

    fn bind<'a>(self, _: &mut Arguments<'a>)
    where
        Self: 'a,
    {
    }
}

/// The captures other than [`Refused`].
pub trait Allowed {}

impl<T> Allowed for Value<T> {}
impl<T> Allowed for Reference<T> {}
impl<T, const N: usize> Allowed for Values<T, N> {}
impl<T> Allowed for Maybe<T> {}
impl<T> Allowed for Elements<'_, T> {}
impl<T> Allowed for Rows<'_, T> {}
impl<T> Allowed for Layers<'_, T> {}

/// The types that a closure can capture, other than those that are `DeviceCopy`.
pub trait Capture<'p> {
    /// The capture.
    type Captured: Captured;

    /// Copies the value, or borrows the memory.
    fn to_capture(&'p self) -> Self::Captured;
}

macro_rules! captures {
    ($([$($generics:tt)*] $variable:ty => $captured:ty, |$this:ident| $capture:expr;)*) => {$(
        impl<'p, $($generics)*> Capture<'p> for $variable {
            type Captured = $captured;

            fn to_capture(&'p self) -> $captured {
                let $this = self;
                $capture
            }
        }
    )*};
}

captures! {
    [T: DeviceCopy, const N: usize] [T; N] => Values<T, N>, |this| Values(*this);
    [T: DeviceCopy] Option<T> => Maybe<T>, |this| Maybe(*this);
    [T: DeviceCopy] Buffer<T> => Elements<'p, T>, |this| Elements(this.into());
    [T: DeviceCopy] Pinned<T> => Elements<'p, T>, |this| Elements(this.into());
    [T: DeviceCopy] ViewMut<'_, T> => Elements<'p, T>, |this| Elements(this.into());
    ['v, T: DeviceCopy] &'v Buffer<T> => Elements<'v, T>, |this| Elements((*this).into());
    ['v, T: DeviceCopy] View<'v, T> => Elements<'v, T>, |this| Elements(*this);
    ['v, T: DeviceCopy] View2d<'v, T> => Rows<'v, T>, |this| Rows(*this);
    ['v, T: DeviceCopy] View3d<'v, T> => Layers<'v, T>, |this| Layers(*this);
}

/// Defines one trait for each choice, from the first to the last.
macro_rules! choices {
    ($($name:ident[$($generics:tt)*] $probe:ty => $captured:ty, |$variable:ident| $capture:expr;)*) => {
        /// The traits whose method `capture` a `closure!` calls.
        pub mod choices {
            pub use super::{$($name as _),*};
        }
        $(
            #[doc = "One way to capture a variable."]
            pub trait $name {
                /// The capture.
                type Captured;

                /// Captures the variable.
                fn capture(&self) -> Self::Captured;
            }

            impl<'p, $($generics)*> $name for $probe {
                type Captured = $captured;

                fn capture(&self) -> $captured {
                    let $variable = self.0;
                    $capture
                }
            }
        )*
    };
}

choices! {
    ByCopy[T: DeviceCopy] &&&&&Probe<'p, T> => Value<T>, |variable| Value(*variable);
    ByKind[V: Capture<'p>] &&&&Probe<'p, V> => V::Captured, |variable| variable.to_capture();
    ByReference[T: DeviceCopy, V: Deref<Target = T>] &&&Probe<'p, V> => Reference<T>, |variable| Reference(**variable);
    ThroughPointer[T: Capture<'p> + 'p, V: Deref<Target = T>] &&Probe<'p, V> => T::Captured, |variable| T::to_capture(variable);
    ThroughTwoPointers[T: Capture<'p> + 'p, V: Deref<Target: Deref<Target = T>>] &Probe<'p, V> => T::Captured,
        |variable| T::to_capture(variable);
    ByNoMeans[V] Probe<'p, V> => Refused<V>, |_variable| Refused(PhantomData);
}
