//! What the scans take as their operator, and which kernels each kind runs.

use hipr::prelude::*;
use hipr::{Closure, DeviceClosure, Result};

use super::WithIdentity;
use super::operator::each_operator;
#[cfg(feature = "scan")]
use super::scan::{self, Initial};

/// A [`Combiner`](super::Combiner) that can scan items of type `T`. All can, but for a closure
/// [`with_identity`](super::with_identity) whose items are not `Pod`. Pass that closure alone, which takes several passes
/// in place of one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot scan items of type `{T}`",
    note = "`Sum`, `Min` and `Max` take integers and floats, and `with_identity` scans `Pod` types; for anything else \
            pass `hipr::closure!(|a, b| ..)` alone"
)]
pub trait Scanner<T: DeviceCopy>: Copy {
    /// With no `initial` the scan is inclusive.
    #[doc(hidden)]
    #[cfg(feature = "scan")]
    fn scan(self, stream: &Stream, input: View<T>, output: ViewMut<T>, initial: Option<Initial<T>>) -> Result<()>;

    #[doc(hidden)]
    #[cfg(feature = "scan")]
    fn scan_in_place(self, stream: &Stream, items: ViewMut<T>, initial: Option<Initial<T>>) -> Result<()>;
}

macro_rules! operators {
    ($([$($generics:tt)*] $operator:ty, $item:ty;)*) => {$(
        impl<$($generics)*> Scanner<$item> for $operator {
            #[cfg(feature = "scan")]
            fn scan(
                self,
                stream: &Stream,
                input: View<$item>,
                output: ViewMut<$item>,
                initial: Option<Initial<$item>>,
            ) -> Result<()> {
                scan::by_operator(stream, input, output, initial, self)
            }

            #[cfg(feature = "scan")]
            fn scan_in_place(self, stream: &Stream, items: ViewMut<$item>, initial: Option<Initial<$item>>) -> Result<()> {
                scan::in_place_by_operator(stream, items, initial, self)
            }
        }
    )*};
}
each_operator!(operators);

#[diagnostic::do_not_recommend]
impl<T: Pod + DeviceCopy, F: Closure<Function: Fn(T, T) -> T>> Scanner<T> for WithIdentity<T, F> {
    #[cfg(feature = "scan")]
    fn scan(self, stream: &Stream, input: View<T>, output: ViewMut<T>, initial: Option<Initial<T>>) -> Result<()> {
        scan::with_identity(stream, Some(input), output, initial, self)
    }

    #[cfg(feature = "scan")]
    fn scan_in_place(self, stream: &Stream, items: ViewMut<T>, initial: Option<Initial<T>>) -> Result<()> {
        scan::with_identity(stream, None, items, initial, self)
    }
}

impl<T: DeviceCopy, R> Scanner<T> for DeviceClosure<R>
where
    Self: Closure<Function: Fn(T, T) -> T>,
{
    #[cfg(feature = "scan")]
    fn scan(self, stream: &Stream, input: View<T>, output: ViewMut<T>, initial: Option<Initial<T>>) -> Result<()> {
        scan::by_closure(stream, input, output, initial, self)
    }

    #[cfg(feature = "scan")]
    fn scan_in_place(self, stream: &Stream, items: ViewMut<T>, initial: Option<Initial<T>>) -> Result<()> {
        self.scan(stream, stream.duplicate(items.view())?.view(), items, initial)
    }
}
