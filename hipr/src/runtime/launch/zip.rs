//! What the host passes for a [`Zip`].

use std::ops::Range;

use hipr_kernels::DeviceCopy;
use hipr_kernels::zip::{Columns, Count, Read, Write, Zip};

use super::{Argument, Arguments};
use crate::runtime::memory::{Buffer, Pinned, View, ViewMut};
use crate::runtime::schedule::Mode;

/// What the host can pass for a [`Zip`]: one of these, or a tuple of up to eight.
///
/// | The host passes | Column |
/// |---|---|
/// | `&Buffer<T>`, `&Pinned<T>`, a [`View`], or a `&` to a view | [`Read<T>`] |
/// | `&mut Buffer<T>`, `&mut Pinned<T>`, a [`ViewMut`] or a `&mut` to one | [`Write<T>`] |
/// | a `Range<usize>` | [`Count`] |
///
/// # Safety
///
/// `bind` must add exactly the words of `Columns`, and borrow all the memory that they point into.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer, a view, a range of indices or a tuple of those",
    note = "pass `&buffer` to read it, `&mut buffer` to write it, and `0..len` for the indices"
)]
pub unsafe trait IntoZip {
    /// The columns that a kernel gets.
    type Columns: Columns;

    /// Calls `visit` with the length of each column in turn.
    fn lengths(&self, visit: &mut impl FnMut(usize));

    #[doc(hidden)]
    fn bind_columns<'a>(self, arguments: &mut Arguments<'a>)
    where
        Self: 'a;
}

// SAFETY: `IntoZip` adds the words of the columns, which are all that a `Zip` has, and borrows their memory.
#[diagnostic::do_not_recommend]
unsafe impl<'a, Z: IntoZip + 'a> Argument<'a, Zip<'static, Z::Columns>> for Z {
    fn bind(self, arguments: &mut Arguments<'a>) {
        self.bind_columns(arguments);
    }
}

macro_rules! views {
    ($($column:ident, $view:ident, $mode:ident: $($host:ty),*;)*) => {$($(
        // SAFETY: this adds the address and the length of the view, and borrows it as the column uses it.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: DeviceCopy> IntoZip for $host {
            type Columns = $column<T>;

            fn lengths(&self, visit: &mut impl FnMut(usize)) {
                visit(self.len());
            }

            fn bind_columns<'a>(self, arguments: &mut Arguments<'a>)
            where
                Self: 'a,
            {
                arguments.slice(View::from($view::<T>::from(self)), Mode::$mode);
            }
        }
    )*)*};
}

views! {
    Read, View, Read: &Buffer<T>, &Pinned<T>, View<'_, T>, &View<'_, T>, &ViewMut<'_, T>;
    Write, ViewMut, Modify: &mut Buffer<T>, &mut Pinned<T>, ViewMut<'_, T>, &mut ViewMut<'_, T>;
}

// SAFETY: this adds the start and the length, which point into no memory.
#[diagnostic::do_not_recommend]
unsafe impl IntoZip for Range<usize> {
    type Columns = Count;

    fn lengths(&self, visit: &mut impl FnMut(usize)) {
        visit(self.len());
    }

    fn bind_columns<'a>(self, arguments: &mut Arguments<'a>)
    where
        Self: 'a,
    {
        arguments.word(self.start);
        arguments.word(self.len());
    }
}

macro_rules! tuples {
    ($(($($member:ident $field:tt),*))*) => {$(
        // SAFETY: each member adds its own words in turn, and borrows its own memory.
        unsafe impl<$($member: IntoZip),*> IntoZip for ($($member,)*) {
            type Columns = ($($member::Columns,)*);

            fn lengths(&self, visit: &mut impl FnMut(usize)) {
                $(self.$field.lengths(visit);)*
            }

            fn bind_columns<'a>(self, arguments: &mut Arguments<'a>)
            where
                Self: 'a,
            {
                $(self.$field.bind_columns(arguments);)*
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
