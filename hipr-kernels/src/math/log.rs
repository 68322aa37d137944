//! Logarithms. Each writes its argument as `2^k * (1 + f)` with `1 + f` between `sqrt(1/2)` and `sqrt(2)`.

use core::f64::consts;
use core::hint::cold_path;

use super::real::Real;
use super::wide::{LN_2, LOG2_E, LOG10_E, TWELFTH, Wide};
use crate::platform::math as hardware;

#[inline]
pub(crate) fn ln<F: Real>(x: F) -> F {
    logarithm(x, |k, f| ln_of_parts(k, f, quick_quotient))
}

/// The natural logarithm of a positive, normal number. It uses no approximating instruction, so it has the same bits on
/// every device.
#[inline]
pub(crate) fn reproducible_ln<F: Real>(x: F) -> F {
    let (k, f) = reduce(x);
    ln_of_parts(F::from_i32(k), f, F::div)
}

#[inline]
pub(crate) fn log2<F: Real>(x: F) -> F {
    logarithm(x, |k, f| {
        let log2_e = Wide::<F>::of(LOG2_E);
        let (a, b) = beyond_linear(f, quick_quotient);
        k + f.fma(log2_e.high, (a * b).fma(log2_e.high, f * log2_e.low))
    })
}

/// Works at twice the precision, so that powers of ten give whole numbers.
#[inline]
pub(crate) fn log10<F: Real>(x: F) -> F {
    logarithm(x, |k, f| (wide_ln_of_parts(k, f) * Wide::of(LOG10_E)).rounded())
}

#[inline]
pub(crate) fn log<F: Real>(x: F, base: F) -> F {
    let has_sign = |x: F| x > F::zero() && x < F::infinity() && x != F::one();
    if has_sign(x) && has_sign(base) {
        return (wide_ln(x) / wide_ln(base)).rounded();
    }
    cold_path();
    ln(x) / ln(base)
}

#[inline]
pub(crate) fn ln_1p<F: Real>(x: F) -> F {
    let sum = F::one() + x;
    if !sum.is_positive_normal() || x == F::zero() {
        cold_path();
        return if x == F::zero() { x } else { irregular(sum) };
    }
    // `f` comes from `x` itself, which still has the bits that `sum` lost.
    let (k, _) = reduce(sum);
    ln_of_parts(F::from_i32(k), x.scale(-k) + (F::one().scale(-k) - F::one()), quick_quotient)
}

/// The natural logarithm of a positive, finite number, with about 12 bits more precision than `F` has.
#[inline]
pub(super) fn wide_ln<F: Real>(x: F) -> Wide<F> {
    let (_, k, f) = lift_and_reduce(x);
    wide_ln_of_parts(k, f)
}

/// Reduces `x` and returns `of_parts(k, f)`, except where the logarithm is infinite or NaN in every base.
#[inline]
fn logarithm<F: Real>(x: F, of_parts: impl FnOnce(F, F) -> F) -> F {
    let (lifted, k, f) = lift_and_reduce(x);
    let regular = of_parts(k, f);
    let irregular = irregular(lifted);
    if lifted.is_positive_normal() { regular } else { irregular }
}

/// The logarithm of a zero, an infinity, a NaN or a negative, normal number.
#[inline]
fn irregular<F: Real>(x: F) -> F {
    if F::SINGLE {
        return F::of(hardware::log2(x.to_f32()).into());
    }
    let infinite = if x == F::zero() { -F::infinity() } else { x };
    if x < F::zero() { F::nan() } else { infinite }
}

/// Returns `x` scaled out of the subnormal range, and then the `k` and `f` of the unscaled `x`. A branch for subnormals
/// would cost more than it saved.
#[inline]
fn lift_and_reduce<F: Real>(x: F) -> (F, F, F) {
    let is_small = x.top() < 1 << F::SHIFT;
    let lifted = if is_small { x * F::power_of_two(F::DIGITS) } else { x };
    let (k, f) = reduce(lifted);
    (lifted, F::from_i32(k) - F::of(if is_small { F::DIGITS as f64 } else { 0.0 }), f)
}

/// Returns `(k, f)` with `x = 2^k * (1 + f)`, for a positive, normal `x`.
#[inline]
fn reduce<F: Real>(x: F) -> (i32, F) {
    let k = x.top().wrapping_sub(F::of(consts::FRAC_1_SQRT_2).top()) >> F::SHIFT;
    (k, x.with_top(x.top().wrapping_sub(k << F::SHIFT)) - F::one())
}

/// `ln(2^k * (1 + f))`.
#[inline]
fn ln_of_parts<F: Real>(k: F, f: F, divide: impl FnOnce(F, F) -> F) -> F {
    let ln_2 = Wide::<F>::of(LN_2);
    let (a, b) = beyond_linear(f, divide);
    if F::SINGLE {
        // The nearest `f32` to ln(2) happens to be right to 28 bits.
        k.fma(ln_2.high, a.fma(b, f))
    } else {
        k.fma(ln_2.high, f) + a.fma(b, k * ln_2.low)
    }
}

/// Returns two numbers whose product is `ln(1 + f) - f`.
#[inline]
fn beyond_linear<F: Real>(f: F, divide: impl FnOnce(F, F) -> F) -> (F, F) {
    if F::SINGLE {
        return (f, f * f.polynomial(F::LN));
    }
    // With u = 2f / (2 + f), the logarithm is 2 atanh(u / 2) and u = f - fu / 2.
    let u = divide(f, f.fma(F::of(0.5), F::one()));
    let square = u * u;
    (u, square.fma(square.polynomial(F::LN), F::of(-0.5) * f))
}

#[inline]
fn quick_quotient<F: Real>(dividend: F, divisor: F) -> F {
    dividend * divisor.quick_recip()
}

/// `ln(2^k * (1 + f))` at twice the precision, as the sum `k ln(2) + u + u³ (1/12 + ...)` with `u = 2f / (2 + f)`.
#[inline]
fn wide_ln_of_parts<F: Real>(k: F, f: F) -> Wide<F> {
    let half = F::of(0.5) * f;
    let inverse = (half + F::one()).quick_recip();
    let u = f * inverse;
    let u_low = inverse * half.fma(-u, f - u);

    let square = Wide::two_product(u, u);
    let twelfth = Wide::<F>::of(TWELFTH);
    let series = Wide::fast_two_sum(twelfth.high, square.high.fma(square.high.polynomial(F::WIDE_LN), twelfth.low));
    let cubic = square.times(u) * series;

    let [ln_2, ln_2_rest] = F::LN_2_PARTS;
    let linear = Wide::fast_two_sum(k * ln_2, u);
    // `u_low` is weighted by the series' derivative, 1 + u² / 4 + ...
    let small = u_low.fma(square.high.fma(F::of(0.25), F::one()), k.fma(ln_2_rest, linear.low + cubic.low));
    Wide::fast_two_sum(linear.high, cubic.high).plus_small(small)
}
