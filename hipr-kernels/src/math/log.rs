//! Logarithms. Each writes its argument as `2^k * (1 + f)` with `1 + f` between `sqrt(1/2)` and `sqrt(2)`.

use core::f64::consts;
use core::hint::cold_path;

use super::real::Real;
use super::wide::{LN_2, LOG2_E, LOG10_E, TWELFTH, Wide};

#[inline]
pub(crate) fn ln<F: Real>(x: F) -> F {
    logarithm(x, ln_of_parts)
}

#[inline]
pub(crate) fn log2<F: Real>(x: F) -> F {
    logarithm(x, |k, f| {
        let log2_e = Wide::<F>::of(LOG2_E);
        let (a, b) = beyond_linear(f);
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
    if !sum.is_ordinary() || x == F::zero() {
        cold_path();
        return if x == F::zero() { x } else { irregular(sum) };
    }
    // `f` comes from `x` itself, which still has the bits that `sum` lost.
    let (k, _) = reduce(sum);
    ln_of_parts(F::from_i32(k), x.scale(-k) + (F::one().scale(-k) - F::one()))
}

/// The logarithm of a positive, finite number, with some 12 bits more than `F` holds.
#[inline]
pub(super) fn wide_ln<F: Real>(x: F) -> Wide<F> {
    let (k, f) = if x.is_ordinary() { reduce(x) } else { reduce_subnormal(x) };
    wide_ln_of_parts(F::from_i32(k), f)
}

/// Calls `of_parts(k, f)`, unless the result is infinite or NaN in any base.
#[inline]
fn logarithm<F: Real>(x: F, of_parts: impl FnOnce(F, F) -> F) -> F {
    let (k, f) = if x.is_ordinary() {
        reduce(x)
    } else if x > F::zero() && x < F::infinity() {
        reduce_subnormal(x)
    } else {
        cold_path();
        return irregular(x);
    };
    of_parts(F::from_i32(k), f)
}

#[inline]
fn irregular<F: Real>(x: F) -> F {
    if x == F::zero() {
        -F::infinity()
    } else if x < F::zero() {
        F::nan()
    } else {
        x
    }
}

#[inline]
fn reduce<F: Real>(x: F) -> (i32, F) {
    let k = x.top().wrapping_sub(F::of(consts::FRAC_1_SQRT_2).top()) >> F::SHIFT;
    (k, x.with_top(x.top().wrapping_sub(k << F::SHIFT)) - F::one())
}

#[inline]
fn reduce_subnormal<F: Real>(x: F) -> (i32, F) {
    cold_path();
    let (k, f) = reduce(x * F::power_of_two(F::DIGITS));
    (k - F::DIGITS, f)
}

#[inline]
fn ln_of_parts<F: Real>(k: F, f: F) -> F {
    let ln_2 = Wide::<F>::of(LN_2);
    let (a, b) = beyond_linear(f);
    if F::SINGLE {
        // The nearest `f32` to ln(2) happens to be right to 28 bits.
        k.fma(ln_2.high, a.fma(b, f))
    } else {
        k.fma(ln_2.high, f) + a.fma(b, k * ln_2.low)
    }
}

/// Two factors of `ln(1 + f) - f`.
#[inline]
fn beyond_linear<F: Real>(f: F) -> (F, F) {
    if F::SINGLE {
        return (f, f * f.polynomial(F::LN));
    }
    // With u = 2f / (2 + f), the logarithm is 2 atanh(u / 2) and u = f - fu / 2.
    let u = f * f.fma(F::of(0.5), F::one()).quick_recip();
    let square = u * u;
    (u, square.fma(square.polynomial(F::LN), F::of(-0.5) * f))
}

/// Sums `k ln(2) + u + u³ (1/12 + ...)`, with `u` as in [`beyond_linear`].
#[inline]
fn wide_ln_of_parts<F: Real>(k: F, f: F) -> Wide<F> {
    let half = F::of(0.5) * f;
    let inverse = (half + F::one()).quick_recip();
    let u = f * inverse;
    let u_low = inverse * half.fma(-u, f - u);

    let square = Wide::product(u, u);
    let twelfth = Wide::<F>::of(TWELFTH);
    let series = Wide::ordered_sum(twelfth.high, square.high.fma(square.high.polynomial(F::WIDE_LN), twelfth.low));
    let cubic = square.times(u) * series;

    let [ln_2, ln_2_rest] = F::LN_2_PARTS;
    let linear = Wide::ordered_sum(k * ln_2, u);
    // `u_low` counts by the derivative, 1 + u² / 4 + ...
    let small = u_low.fma(square.high.fma(F::of(0.25), F::one()), k.fma(ln_2_rest, linear.low + cubic.low));
    Wide::ordered_sum(linear.high, cubic.high).plus_small(small)
}
