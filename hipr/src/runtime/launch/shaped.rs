//! What the host passes for the views of two and three dimensions.

use bytemuck::Pod;
use hipr_kernels::{Cells2d, Cells3d, DeviceCopy, Disjoint2d, Disjoint3d, DisjointRows, RowGroup, Slice2d, Slice3d};

use super::grid::Cover;
use super::{Argument, Arguments};
use crate::runtime::memory::{View2d, View3d, ViewMut2d, ViewMut3d};
use crate::runtime::schedule::Mode;

impl<'a> Arguments<'a> {
    /// Adds the address, the width, the height and the pitch of a rectangle to write, and borrows it.
    fn rectangle<T: DeviceCopy>(&mut self, view: View2d<'a, T>) {
        self.address(view.hull.span, Mode::Modify);
        [view.width(), view.height(), view.pitch()].into_iter().for_each(|word| self.word(word));
    }

    /// Adds the address, the three sides and the two pitches of a box, and borrows it.
    pub(super) fn cuboid<T: DeviceCopy>(&mut self, view: View3d<'a, T>, mode: Mode) {
        self.address(view.hull.hull.span, mode);
        [view.width(), view.height(), view.depth(), pitch_in_hull(view.hull), view.rows]
            .into_iter()
            .for_each(|word| self.word(word));
    }
}

/// Returns a pitch by which every row starts inside the hull. That of empty rows is 0, since their hull is empty too.
fn pitch_in_hull<T: DeviceCopy>(view: View2d<'_, T>) -> usize {
    if view.width() == 0 { 0 } else { view.pitch() }
}

/// Implements [`Argument`] for each parameter and two host types.
macro_rules! shaped {
    ($([$($generics:tt)*] $parameter:ty: $owned:ty, $borrowed:ty, |$arguments:ident, $host:ident| $bind:block)*) => {$(
        shaped!(impl [$($generics)*] $parameter: $owned, |$arguments, $host| $bind);
        shaped!(impl [$($generics)*] $parameter: $borrowed, |$arguments, $host| $bind);
    )*};
    (impl [$($generics:tt)*] $parameter:ty: $type:ty, |$arguments:ident, $host:ident| $bind:block) => {
        // SAFETY: each body adds the words that the parameter's `decode` takes. The rows lie within the hull, which is
        // borrowed, and do not overlap.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, $($generics)*> Argument<'a, $parameter> for $type {
            fn bind(self, $arguments: &mut Arguments<'a>) {
                let $host = self;
                $bind
            }
        }
    };
}

shaped! {
    [T: DeviceCopy] Slice2d<'static, T>: View2d<'a, T>, &'a View2d<'_, T>, |arguments, view| {
        arguments.slice(view.hull, Mode::Read);
        [view.width(), view.height(), view.pitch()].into_iter().for_each(|word| arguments.word(word));
    }
    [T: DeviceCopy] Slice3d<'static, T>: View3d<'a, T>, &'a View3d<'_, T>, |arguments, view| {
        arguments.cuboid(view.to_owned(), Mode::Read);
    }
    [T: DeviceCopy, const W: usize, const H: usize] Disjoint2d<'static, T, W, H>: ViewMut2d<'a, T>, &'a mut ViewMut2d<'_, T>,
    |arguments, view| {
        arguments.rectangle(view.0);
        arguments.add_output(Cover::Rectangle(view.width().div_ceil(W), view.height().div_ceil(H)));
    }
    [T: DeviceCopy, G: RowGroup] DisjointRows<'static, T, G>: ViewMut2d<'a, T>, &'a mut ViewMut2d<'_, T>, |arguments, view| {
        arguments.rectangle(view.0);
        arguments.add_output(Cover::Rows(view.height(), G::SIZE));
    }
    [T: DeviceCopy] Disjoint3d<'static, T>: ViewMut3d<'a, T>, &'a mut ViewMut3d<'_, T>, |arguments, view| {
        arguments.cuboid(view.0, Mode::Modify);
        arguments.add_output(Cover::Box([view.width(), view.height(), view.depth()]));
    }
    [T: DeviceCopy + Pod] Cells2d<'static, T>: ViewMut2d<'a, T>, &'a mut ViewMut2d<'_, T>, |arguments, view| {
        arguments.expect_atomics();
        arguments.slice(view.0.hull, Mode::Modify);
        [view.width(), view.height(), pitch_in_hull(view.0)].into_iter().for_each(|word| arguments.word(word));
    }
    [T: DeviceCopy + Pod] Cells3d<'static, T>: ViewMut3d<'a, T>, &'a mut ViewMut3d<'_, T>, |arguments, view| {
        arguments.expect_atomics();
        arguments.cuboid(view.0, Mode::Modify);
    }
    [T: DeviceCopy + Pod] Cells3d<'static, T>: ViewMut2d<'a, T>, &'a mut ViewMut2d<'_, T>, |arguments, view| {
        arguments.expect_atomics();
        arguments.cuboid(view.0.into(), Mode::Modify);
    }
}
