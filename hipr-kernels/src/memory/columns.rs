//! The columns of a [`Zip`](super::zip::Zip), and how their rows are loaded and stored.

use core::array;
use core::mem::MaybeUninit;

use super::view_len;
use crate::abi::{Layout, Parameter, Shape, Word, Words};
use crate::{DeviceCopy, Vector2, Vector4};

/// The most rows in a run.
pub const MOST_RUN: usize = 4;

/// The column of a view to read. Its items are `&T`.
#[derive(Clone, Copy, Debug)]
pub struct Read<T>(*mut T);

/// The column of a view to write. Its items are `&mut T`.
#[derive(Clone, Copy, Debug)]
pub struct Write<T>(*mut T);

/// The column of a range of indices. Its items are `usize`.
#[derive(Clone, Copy, Debug)]
pub struct Count(usize);

/// The columns of a [`Zip`](super::zip::Zip): a [`Read`], a [`Write`], a [`Count`], or a tuple of up to eight of these.
pub trait Columns: Copy + 'static + Raw<Self::Values> {
    /// A copy of one row.
    type Values: Copy;
    /// One row as it is lent: references to its elements, and indices by value.
    type Items<'a>;

    /// Lends a copy of a row.
    #[doc(hidden)]
    fn lend(values: &mut Self::Values) -> Self::Items<'_>;

    /// # Safety
    ///
    /// `row` must be in bounds, and nothing else may use its elements in [`Write`] columns for `'a`.
    #[doc(hidden)]
    unsafe fn items<'a>(self, row: usize) -> Self::Items<'a>;
}

/// Columns of which none is a [`Write`], so that any thread may read any row.
#[diagnostic::on_unimplemented(
    message = "the columns `{Self}` are not all inputs",
    note = "pass `&buffer` or a `View`, and not `&mut buffer` or a `ViewMut`"
)]
pub trait Inputs: Columns {}

/// The memory behind columns whose rows are `V`. No other crate can name this trait, so none can add columns.
pub trait Raw<V>: Sized {
    const SHAPE: Shape;
    const LAYOUT: Layout;
    /// The bytes of memory in one row.
    const BYTES: usize;
    /// The most rows, a power of two, that one access to each column can move.
    const RUN: usize;

    /// Returns the columns that the next words describe, and the length of the shortest.
    ///
    /// # Safety
    ///
    /// As for [`Param::decode`](crate::abi::Param::decode).
    unsafe fn decode(words: &mut Words<'_>) -> (Self, usize);

    /// Whether each column starts at a multiple of the size of `run` of its elements.
    fn is_aligned(&self, run: usize) -> bool;

    /// Reads `run` rows from `first` on, and repeats them to fill the array.
    ///
    /// # Safety
    ///
    /// The rows must be in bounds, and no other thread may write them. Unless `run` is 1, it must be a power of two
    /// up to `RUN` for which the columns are aligned, and `first` must be a multiple of it.
    unsafe fn load(self, first: usize, run: usize) -> [V; MOST_RUN];

    /// Writes `run` rows from `first` on to the [`Write`] columns.
    ///
    /// # Safety
    ///
    /// As for `load`, and no other thread may read the rows.
    unsafe fn store(self, first: usize, run: usize, rows: [V; MOST_RUN]);
}

/// Copies `run` elements between a column and a thread's own array, in one access to the column if there are several.
///
/// # Safety
///
/// Both addresses must hold `run` elements. If there are several, they must have 2, 4, 8 or 16 bytes, and `column` must
/// be aligned to that size.
#[inline(always)]
unsafe fn transfer<T, const STORES: bool>(column: *mut T, own: *mut T, run: usize) {
    macro_rules! by {
        ($unit:ty) => {{
            let (column, own) = (column.cast::<MaybeUninit<$unit>>(), own.cast::<MaybeUninit<$unit>>());
            if STORES { column.write(own.read_unaligned()) } else { own.write_unaligned(column.read()) }
        }};
    }
    // SAFETY: each unit has the size of the run, and is aligned to at most that. `MaybeUninit` may hold padding.
    unsafe {
        match run * size_of::<T>() {
            _ if run == 1 => by!(T),
            2 => by!(u16),
            4 => by!(u32),
            8 => by!(Vector2<u32>),
            _ => by!(Vector4<u32>),
        }
    }
}

macro_rules! views {
    ($($column:ident: $word:ident, $writes:literal, [$($access:tt)*];)*) => {$(
        impl<T: DeviceCopy> Columns for $column<T> {
            type Values = T;
            type Items<'a> = &'a $($access)* T;

            #[inline(always)]
            fn lend(value: &mut T) -> Self::Items<'_> {
                value
            }

            #[inline(always)]
            unsafe fn items<'a>(self, row: usize) -> Self::Items<'a> {
                // SAFETY: the caller ensures that the row is in bounds, and that a `Write` lends it to no one else.
                unsafe { & $($access)* *self.0.add(row) }
            }
        }

        impl<T: DeviceCopy> Raw<T> for $column<T> {
            const SHAPE: Shape = Shape::Words(&[Word::$word { align: align_of::<T>() as u32 }, Word::length_of::<T>()]);
            const LAYOUT: Layout = T::LAYOUT;
            const BYTES: usize = size_of::<T>();
            const RUN: usize = match size_of::<T>() {
                1 | 2 | 4 => MOST_RUN,
                8 => 2,
                _ => 1,
            };

            #[inline(always)]
            unsafe fn decode(words: &mut Words<'_>) -> (Self, usize) {
                // SAFETY: the words are the address and the length of a view.
                unsafe { (Self(words.take()), view_len::<T>(words.take())) }
            }

            #[inline(always)]
            fn is_aligned(&self, run: usize) -> bool {
                self.0.addr().is_multiple_of(run * size_of::<T>())
            }

            #[inline(always)]
            unsafe fn load(self, first: usize, run: usize) -> [T; MOST_RUN] {
                let mut rows = [MaybeUninit::<T>::uninit(); MOST_RUN];
                // SAFETY: the caller ensures that the run is in bounds and aligned. It initialises `run` elements.
                unsafe {
                    transfer::<T, false>(self.0.add(first), rows.as_mut_ptr().cast(), run);
                    array::from_fn(|k| rows[k % run].assume_init())
                }
            }

            #[inline(always)]
            unsafe fn store(self, first: usize, run: usize, mut rows: [T; MOST_RUN]) {
                if $writes {
                    // SAFETY: the caller ensures that the run is in bounds, aligned and this thread's.
                    unsafe { transfer::<T, true>(self.0.add(first), rows.as_mut_ptr(), run) };
                }
            }
        }
    )*};
}

views! {
    Read: Read, false, [];
    Write: Exclusive, true, [mut];
}

impl<T: DeviceCopy> Inputs for Read<T> {}
impl Inputs for Count {}

impl Columns for Count {
    type Values = usize;
    type Items<'a> = usize;

    #[inline(always)]
    fn lend(index: &mut usize) -> usize {
        *index
    }

    #[inline(always)]
    unsafe fn items<'a>(self, row: usize) -> Self::Items<'a> {
        self.0.wrapping_add(row)
    }
}

impl Raw<usize> for Count {
    const SHAPE: Shape = Shape::Bits(2);
    const LAYOUT: Layout = Layout::NONE;
    const BYTES: usize = 0;
    const RUN: usize = MOST_RUN;

    #[inline(always)]
    unsafe fn decode(words: &mut Words<'_>) -> (Self, usize) {
        // SAFETY: the words are the range's start and its length.
        unsafe { (Self(words.take()), words.take()) }
    }

    #[inline(always)]
    fn is_aligned(&self, _: usize) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn load(self, first: usize, run: usize) -> [usize; MOST_RUN] {
        array::from_fn(|k| self.0.wrapping_add(first).wrapping_add(k % run))
    }

    #[inline(always)]
    unsafe fn store(self, _: usize, _: usize, _: [usize; MOST_RUN]) {}
}

/// Makes columns of each listed tuple of columns.
macro_rules! tuples {
    ($(($($column:ident $field:tt),*))*) => {$(
        impl<$($column: Inputs),*> Inputs for ($($column,)*) {}

        impl<$($column: Columns),*> Columns for ($($column,)*) {
            type Values = ($($column::Values,)*);
            type Items<'a> = ($($column::Items<'a>,)*);

            #[inline(always)]
            fn lend(values: &mut Self::Values) -> Self::Items<'_> {
                ($($column::lend(&mut values.$field),)*)
            }

            #[inline(always)]
            unsafe fn items<'a>(self, row: usize) -> Self::Items<'a> {
                // SAFETY: what the caller ensures holds for each column.
                unsafe { ($(self.$field.items(row),)*) }
            }
        }

        impl<$($column: Columns),*> Raw<($($column::Values,)*)> for ($($column,)*) {
            const SHAPE: Shape = Shape::Fields(&[$(
                Parameter { name: stringify!($field), shape: $column::SHAPE, layout: $column::LAYOUT }
            ),*]);
            const LAYOUT: Layout = Layout::NONE $(.field($field, $column::LAYOUT))*;
            const BYTES: usize = 0 $(+ $column::BYTES)*;
            // The least of some powers of two is the lowest bit that any has.
            const RUN: usize = 1 << (0 $(| $column::RUN)*).trailing_zeros();

            #[inline(always)]
            unsafe fn decode(words: &mut Words<'_>) -> (Self, usize) {
                // SAFETY: the next words are those of each column in turn.
                let columns = unsafe { ($($column::decode(words),)*) };
                (($(columns.$field.0,)*), usize::MAX $(.min(columns.$field.1))*)
            }

            #[inline(always)]
            fn is_aligned(&self, run: usize) -> bool {
                $(self.$field.is_aligned(run))&*
            }

            #[inline(always)]
            unsafe fn load(self, first: usize, run: usize) -> [($($column::Values,)*); MOST_RUN] {
                // SAFETY: what the caller ensures holds for each column, whose own `RUN` is no smaller.
                let columns = unsafe { ($(self.$field.load(first, run),)*) };
                array::from_fn(|k| ($(columns.$field[k],)*))
            }

            #[inline(always)]
            unsafe fn store(self, first: usize, run: usize, rows: [($($column::Values,)*); MOST_RUN]) {
                // SAFETY: what the caller ensures holds for each column, whose own `RUN` is no smaller.
                unsafe { $(self.$field.store(first, run, array::from_fn(|k| rows[k].$field));)* }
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
