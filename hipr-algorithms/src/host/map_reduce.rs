//! Reduces what a closure makes of the elements at each position of several views.

use hipr::prelude::*;
use hipr::zip::{Count, Inputs, Read, Zip};
use hipr::{Closure, IntoZip, Result, Shareable};

use super::for_each::common_len;
use super::reduce::{finish_with, first_round};
use super::{Combiner, DeviceValue, IntoOperator, WithIdentity, copies};
use crate::Operator;
use crate::kernels::zipped;

/// Calls `map` with the elements at each position of `inputs`, and combines the results in order. It reads each element
/// once, and stores no result of `map`. An empty input gives the operator's identity.
///
/// `inputs` is a `&buffer`, a [`View`], a range of `usize`, or a tuple of up to eight of those. `map` takes a parameter for
/// each, by value. `operator` is [`Sum`](super::Sum), [`Min`](super::Min), [`Max`](super::Max), an [`Operator`], or a closure
/// [`with_identity`](super::with_identity). Floats give the same bits on every run.
///
/// ```
/// use hipr_algorithms::{Sum, map_reduce, with_identity};
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (x, y) = (gpu.upload(&[1, 2, 3])?, gpu.upload(&[4, 5, 3])?);
/// let dot = map_reduce(&gpu, (&x, &y), hipr::closure!(|x, y| x * y), Sum)?;
/// let any = with_identity(false, hipr::closure!(|a, b| a || b));
/// let meet = map_reduce(&gpu, (&x, &y), hipr::closure!(|x, y| x == y), any)?;
/// assert_eq!((dot.get()?, meet.get()?), (23, true));
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If the lengths differ.
#[doc(alias = "transform_reduce", alias = "TransformReduce", alias = "inner_product", alias = "count_if")]
pub fn map_reduce<Z: IntoZip<Columns: Map<F, T>>, F, T: DeviceCopy>(
    stream: &Stream,
    inputs: Z,
    map: F,
    operator: impl Monoid<T>,
) -> Result<DeviceValue<T>> {
    let len = common_len("map and reduce", &inputs)?;
    operator.map_reduce(stream, inputs, map, first_round(len, Zip::<Z::Columns>::ROW_BYTES))
}

/// A way to combine items of type `T` that has an identity, as [`map_reduce`] needs: [`Sum`](super::Sum),
/// [`Min`](super::Min), [`Max`](super::Max), any [`Operator`], or a closure [`with_identity`](super::with_identity).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operator with an identity for items of type `{T}`",
    note = "`Sum`, `Min` and `Max` take integers and floats; for anything else write \
            `with_identity(identity, hipr::closure!(|a, b| ..))`"
)]
pub trait Monoid<T: DeviceCopy>: Combiner<T> {
    /// Reduces in two rounds. `first` is the number of blocks in the first, and of rows for each.
    #[doc(hidden)]
    fn map_reduce<Z: IntoZip<Columns: Map<F, T>>, F>(
        self,
        stream: &Stream,
        inputs: Z,
        map: F,
        first: (usize, usize),
    ) -> Result<DeviceValue<T>>;
}

macro_rules! operators {
    ($([$($generics:tt)*] $operator:ty, $item:ty;)*) => {$(
        impl<$($generics)*> Monoid<$item> for $operator {
            fn map_reduce<Z: IntoZip<Columns: Map<F, $item>>, F>(
                self,
                stream: &Stream,
                inputs: Z,
                map: F,
                (blocks, len): (usize, usize),
            ) -> Result<DeviceValue<$item>> {
                let mut totals = stream.uninit_scratch::<$item>(blocks)?;
                let operator = IntoOperator::<$item>::into_operator(self);
                Z::Columns::by_operator(stream, (inputs, map), operator, len, totals.view_mut())?;
                if blocks == 1 { Ok(DeviceValue(totals)) } else { self.reduce(stream, totals.view()) }
            }
        }
    )*};
}
super::operator::each_operator!(operators);

impl<T: DeviceCopy + Shareable<Form>, Form, G: Closure<Function: Fn(T, T) -> T>> Monoid<T>
    for WithIdentity<T, G, Form>
{
    fn map_reduce<Z: IntoZip<Columns: Map<F, T>>, F>(
        self,
        stream: &Stream,
        inputs: Z,
        map: F,
        (blocks, len): (usize, usize),
    ) -> Result<DeviceValue<T>> {
        let mut totals = copies(stream, self.identity, blocks)?;
        Z::Columns::by_closure(stream, (inputs, map), self, len, totals.view_mut())?;
        finish_with(stream, totals, self)
    }
}

/// The columns whose rows [`map_reduce`] can pass to the closure `F`, which returns a `T`.
#[diagnostic::on_unimplemented(
    message = "`map_reduce` cannot call `{F}` with the columns `{Self}`",
    note = "pass `&buffer`s, `View`s or ranges, and a `hipr::closure!` that takes an element of each by value"
)]
pub trait Map<F, T: DeviceCopy>: Inputs {
    /// Sets each of `totals` to the total of `len` mapped rows.
    #[doc(hidden)]
    fn by_operator<O: Operator>(
        stream: &Stream,
        mapped: (impl IntoZip<Columns = Self>, F),
        operator: O,
        len: usize,
        totals: ViewMut<T>,
    ) -> Result<()>
    where
        T: Pod;

    /// Sets each of `totals` to the total of `len` mapped rows.
    #[doc(hidden)]
    fn by_closure<Combine: Closure<Function: Fn(T, T) -> T>, Form>(
        stream: &Stream,
        mapped: (impl IntoZip<Columns = Self>, F),
        operator: WithIdentity<T, Combine, Form>,
        len: usize,
        totals: ViewMut<T>,
    ) -> Result<()>
    where
        T: Shareable<Form>;
}

/// Implements [`Map`] for each type of columns. A line has the type, its own parameters, its columns, a pattern for the host's
/// inputs, the tuple to make of those, and its two kernels.
macro_rules! maps {
    ($($columns:ty, [$($generics:tt)*] [$($column:ty),*], $inputs:ident => $tuple:expr, $kernel:ident, $with:ident;)*) => {$(
        impl<Call, T: DeviceCopy, $($generics)*> Map<Call, T> for $columns
        where
            Call: Closure<Function: Fn($(<$column as hipr::zip::Columns>::Values),*) -> T>,
        {
            fn by_operator<O: Operator>(
                stream: &Stream,
                ($inputs, map): (impl IntoZip<Columns = Self>, Call),
                operator: O,
                len: usize,
                totals: ViewMut<T>,
            ) -> Result<()>
            where
                T: Pod,
            {
                let blocks = totals.len();
                let launch = zipped::$kernel::<$($column,)* T, O, Call>(map, operator, $tuple, len, totals.cast()?);
                launch.blocks(blocks).launch(stream)
            }

            fn by_closure<Combine: Closure<Function: Fn(T, T) -> T>, Form>(
                stream: &Stream,
                ($inputs, map): (impl IntoZip<Columns = Self>, Call),
                WithIdentity { identity, combine, .. }: WithIdentity<T, Combine, Form>,
                len: usize,
                totals: ViewMut<T>,
            ) -> Result<()>
            where
                T: Shareable<Form>,
            {
                zipped::$with::<$($column,)* T, Form, Call, Combine>(map, identity, combine, $tuple, len, totals)
                    .launch(stream)
            }
        }
    )*};
}

macro_rules! tuples {
    ($($kernel:ident, $with:ident: $($column:ident)*;)*) => {
        maps!($(($($column,)*), [$($column: Inputs),*] [$($column),*], inputs => inputs, $kernel, $with;)*);
    };
}

maps! {
    Read<A>, [A: DeviceCopy] [Read<A>], input => (input,), map_reduce_1, map_reduce_with_1;
    Count, [] [Count], input => (input,), map_reduce_1, map_reduce_with_1;
}

tuples! {
    map_reduce_1, map_reduce_with_1: A;
    map_reduce_2, map_reduce_with_2: A B;
    map_reduce_3, map_reduce_with_3: A B C;
    map_reduce_4, map_reduce_with_4: A B C D;
    map_reduce_5, map_reduce_with_5: A B C D E;
    map_reduce_6, map_reduce_with_6: A B C D E F;
    map_reduce_7, map_reduce_with_7: A B C D E F G;
    map_reduce_8, map_reduce_with_8: A B C D E F G H;
}
