//! What the reductions take as their operator, and which kernels each kind runs.

use std::marker::PhantomData;

use hipr::prelude::*;
use hipr::{Closure, DeviceClosure, Result, Shareable};

use super::operator::each_operator;
#[cfg(feature = "reduce")]
use super::pyramid::{self, Ranges};
#[cfg(feature = "reduce")]
use super::reduce;
use super::{DeviceValue, IntoOperator, copies, require};

/// An associative way to combine items of type `T`. Items are combined in order, so it need not be commutative.
///
/// | Operator | Items |
/// |---|---|
/// | [`Sum`](super::Sum), [`Min`](super::Min), [`Max`](super::Max) | `f32`, `f64` and integers up to 64 bits |
/// | `hipr::closure!(\|a, b\| ..)` | any `DeviceCopy` type |
/// | a closure [`with_identity`] | any such type that holds no enum or `Option` |
/// | an [`Operator`](crate::Operator) | any `Pod` type |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine items of type `{T}`",
    note = "`Sum`, `Min` and `Max` take integers and floats; for anything else write `hipr::closure!(|a, b| ..)`"
)]
pub trait Combiner<T: DeviceCopy>: Copy {
    #[doc(hidden)]
    #[cfg(feature = "reduce")]
    fn reduce(self, stream: &Stream, input: View<T>) -> Result<DeviceValue<T>>;

    /// `offsets` is one longer than `output`.
    #[doc(hidden)]
    #[cfg(feature = "reduce")]
    fn reduce_segments(self, stream: &Stream, input: View<T>, offsets: View<usize>, output: ViewMut<T>) -> Result<()> {
        self.reduce_ranges(stream, input, Ranges { starts: offsets, count: None }, output)
    }

    #[doc(hidden)]
    #[cfg(feature = "reduce")]
    fn reduce_ranges(self, stream: &Stream, input: View<T>, ranges: Ranges, output: ViewMut<T>) -> Result<()>;
}

macro_rules! operators {
    ($([$($generics:tt)*] $operator:ty, $item:ty;)*) => {$(
        impl<$($generics)*> Combiner<$item> for $operator {
            #[cfg(feature = "reduce")]
            fn reduce(self, stream: &Stream, input: View<$item>) -> Result<DeviceValue<$item>> {
                reduce::by_operator(stream, input, self)
            }

            #[cfg(feature = "reduce")]
            fn reduce_segments(
                self,
                stream: &Stream,
                input: View<$item>,
                offsets: View<usize>,
                output: ViewMut<$item>,
            ) -> Result<()> {
                reduce::segments_by_operator(stream, input, offsets, output, self)
            }

            #[cfg(feature = "reduce")]
            fn reduce_ranges(self, stream: &Stream, input: View<$item>, ranges: Ranges, output: ViewMut<$item>) -> Result<()> {
                let operator = IntoOperator::<$item>::into_operator(self);
                pyramid::reduce_ranges(stream, (input.cast()?, ranges), output.cast()?, operator)
            }
        }
    )*};
}
each_operator!(operators);

impl<T: DeviceCopy, R> Combiner<T> for DeviceClosure<R>
where
    Self: Closure<Function: Fn(T, T) -> T>,
{
    #[cfg(feature = "reduce")]
    fn reduce(self, stream: &Stream, input: View<T>) -> Result<DeviceValue<T>> {
        require(!input.is_empty(), "reduce", || {
            "the input is empty, and the closure has no identity: pass it through `with_identity`".into()
        })?;
        let (starts, mut total) = (stream.zeros(1)?, stream.duplicate(input.slice(..1)?)?);
        self.reduce_ranges(stream, input, Ranges { starts: starts.view(), count: None }, total.view_mut())?;
        Ok(DeviceValue(total))
    }

    #[cfg(feature = "reduce")]
    fn reduce_ranges(self, stream: &Stream, input: View<T>, ranges: Ranges, output: ViewMut<T>) -> Result<()> {
        pyramid::reduce_ranges_with(stream, (input, ranges), output, (None, self))
    }
}

/// A closure that combines two items, and its identity. [`with_identity`] makes one.
#[derive(Debug)]
pub struct WithIdentity<T, F, Form = ()> {
    pub(super) identity: T,
    pub(super) combine: F,
    form: PhantomData<Form>,
}

impl<T: Copy, F: Copy, Form> Clone for WithIdentity<T, F, Form> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy, F: Copy, Form> Copy for WithIdentity<T, F, Form> {}

/// Pairs an associative closure with its identity: the value that leaves any other unchanged, on either side.
///
/// The identity is the total of no items, and lets a reduction pass values between threads, which is faster. Those must be
/// [`Shareable`], as numbers, `bool` and derived structs of at most 128 bytes are. An enum is not. A [scan](super::Scanner) is
/// faster too, and needs them to be `Pod`.
///
/// ```
/// use hipr_algorithms::{reduce, with_identity};
///
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let flags = gpu.upload(&[0b001u8, 0b100])?;
/// assert_eq!(reduce(&gpu, &flags, with_identity(0u8, hipr::closure!(|a, b| a | b)))?.get()?, 0b101);
/// # Ok(()) }
/// ```
pub fn with_identity<T: DeviceCopy + Shareable<Form>, F: Closure<Function: Fn(T, T) -> T>, Form>(
    identity: T,
    combine: F,
) -> WithIdentity<T, F, Form> {
    WithIdentity { identity, combine, form: PhantomData }
}

impl<T: DeviceCopy + Shareable<Form>, F: Closure<Function: Fn(T, T) -> T>, Form> Combiner<T>
    for WithIdentity<T, F, Form>
{
    #[cfg(feature = "reduce")]
    fn reduce(self, stream: &Stream, input: View<T>) -> Result<DeviceValue<T>> {
        reduce::by_closure(stream, input, self)
    }

    #[cfg(feature = "reduce")]
    fn reduce_ranges(self, stream: &Stream, input: View<T>, ranges: Ranges, output: ViewMut<T>) -> Result<()> {
        let identity = copies(stream, self.identity, 1)?;
        pyramid::reduce_ranges_with(stream, (input, ranges), output, (Some(identity.view()), self.combine))
    }
}
