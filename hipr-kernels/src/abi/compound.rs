//! Arrays and `Option`s of views as kernel parameters.

use super::{GridUnknown, Layout, Param, Shape, Words};
use crate::{
    Cells, Cells2d, Cells3d, DeviceCopy, Disjoint, Disjoint2d, Disjoint3d, DisjointRows, PerRow, Pod, RowGroup,
    Slice2d, Slice3d,
};

/// Makes parameters of the arrays and the `Option` of each view. A view is given with `'static` and then with an elided
/// lifetime, since no `impl` can be generic over a type that hides one.
macro_rules! compounds {
    ($([$($generics:tt)*] $kind:ty, $view:ty;)*) => {$(
        // SAFETY: `decode` takes the words of `N` views, as `SHAPE` says, and each is decoded by the view's own `impl`.
        #[allow(coherence_leak_check, reason = "no `DeviceCopy` type holds a view")]
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*, const N: usize> Param<[$kind; N]> for fn([$view; N]) {
            type Value<'launch> = [<fn($view) as Param<$kind>>::Value<'launch>; N];
            type Grid = <fn($view) as Param<$kind>>::Grid;
            const SHAPE: Shape = Shape::Repeated(&<fn($view) as Param<$kind>>::SHAPE, N);
            const LAYOUT: Layout = <fn($view) as Param<$kind>>::LAYOUT;

            #[inline(always)]
            unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
                // SAFETY: the next words are those of `N` such views.
                core::array::from_fn(|_| unsafe { <fn($view) as Param<$kind>>::decode(words) })
            }
        }

        // SAFETY: `decode` takes a flag and then the view's words, as `SHAPE` says.
        #[allow(coherence_leak_check, reason = "no `DeviceCopy` type holds a view")]
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Param<Option<$kind>> for fn(Option<$view>) {
            type Value<'launch> = Option<<fn($view) as Param<$kind>>::Value<'launch>>;
            type Grid = GridUnknown;
            const SHAPE: Shape = Shape::Optional(&<fn($view) as Param<$kind>>::SHAPE);
            const LAYOUT: Layout = <fn($view) as Param<$kind>>::LAYOUT;

            #[inline(always)]
            unsafe fn decode<'launch>(words: &mut Words<'launch>) -> Self::Value<'launch> {
                // SAFETY: the flag is followed by the words of a view, which is an empty one if the flag is 0.
                unsafe { (words.take::<u64>() != 0).then_some(<fn($view) as Param<$kind>>::decode(words)) }
            }
        }
    )*};
}

compounds! {
    [T: DeviceCopy] &'static [T], &[T];
    [T: DeviceCopy] Slice2d<'static, T>, Slice2d<'_, T>;
    [T: DeviceCopy] Slice3d<'static, T>, Slice3d<'_, T>;
    [T: DeviceCopy] Disjoint<'static, T>, Disjoint<'_, T>;
    [T: DeviceCopy, const W: usize, const H: usize] Disjoint2d<'static, T, W, H>, Disjoint2d<'_, T, W, H>;
    [T: DeviceCopy] Disjoint3d<'static, T>, Disjoint3d<'_, T>;
    [T: DeviceCopy, G: RowGroup] DisjointRows<'static, T, G>, DisjointRows<'_, T, G>;
    [T: DeviceCopy, G: RowGroup] PerRow<'static, T, G>, PerRow<'_, T, G>;
    [T: DeviceCopy + Pod] Cells<'static, T>, Cells<'_, T>;
    [T: DeviceCopy + Pod] Cells2d<'static, T>, Cells2d<'_, T>;
    [T: DeviceCopy + Pod] Cells3d<'static, T>, Cells3d<'_, T>;
}
