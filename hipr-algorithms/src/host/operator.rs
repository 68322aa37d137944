//! The built-in operators, which work on every [`Number`].

use super::Number;
use crate::Operator;
use crate::kernels::codec::Bits;
use crate::kernels::operator::{Add, Extreme};

/// Addition. Integers wrap, and the sum of no floats is `-0.0`, as in std.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The lesser of two numbers. If one is a NaN, the result is the other. The identity is the type's maximum, or
/// infinity.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greater of two numbers. If one is a NaN, the result is the other. The identity is the type's minimum, or minus
/// infinity.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// A way to combine items of type `T`: [`Sum`], [`Min`], [`Max`] or any [`Operator`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine items of type `{T}`",
    note = "`Sum`, `Min` and `Max` take 32- and 64-bit numbers; for anything else implement `Operator`"
)]
pub trait IntoOperator<T> {
    /// The [`Operator`] that the kernel runs. Its values have the size of `T`.
    type Operator: Operator;

    /// Converts `self` to an [`Operator`].
    fn into_operator(self) -> Self::Operator;
}

impl<O: Operator> IntoOperator<O::Value> for O {
    type Operator = O;

    fn into_operator(self) -> O {
        self
    }
}

impl<T: Number> IntoOperator<T> for Sum
where
    Add<T::Arithmetic>: Operator,
{
    type Operator = Add<T::Arithmetic>;

    fn into_operator(self) -> Self::Operator {
        Add::NEW
    }
}

macro_rules! extremes {
    ($($name:ident: |$codec:ident| $integer:expr, $float:expr;)*) => {$(
        impl<T: Number> IntoOperator<T> for $name
        where
            Extreme<T::Arithmetic>: Operator,
        {
            type Operator = Extreme<T::Arithmetic>;

            fn into_operator(self) -> Self::Operator {
                let $codec = T::CODEC;
                Extreme::new(bytemuck::cast(T::Bits::truncate(if T::IS_FLOAT { $float } else { $integer })))
            }
        }
    )*};
}

// Each line gives the bits that `Extreme` flips, for integers and then for floats. `codec.always` is the sign bit of a
// signed type, and 0 for an unsigned one.
extremes! {
    Min: |codec| codec.always, 0;
    Max: |codec| !codec.always, codec.always;
}
