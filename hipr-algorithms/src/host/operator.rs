//! The built-in operators, which work on every [`Operand`].

use hipr::DeviceCopy;

use super::origin::{Arithmetic, Origin, Program};
use super::{Combiner, Operand, Scanner};
use crate::Operator;

/// Addition. Integers wrap, and the sum of no floats is `-0.0`, as in std.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The lesser of two numbers. If one is a NaN, the result is the other. The identity is the type's maximum, or
/// infinity, which is thus the minimum of nothing but NaNs. Of `0.0` and `-0.0` it gives either, as `f32::min` does.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greater of two numbers. If one is a NaN, the result is the other. The identity is the type's minimum, or minus
/// infinity, which is thus the maximum of nothing but NaNs. Of `0.0` and `-0.0` it gives either, as `f32::max` does.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// A [`Combiner`] that is not a closure: [`Sum`], [`Min`], [`Max`] or any [`Operator`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine items of type `{T}`",
    note = "`Sum`, `Min` and `Max` take integers and floats; for anything else implement `Operator`"
)]
pub trait IntoOperator<T: DeviceCopy>: Combiner<T> + Scanner<T> {
    /// The [`Operator`] that the kernel runs. Its values have the size of `T`.
    type Operator: Operator;
    #[doc(hidden)]
    type Origin: Origin<Self::Operator>;

    /// Converts `self` to an [`Operator`].
    fn into_operator(self) -> Self::Operator;
}

/// Calls a macro with the generic parameters, the type and the items' type of each `impl` of [`IntoOperator`]. A blanket
/// `impl` over that trait would overlap those for closures.
macro_rules! each_operator {
    ($apply:ident) => {
        $apply! {
            [O: crate::Operator] O, O::Value;
            [T: crate::Operand] crate::Sum, T;
            [T: crate::Operand] crate::Min, T;
            [T: crate::Operand] crate::Max, T;
        }
    };
}
pub(super) use each_operator;

impl<O: Operator> IntoOperator<O::Value> for O {
    type Operator = O;
    type Origin = Program;

    fn into_operator(self) -> O {
        self
    }
}

impl<T: Operand> IntoOperator<T> for Sum {
    type Operator = <T::Arithmetic as Arithmetic>::Add;
    type Origin = <T::Arithmetic as Arithmetic>::Origin;

    fn into_operator(self) -> Self::Operator {
        T::Arithmetic::ADD
    }
}

macro_rules! extremes {
    ($($name:ident: $flip:literal;)*) => {$(
        impl<T: Operand> IntoOperator<T> for $name {
            type Operator = <T::Arithmetic as Arithmetic>::Extreme;
            type Origin = <T::Arithmetic as Arithmetic>::Origin;

            fn into_operator(self) -> Self::Operator {
                T::Arithmetic::extreme(T::FLIPS[$flip])
            }
        }
    )*};
}

extremes! {
    Min: 0;
    Max: 1;
}
