//! The hyperbolic functions and their inverses, and the error function, which is shaped like `tanh`.

use core::f64::consts;

use super::exp::{exp, reduce_to_parts};
use super::log::wide_ln;
use super::real::Real;
use super::wide::{LN_2, Wide};

#[inline]
pub(crate) fn sinh<F: Real>(x: F) -> F {
    half_of_exponentials(x.magnitude(), -F::one()).with_sign_of(x)
}

#[inline]
pub(crate) fn cosh<F: Real>(x: F) -> F {
    half_of_exponentials(x.magnitude(), F::one())
}

#[inline]
pub(crate) fn tanh<F: Real>(x: F) -> F {
    // At or above `ceiling` the result rounds to 1.
    let size = x.magnitude();
    let ceiling = F::of(20.0);
    if size >= F::one() {
        let size = if size > ceiling { ceiling } else { size };
        return (exp(size + size) + F::one()).quick_recip().fma(F::of(-2.0), F::one()).with_sign_of(x);
    }
    let square = x * x;
    (square * square.polynomial(F::TANH)).fma(x, x).with_sign_of(x)
}

#[cfg_attr(not(hipr_device), inline)]
#[cfg_attr(hipr_device, inline(never))]
pub(crate) fn erf<F: Real>(x: F) -> F {
    let size = x.magnitude();
    if size >= F::one() {
        // At or above `ceiling` the result rounds to 1.
        let ceiling = F::of(if F::SINGLE { 3.95 } else { 5.95 });
        let excess = if size > ceiling { ceiling } else { size } - F::one();
        return (F::one() - exp(excess.polynomial(F::LN_ERFC))).with_sign_of(x);
    }
    (x * x).polynomial(F::ERF).fma(x, x)
}

#[inline]
pub(crate) fn asinh<F: Real>(x: F) -> F {
    if is_tiny(x) { x } else { ln_of_root_sum(x.magnitude(), F::one()).with_sign_of(x) }
}

#[inline]
pub(crate) fn acosh<F: Real>(x: F) -> F {
    if x > F::one() {
        ln_of_root_sum(x, -F::one())
    } else if x == F::one() {
        F::zero()
    } else {
        F::nan()
    }
}

#[inline]
pub(crate) fn atanh<F: Real>(x: F) -> F {
    let size = x.magnitude();
    let one = F::one();
    if is_tiny(x) {
        x
    } else if size < one {
        (ln_of_wide(Wide::fast_two_sum(one, size) / Wide::fast_two_sum(one, -size)).rounded() * F::of(0.5))
            .with_sign_of(x)
    } else if size == one {
        F::infinity().with_sign_of(x)
    } else {
        F::nan()
    }
}

/// Whether `x` is so small that adding a term in `x³` would not change it.
#[inline]
fn is_tiny<F: Real>(x: F) -> bool {
    x.magnitude() < F::power_of_two(-(F::DIGITS + 1) / 2)
}

/// `(e^x + sign * e^-x) / 2` for `x >= 0`. Gathering the even and odd terms of the two series avoids both cancellation
/// and a division.
#[inline]
fn half_of_exponentials<F: Real>(x: F, sign: F) -> F {
    let (k, r, odd, even) = reduce_to_parts(x);
    let other = sign * F::power_of_two(-2 * k.clamp(0, 32));
    let of_even = Wide::fast_two_sum(F::one(), other);
    let of_odd = F::one() - other;
    let sum = of_odd.fma(r, of_even.high) + of_odd.fma(odd, of_even.high.fma(even, of_even.low));
    if x > F::of((F::BIAS + 3) as f64 * consts::LN_2) { F::infinity() } else { sum.scale(k.wrapping_sub(1)) }
}

/// `ln(x + sqrt(x² + one))`, where `one` is ±1.
#[inline]
fn ln_of_root_sum<F: Real>(x: F, one: F) -> F {
    let square = Wide::two_product(x, x);
    let radicand = Wide::two_sum(square.high, one);
    let root = Wide::fast_two_sum(radicand.high, radicand.low + square.low).root();
    // For a huge `x` the square might overflow, but the root is then just `x`, so the result is `ln(x) + ln(2)`.
    let huge = x > F::power_of_two(F::DIGITS / 2 + 2);
    let sum = if huge { Wide { high: x, low: F::zero() } } else { Wide::two_sum(x, root.high).plus_small(root.low) };
    let result = ln_of_wide(sum).plus_small(if huge { Wide::of(LN_2).high } else { F::zero() }).rounded();
    if x < F::infinity() { result } else { x }
}

/// The logarithm of a positive number of twice the precision.
#[inline]
fn ln_of_wide<F: Real>(x: Wide<F>) -> Wide<F> {
    wide_ln(x.high).plus_small(x.low * x.high.quick_recip())
}
