//! Gives `view[i]` an error that says what to write instead.
//!
//! Indexing would hand out a reference to an element that another thread may write, so no view that a kernel writes
//! through has it. rustc's own error for a type with no `Index` cannot be changed. So each view has an `Index` whose bound
//! no value meets, and the bound has the message.

use core::convert::Infallible;
use core::ops::{Index, IndexMut};

use super::{Cells, Cells2d, Cells3d, Disjoint, Disjoint2d, Disjoint3d, Row, RowGroup, Space};
use crate::CommonCells;

/// Defines a bound with a message, and makes it that of each listed view's `Index`.
macro_rules! refuse {
    ($(#[$message:meta])* $bound:ident for $([$($generics:tt)*] $view:ty),*) => {
        $(#[$message])*
        pub trait $bound {}

        // With no `impl` at all, rustc would suggest adding one.
        #[diagnostic::do_not_recommend]
        impl $bound for Infallible {}

        $(
            #[doc(hidden)]
            impl<T, I: $bound, $($generics)*> Index<I> for $view {
                type Output = T;

                fn index(&self, _: I) -> &T {
                    unreachable!("no value meets the bound")
                }
            }

            #[doc(hidden)]
            impl<T, I: $bound, $($generics)*> IndexMut<I> for $view {
                fn index_mut(&mut self, _: I) -> &mut T {
                    unreachable!("no value meets the bound")
                }
            }
        )*
    };
}

refuse! {
    #[diagnostic::on_unimplemented(
        message = "a `Disjoint` cannot be indexed, since each thread may touch only its own elements",
        label = "loop over them instead: `for (i, y) in y {{ *y = .. }}`",
        note = "to write at any index, take `Cells<T>` and call `y.set(i, value)`; to only read, take `&[T]`"
    )]
    DisjointIndex for [] Disjoint<'_, T>, [] Disjoint3d<'_, T>
}

refuse! {
    #[diagnostic::on_unimplemented(
        message = "a `Row` cannot be indexed, since each thread of its group may touch only its own elements",
        label = "loop over them instead: `for (i, y) in row {{ *y = .. }}`"
    )]
    RowIndex for [G: RowGroup] Row<'_, T, G>
}

refuse! {
    #[diagnostic::on_unimplemented(
        message = "a `Disjoint2d` cannot be indexed, since each thread may touch only its own elements",
        label = "visit them instead: `out.for_each(|(x, y), element| *element = ..)`",
        note = "to write at any index, take `Cells<T>` and call `out.set(i, value)`; to only read, take `&[T]`"
    )]
    Disjoint2dIndex for [const W: usize, const H: usize] Disjoint2d<'_, T, W, H>
}

refuse! {
    #[diagnostic::on_unimplemented(
        message = "`Cells` and `Shared` cannot be indexed, since other threads may write the same element",
        label = "write `y.set(i, value)`, and read with `y.get(i)`",
        note = "where several threads add to one element, use `y.fetch_add(i, value)`"
    )]
    CellsIndex for [S: Space] Cells<'_, T, S>, [S: Space] Cells2d<'_, T, S>, [] Cells3d<'_, T>, [] CommonCells<'_, T>
}
