//! Visiting any number of outputs in one loop.

use core::array;

use super::output_iter::{Mark, OutputIter};

/// An output that [`together`] can visit, or a tuple, an array or an `Option` of outputs that are all of one kind.
///
/// | Kind | Position | Item |
/// |---|---|---|
/// | [`Disjoint`](crate::Disjoint) | the index | `&mut T` |
/// | [`Disjoint2d`](crate::Disjoint2d), with one element for a thread in each tile | `(x, y)` | `&mut T` |
/// | [`Disjoint3d`](crate::Disjoint3d) | `(x, y, z)` | `&mut T` |
/// | [`DisjointRows`](crate::DisjointRows) and [`PerRow`](crate::PerRow) of one group | the row | [`Row`](crate::Row) and [`RowValue`](crate::RowValue) |
/// | [`Row`](crate::Row)s of one group | the column | `&mut T` |
///
/// A `&mut` to one of these is an output too, and leaves it to be used again.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an output, or several outputs of one kind",
    note = "`together` takes a tuple or an array of `Disjoint`s, of `Disjoint2d`s, of `Disjoint3d`s, or of `DisjointRows` and \
            `PerRow`s with one group",
    note = "a `Disjoint2d<T, W, H>` with several elements for each thread is not one: write `a.tiles().zip(b.tiles())`"
)]
pub trait Output: sealed::Sealed {
    /// What a thread gets for one position.
    type Item;
    /// The output's size, and the rule by which its positions are shared among threads.
    #[doc(hidden)]
    type Domain: Domain;

    /// Returns the domain, or `None` if this holds no output. Panics if it holds several that differ in size.
    #[doc(hidden)]
    #[track_caller]
    fn domain(&self) -> Option<Self::Domain>;

    /// # Safety
    ///
    /// `position` must come from the calling thread's [`Domain::positions`], and no other item for it may be alive.
    #[doc(hidden)]
    unsafe fn item(&self, position: <Self::Domain as Domain>::Position) -> Self::Item;
}

/// The positions of an output. Two domains of one type that are equal give each thread the same positions.
pub trait Domain: Copy + PartialEq {
    type Position: Copy;
    type Positions: Iterator<Item = Self::Position>;

    /// Returns the domain with no positions.
    fn empty() -> Self;

    /// Iterates over the calling thread's positions, each of which comes once.
    #[track_caller]
    fn positions(self) -> Self::Positions;

    /// Returns the mark by which `zip` compares this output with another.
    #[inline(always)]
    fn mark(self) -> Mark {
        Mark::unnumbered()
    }
}

pub(super) mod sealed {
    pub trait Sealed {}
}

/// Iterates over this thread's share of several outputs, as pairs of a position and what each output has there.
///
/// `outputs` is a tuple of up to twelve [`Output`]s or an array of any length, and may hold further tuples and arrays. The
/// items have the same shape. An `Option` of an output gives an `Option` of its item.
///
/// ```
/// use hipr_kernels::prelude::*;
///
/// fn step(time: f32, forces: &[f32], positions: Disjoint<f32>, speeds: Disjoint<f32>, moved: Option<Disjoint<f32>>) {
///     for (i, (position, speed, moved)) in together((positions, speeds, moved)) {
///         *speed += time * forces[i];
///         *position += time * *speed;
///         if let Some(moved) = moved {
///             *moved += time * speed.abs();
///         }
///     }
/// }
///
/// fn split(colours: &[[u8; 3]], planes: [Disjoint<u8>; 3]) {
///     for (i, [red, green, blue]) in together(planes) {
///         [*red, *green, *blue] = colours[i];
///     }
/// }
/// ```
///
/// # Panics
///
/// If the outputs differ in size.
#[inline(always)]
#[track_caller]
pub fn together<O: Output>(outputs: O) -> OutputIter<Together<O>> {
    let domain = outputs.domain().unwrap_or_else(O::Domain::empty);
    OutputIter::new(Together { outputs, positions: domain.positions() }, domain.mark())
}

/// The iterator inside the result of [`together`].
pub struct Together<O: Output> {
    outputs: O,
    positions: <O::Domain as Domain>::Positions,
}

impl<O: Output> Iterator for Together<O> {
    type Item = (<O::Domain as Domain>::Position, O::Item);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let position = self.positions.next()?;
        // SAFETY: the position is one of the calling thread's in the domain of every output, and comes once. The outputs
        // are owned or exclusively borrowed, so nothing else lends their elements.
        Some((position, unsafe { self.outputs.item(position) }))
    }
}

/// Returns the domain that two sets of outputs have in common.
#[inline(always)]
#[track_caller]
fn common<D: Domain>(first: Option<D>, second: Option<D>) -> Option<D> {
    if let (Some(first), Some(second)) = (first, second) {
        assert!(first == second, "outputs that are visited together differ in size");
    }
    first.or(second)
}

impl<O: Output> sealed::Sealed for Option<O> {}

impl<O: Output> Output for Option<O> {
    type Item = Option<O::Item>;
    type Domain = O::Domain;

    #[inline(always)]
    fn domain(&self) -> Option<O::Domain> {
        self.as_ref()?.domain()
    }

    #[inline(always)]
    unsafe fn item(&self, position: <O::Domain as Domain>::Position) -> Self::Item {
        // SAFETY: the caller's position is in the output's domain, if there is an output.
        self.as_ref().map(|output| unsafe { output.item(position) })
    }
}

impl<O: Output, const N: usize> sealed::Sealed for [O; N] {}

impl<O: Output, const N: usize> Output for [O; N] {
    type Item = [O::Item; N];
    type Domain = O::Domain;

    #[inline(always)]
    fn domain(&self) -> Option<O::Domain> {
        let mut domain = None;
        for output in self {
            domain = common(domain, output.domain());
        }
        domain
    }

    #[inline(always)]
    unsafe fn item(&self, position: <O::Domain as Domain>::Position) -> Self::Item {
        // SAFETY: the caller's position is in the array's domain, which is that of each output.
        array::from_fn(|index| unsafe { self[index].item(position) })
    }
}

/// Implements [`Output`] for the tuple of the listed types, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $($other:ident)*) => {
        impl<$first: Output, $($other: Output),*> sealed::Sealed for ($first, $($other,)*) {}

        #[diagnostic::do_not_recommend]
        #[allow(non_snake_case, reason = "each variable has the name of its type")]
        impl<$first: Output, $($other: Output<Domain = $first::Domain>),*> Output for ($first, $($other,)*) {
            type Item = ($first::Item, $($other::Item,)*);
            type Domain = $first::Domain;

            #[inline(always)]
            fn domain(&self) -> Option<Self::Domain> {
                let ($first, $($other,)*) = self;
                let domain = $first.domain();
                $(let domain = common(domain, $other.domain());)*
                domain
            }

            #[inline(always)]
            unsafe fn item(&self, position: <Self::Domain as Domain>::Position) -> Self::Item {
                let ($first, $($other,)*) = self;
                // SAFETY: the caller's position is in the tuple's domain, which is that of each output.
                unsafe { ($first.item(position), $($other.item(position),)*) }
            }
        }

        tuples!($($other)*);
    };
}
tuples!(A B C D E F G H I J K L);

/// Makes `&mut` to a view an [`Output`], whose items live as long as that borrow. With `IntoIterator`, it also makes both the view
/// and `&mut` to it iterate as [`together`] does.
macro_rules! reborrowed {
    ([$($generics:tt)*] $view:ident<$($argument:ident),*>) => {
        impl<$($generics)*> $crate::memory::together::sealed::Sealed for $view<'_, $($argument),*> {}
        impl<$($generics)*> $crate::memory::together::sealed::Sealed for &mut $view<'_, $($argument),*> {}

        impl<'a, $($generics)*> Output for &'a mut $view<'_, $($argument),*> {
            type Item = <$view<'a, $($argument),*> as Output>::Item;
            type Domain = <$view<'a, $($argument),*> as Output>::Domain;

            #[inline(always)]
            fn domain(&self) -> Option<Self::Domain> {
                (**self).domain()
            }

            #[inline(always)]
            unsafe fn item(&self, position: <Self::Domain as Domain>::Position) -> Self::Item {
                // SAFETY: the caller's promise about the position holds for the view, which is exclusively borrowed for
                // as long as the item lives.
                unsafe { <$view<'a, $($argument),*> as Output>::item(&**self, position) }
            }
        }
    };
    ([$($generics:tt)*] $view:ident<$($argument:ident),*>: IntoIterator) => {
        reborrowed!([$($generics)*] $view<$($argument),*>);
        reborrowed!(iterate [$($generics)*] $view<'_, $($argument),*>);
        reborrowed!(iterate [$($generics)*] &mut $view<'_, $($argument),*>);
    };
    (iterate [$($generics:tt)*] $output:ty) => {
        impl<$($generics)*> IntoIterator for $output {
            type Item = (<<Self as Output>::Domain as Domain>::Position, <Self as Output>::Item);
            type IntoIter = $crate::OutputIter<$crate::Together<Self>>;

            #[inline(always)]
            #[track_caller]
            fn into_iter(self) -> Self::IntoIter {
                $crate::together(self)
            }
        }
    };
}
pub(super) use reborrowed;
