//! Calls a closure with the elements at each position of several views.

use hipr::prelude::*;
use hipr::zip::{Columns, Count, Read, Write, Zip};
use hipr::{Closure, IntoZip, Result};

use super::require;
use crate::kernels::tuning::grid::{MOST_THREADS, RUN_ROWS};
use crate::kernels::zipped;

/// Calls a closure with the elements at each position of `items`, in parallel and in no set order.
///
/// `items` is one of these, or a tuple of up to eight. The closure has a parameter for each.
///
/// | Member | The closure gets |
/// |---|---|
/// | `&buffer` or a [`View`] | `&T` |
/// | `&mut buffer` or a [`ViewMut`] | `&mut T` |
/// | a range such as `0..len` | the `usize` |
///
/// ```
/// use hipr_algorithms::for_each;
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (a, x, mut y) = (2.0f32, gpu.upload(&[1.0f32, 2.0, 3.0])?, gpu.zeros::<f32>(3)?);
/// for_each(&gpu, (0..3, &mut y), hipr::closure!(|i, y| *y = 10.0 * i as f32))?;
/// for_each(&gpu, (&x, &mut y), hipr::closure!(|x, y| *y += a * x))?;
/// assert_eq!(y.to_vec()?, [2.0, 14.0, 26.0]);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the lengths differ.
#[doc(alias = "transform", alias = "map", alias = "tabulate", alias = "zip")]
pub fn for_each<Z: IntoZip<Columns: Visit<F>>, F>(stream: &Stream, items: Z, closure: F) -> Result<()> {
    let len = common_len("visit the elements", &items)?;
    let threads = if len < RUN_ROWS { len } else { len.div_ceil(Zip::<Z::Columns>::RUN) };
    Z::Columns::launch(stream, items, closure, threads.min(MOST_THREADS))
}

/// Returns the length of the members of `items`, or an error if they differ.
pub(super) fn common_len(action: &'static str, items: &impl IntoZip) -> Result<usize> {
    let (mut least, mut most) = (usize::MAX, 0);
    items.lengths(&mut |len| (least, most) = (least.min(len), most.max(len)));
    let reason = || {
        let mut lengths = Vec::new();
        items.lengths(&mut |len| lengths.push(len));
        format!("the lengths {lengths:?} differ")
    };
    require(least == most, action, reason).map(|()| most)
}

/// The columns whose rows [`for_each`] can pass to the closure `F`.
#[diagnostic::on_unimplemented(
    message = "`for_each` cannot call `{F}` with the columns `{Self}`",
    note = "pass a `hipr::closure!` with one parameter for each buffer, view or range"
)]
pub trait Visit<F>: Columns {
    #[doc(hidden)]
    fn launch(stream: &Stream, items: impl IntoZip<Columns = Self>, closure: F, threads: usize) -> Result<()>;
}

macro_rules! tuples {
    ($($kernel:ident: $($column:ident)*;)*) => {$(
        impl<$($column: Columns,)* Call> Visit<Call> for ($($column,)*)
        where
            Call: Closure<Function: Fn($($column::Items<'_>),*)>,
        {
            fn launch(
                stream: &Stream,
                items: impl IntoZip<Columns = Self>,
                closure: Call,
                threads: usize,
            ) -> Result<()> {
                zipped::$kernel::<$($column,)* Call>(closure, items).threads(threads).launch(stream)
            }
        }
    )*};
}

tuples! {
    for_each_1: A;
    for_each_2: A B;
    for_each_3: A B C;
    for_each_4: A B C D;
    for_each_5: A B C D E;
    for_each_6: A B C D E F;
    for_each_7: A B C D E F G;
    for_each_8: A B C D E F G H;
}

macro_rules! lone {
    ($([$($generics:tt)*] $column:ty;)*) => {$(
        impl<F, $($generics)*> Visit<F> for $column
        where
            (Self,): Visit<F>,
        {
            fn launch(stream: &Stream, items: impl IntoZip<Columns = Self>, closure: F, threads: usize) -> Result<()> {
                <(Self,)>::launch(stream, (items,), closure, threads)
            }
        }
    )*};
}

lone! {
    [T: DeviceCopy] Read<T>;
    [T: DeviceCopy] Write<T>;
    [] Count;
}
