//! What the host passes for an array or an `Option` of views.

use bytemuck::Pod;
use hipr_kernels::abi::{Param, Shape, Word};
use hipr_kernels::{
    Cells, Cells2d, Cells3d, DeviceCopy, Disjoint, Disjoint2d, Disjoint3d, DisjointRows, PerRow, RowGroup, Slice2d,
    Slice3d,
};

use super::{Argument, Arguments};
use crate::runtime::memory::{Buffer, Pinned, View, View2d, View3d, ViewMut, ViewMut2d, ViewMut3d};

/// An `Option` of any argument, for an optional parameter.
///
/// A bare `Option` must hold the one type that the parameter takes first, such as `&Buffer<T>` for `Option<&[T]>`, or else
/// `None` would have no type. This wrapper takes the others.
///
/// ```
/// use hipr::Optional;
/// use hipr::prelude::*;
///
/// #[kernel]
/// fn shift(by: Option<&[f32]>, x: Disjoint<f32>) {
///     for (i, x) in x {
///         *x += by.map_or(1.0, |by| by[i]);
///     }
/// }
///
/// fn main() -> hipr::Result<()> {
///     let gpu = Device::best()?;
///     let (by, mut x) = (gpu.upload(&[10.0f32, 100.0])?, gpu.zeros(1)?);
///     shift(None, &mut x).launch(&gpu)?;
///     shift(Some(&by), &mut x).launch(&gpu)?;
///     shift(Optional(Some(by.slice(1..)?)), &mut x).launch(&gpu)?;
///     assert_eq!(x.to_vec()?, [111.0]);
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Optional<A>(pub Option<A>);

/// The types that stand for memory on the host. The bound keeps an array of them apart from an array of values.
pub trait HostView {}

impl<V: HostView> HostView for &V {}
impl<V: HostView> HostView for &mut V {}
impl<T: DeviceCopy> HostView for Buffer<T> {}
impl<T: DeviceCopy> HostView for Pinned<T> {}
impl<T> HostView for View<'_, T> {}
impl<T> HostView for ViewMut<'_, T> {}
impl<T> HostView for View2d<'_, T> {}
impl<T> HostView for ViewMut2d<'_, T> {}
impl<T> HostView for View3d<'_, T> {}
impl<T> HostView for ViewMut3d<'_, T> {}

impl Arguments<'_> {
    /// Adds the words of an empty view of this shape. Its address is aligned and not null.
    fn empty(&mut self, shape: Shape) {
        for index in 0..shape.word_count() {
            self.word(match shape.word(index) {
                Word::Read { align } | Word::Exclusive { align } | Word::Racy { align } => align as usize,
                _ => 0,
            });
        }
    }
}

/// Implements [`Argument`] for the arrays and the `Option` of each view. A view is given with `'static` and with an elided
/// lifetime, and then with the type that a bare `Option` holds for it.
macro_rules! compounds {
    ($([$($generics:tt)*] $kind:ty, $view:ty, $first:ty;)*) => {$(
        // SAFETY: each element's own `impl` adds the words of one view, and borrows its memory.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, A: Argument<'a, $kind> + HostView, $($generics)*, const N: usize> Argument<'a, [$kind; N]> for [A; N] {
            fn bind(self, arguments: &mut Arguments<'a>) {
                self.into_iter().for_each(|view| view.bind(arguments));
            }
        }

        // SAFETY: this adds the flag, and then the words of the view or of an empty one, which point into no memory.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, A: Argument<'a, $kind>, $($generics)*> Argument<'a, Option<$kind>> for Optional<A> {
            fn bind(self, arguments: &mut Arguments<'a>) {
                arguments.word(self.0.is_some().into());
                match self.0 {
                    Some(view) => view.bind(arguments),
                    None => arguments.empty(<fn($view) as Param<$kind>>::SHAPE),
                }
            }
        }

        // SAFETY: the `impl` for `Optional` adds the words and borrows the memory.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, $($generics)*> Argument<'a, Option<$kind>> for Option<$first> {
            fn bind(self, arguments: &mut Arguments<'a>) {
                Argument::<Option<$kind>>::bind(Optional(self), arguments);
            }
        }
    )*};
}

compounds! {
    [T: DeviceCopy] &'static [T], &[T], &'a Buffer<T>;
    [T: DeviceCopy] Slice2d<'static, T>, Slice2d<'_, T>, View2d<'a, T>;
    [T: DeviceCopy] Slice3d<'static, T>, Slice3d<'_, T>, View3d<'a, T>;
    [T: DeviceCopy] Disjoint<'static, T>, Disjoint<'_, T>, &'a mut Buffer<T>;
    [T: DeviceCopy, const W: usize, const H: usize] Disjoint2d<'static, T, W, H>, Disjoint2d<'_, T, W, H>, ViewMut2d<'a, T>;
    [T: DeviceCopy] Disjoint3d<'static, T>, Disjoint3d<'_, T>, ViewMut3d<'a, T>;
    [T: DeviceCopy, G: RowGroup] DisjointRows<'static, T, G>, DisjointRows<'_, T, G>, ViewMut2d<'a, T>;
    [T: DeviceCopy, G: RowGroup] PerRow<'static, T, G>, PerRow<'_, T, G>, &'a mut Buffer<T>;
    [T: DeviceCopy + Pod] Cells<'static, T>, Cells<'_, T>, &'a mut Buffer<T>;
    [T: DeviceCopy + Pod] Cells2d<'static, T>, Cells2d<'_, T>, ViewMut2d<'a, T>;
    [T: DeviceCopy + Pod] Cells3d<'static, T>, Cells3d<'_, T>, ViewMut3d<'a, T>;
}
