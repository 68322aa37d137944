//! The types that can be drawn, and the words that each takes.

use super::Philox;
use super::normal::{pair_f32, pair_f64};

/// What [`Philox::uniform`] can draw: `f32`, `f64`, `u32`, `u64`, and arrays of them.
#[diagnostic::on_unimplemented(
    message = "there is no uniform draw of `{Self}`",
    note = "`uniform` draws `f32`, `f64`, `u32`, `u64` and arrays of them; the `rand` crate draws more from a `Philox`"
)]
pub trait Uniform: Sealed {
    #[doc(hidden)]
    fn uniform(rng: &mut Philox) -> Self;
}

/// What [`Philox::normal`] can draw: `f32`, `f64`, and arrays of them.
#[diagnostic::on_unimplemented(
    message = "there is no normal draw of `{Self}`",
    note = "`normal` draws `f32`, `f64` and arrays of them"
)]
pub trait Normal: Sealed {
    #[doc(hidden)]
    fn normal(rng: &mut Philox) -> Self;
}

/// Other crates cannot name this trait, so they cannot add draws.
pub trait Sealed: Copy {}

/// Implements a draw for numbers and for arrays of them. Each row has a number, how many of them are made together,
/// and the function that makes as many as it can from four words.
macro_rules! draws {
    ($trait:ident, $method:ident: $($number:ty, $together:literal, $convert:expr;)*) => {$(
        impl $trait for $number {
            #[inline]
            fn $method(rng: &mut Philox) -> Self {
                rng.$method::<[Self; 1]>()[0]
            }
        }

        impl<const N: usize> $trait for [$number; N] {
            #[inline]
            fn $method(rng: &mut Philox) -> Self {
                array(rng, $together, $convert)
            }
        }
    )*};
}

draws! {
    Uniform, uniform:
    u32, 1, |words| words;
    u64, 1, doubled;
    f32, 1, |words| words.map(|bits| (bits >> 8) as f32 * (f32::EPSILON / 2.0));
    f64, 1, |words| doubled(words).map(|bits| (bits >> 11) as f64 * (f64::EPSILON / 2.0));
}

draws! {
    Normal, normal:
    f32, 2, |[a, b, c, d]| {
        let ([w, x], [y, z]) = (pair_f32([a, b]), pair_f32([c, d]));
        [w, x, y, z]
    };
    f64, 2, |words| pair_f64(doubled(words));
}

impl Sealed for u32 {}
impl Sealed for u64 {}
impl Sealed for f32 {}
impl Sealed for f64 {}
impl<T: Sealed, const N: usize> Sealed for [T; N] {}

/// Draws `N` numbers, of which `convert` makes `RUN` from four words. It takes the words of a multiple of `together`
/// numbers.
#[inline]
fn array<T: Copy + Default, const N: usize, const RUN: usize>(
    rng: &mut Philox,
    together: usize,
    convert: impl Fn([u32; 4]) -> [T; RUN],
) -> [T; N] {
    let mut numbers = [T::default(); N];
    let (runs, rest) = numbers.as_chunks_mut::<RUN>();
    for run in runs {
        *run = convert(rng.words(4));
    }
    if const { !N.is_multiple_of(RUN) } {
        let last = convert(rng.words((N % RUN).next_multiple_of(together) * (4 / RUN)));
        rest.copy_from_slice(&last[..N % RUN]);
    }
    numbers
}

/// Joins each two words, of which the first is the low half.
#[inline]
fn doubled([a, b, c, d]: [u32; 4]) -> [u64; 2] {
    [u64::from(a) | u64::from(b) << 32, u64::from(c) | u64::from(d) << 32]
}
