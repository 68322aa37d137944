//! Where the kernels of an [`Operator`] come from: this crate's own build, or that of the program.
//!
//! Merely compiling a call to the second kind obliges a program to build kernels, so the choice is made by type.

use hipr::prelude::*;
use hipr::{GridUnknown, Launch};

use crate::kernels::operator::{Add, Extreme};
use crate::kernels::reduction::SegmentsArgs;
use crate::{Operator, kernels};

/// The launchers of the kernels for the operator `O`.
pub trait Origin<O: Operator> {
    #[cfg(feature = "reduce")]
    fn reduce<'a>(
        operator: O,
        input: View<'a, O::Value>,
        segments: SegmentsArgs<View<'a, usize>, usize, bool>,
        output: ViewMut<'a, O::Value>,
    ) -> Launch<'a, GridUnknown>;

    #[cfg(feature = "scan")]
    fn scan<'a>(
        operator: O,
        start: (bool, O::Value, View<'a, O::Value>),
        input: View<'a, O::Value>,
        output: ViewMut<'a, O::Value>,
        chain: &'a mut Buffer<u64>,
    ) -> Launch<'a, GridUnknown>;
}

/// The origin of the kernels of `Sum`, `Min` and `Max`, for 32- and 64-bit numbers.
pub struct Prebuilt;

/// The origin of the kernels of any other operator.
pub struct Program;

macro_rules! origins {
    ($($origin:ident, $reduce:ident, $scan:ident: $($operator:ty $([$parameter:ident])?),*;)*) => {$($(
        impl<$($parameter: Operator)?> Origin<$operator> for $origin {
            #[cfg(feature = "reduce")]
            fn reduce<'a>(
                operator: $operator,
                input: View<'a, <$operator as Operator>::Value>,
                segments: SegmentsArgs<View<'a, usize>, usize, bool>,
                output: ViewMut<'a, <$operator as Operator>::Value>,
            ) -> Launch<'a, GridUnknown> {
                kernels::$reduce::<$operator>(operator, input, segments, output)
            }

            #[cfg(feature = "scan")]
            fn scan<'a>(
                operator: $operator,
                (inclusive, initial, stored): (bool, <$operator as Operator>::Value, View<'a, <$operator as Operator>::Value>),
                input: View<'a, <$operator as Operator>::Value>,
                output: ViewMut<'a, <$operator as Operator>::Value>,
                chain: &'a mut Buffer<u64>,
            ) -> Launch<'a, GridUnknown> {
                kernels::$scan::<$operator>(operator, inclusive, initial, stored, input, output, chain)
            }
        }
    )*)*};
}

origins! {
    Program, reduce, scan: O [O];
    Prebuilt, reduce_numbers, scan_numbers:
        Add<u32>, Add<u64>, Add<f32>, Add<f64>, Extreme<u32>, Extreme<u64>, Extreme<f32>, Extreme<f64>;
}

/// A type that the built-in operators compute in.
pub trait Arithmetic: Pod + DeviceCopy {
    type Add: Operator;
    type Extreme: Operator;
    /// The origin of both operators' kernels.
    type Origin: Origin<Self::Add> + Origin<Self::Extreme>;
    const ADD: Self::Add;

    /// Returns the operator that flips the bits set in `flip`, as far as the type has them.
    fn extreme(flip: u64) -> Self::Extreme;
}

macro_rules! arithmetic {
    ($($origin:ty: $($type:ty),*;)*) => {$($(
        impl Arithmetic for $type {
            type Add = Add<Self>;
            type Extreme = Extreme<Self>;
            type Origin = $origin;
            const ADD: Add<Self> = Add::NEW;

            fn extreme(flip: u64) -> Extreme<Self> {
                Extreme::new(bytemuck::pod_read_unaligned(&flip.to_le_bytes()[..size_of::<Self>()]))
            }
        }
    )*)*};
}

arithmetic! {
    Prebuilt: u32, u64, f32, f64;
    Program: u8, u16;
}
