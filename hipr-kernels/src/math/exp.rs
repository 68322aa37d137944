//! Exponentials. Each reduces its argument so that the result is `2^k * e^r`, with `|r| <= ln(2) / 2`.

use core::f64::consts;
use core::hint::{cold_path, select_unpredictable};

use super::real::Real;
use super::wide::{LN_2, LN_10, LOG2_E, Wide};
use crate::platform::math as hardware;

#[inline]
pub(crate) fn exp<F: Real>(x: F) -> F {
    if F::SINGLE {
        return F::of(exp2_of_product(x.to_f32(), Wide::of(LOG2_E)).into());
    }
    // A constant of 21 bits fits in an instruction. That is enough for `log2(e)`, and for the high part of `ln(2)`.
    let (log2_e, ln_2) = (1.4426946640014648, Wide { high: 0.6931471824645996, low: -1.904654299957768e-9 });
    let (whole, k) = x.round_product(F::of(log2_e));
    finish(x, k, whole.fma(F::of(-ln_2.low), whole.fma(F::of(-ln_2.high), x)))
}

#[inline]
pub(crate) fn exp2<F: Real>(x: F) -> F {
    if F::SINGLE {
        return F::of(exp2_of_product(x.to_f32(), Wide { high: 1.0, low: 0.0 }).into());
    }
    let ln_2 = Wide::<F>::of(LN_2);
    let (whole, k) = x.round_product(F::one());
    let fraction = x - whole;
    finish(x * ln_2.high, k, fraction.fma(ln_2.high, fraction * ln_2.low))
}

#[cfg_attr(not(hipr_device), inline)]
#[cfg_attr(hipr_device, inline(never))]
pub(crate) fn exp10<F: Real>(x: F) -> F {
    exp_of_wide(Wide::of(LN_10).times(x))
}

/// `e^x` for an argument of twice the precision.
#[inline]
pub(super) fn exp_of_wide<F: Real>(x: Wide<F>) -> F {
    let (k, r) = reduce(x.high);
    finish(x.high, k, r.high + (r.low + x.low))
}

#[inline]
pub(crate) fn exp_m1<F: Real>(x: F) -> F {
    // At or below this argument the result rounds to -1.
    let floor = F::of(-40.0);
    let (k, r, odd, even) = reduce_to_parts(if x < floor { floor } else { x });
    // This works with half of 2^k, which is finite wherever the result is, even if 2^k is not.
    let half = F::power_of_two(k.wrapping_sub(1));
    let half_result = half.fma(odd + even, half.fma(r, half - F::of(0.5)));
    if x > F::of((F::BIAS as f64 + 1.25) * consts::LN_2) {
        F::infinity()
    } else if x.magnitude() < F::power_of_two(-F::DIGITS) {
        x
    } else {
        half_result + half_result
    }
}

/// Range reduction: returns `(k, r)` with `x = k * ln(2) + r`. The high part of `r` is exact, and the low part is not
/// normalised.
#[inline]
fn reduce<F: Real>(x: F) -> (i32, Wide<F>) {
    let ln_2 = Wide::<F>::of(LN_2);
    let (whole, k) = x.round_product(F::of(consts::LOG2_E));
    (k, Wide { high: whole.fma(-ln_2.high, x), low: whole * -ln_2.low })
}

/// Returns `(k, r, odd, even)` with `e^x = 2^k * (1 + even + r + odd)` and `e^-x = 2^-k * (1 + even - r - odd)`.
#[inline]
pub(super) fn reduce_to_parts<F: Real>(x: F) -> (i32, F, F, F) {
    let (k, r) = reduce(x);
    let rounded = r.rounded();
    let square = rounded * rounded;
    let odd = (rounded * square).fma(square.polynomial(F::SINH), r.low);
    (k, r.high, odd, square * square.polynomial(F::COSH))
}

/// Returns `2^k * e^r`. `x` is roughly the logarithm of that result, and decides whether it overflows or underflows. If
/// it does, `k` and `r` may be anything.
#[inline]
fn finish<F: Real>(x: F, k: i32, r: F) -> F {
    let power = r.polynomial(F::EXP).fma(r, F::one()).fma(r, F::one());
    let shifted = |value: F, k: i32| value.with_top(value.top().wrapping_add(k << F::SHIFT));
    let result = shifted(power, k);
    if x.is_roughly_within(F::of((F::BIAS - 2) as f64 * consts::LN_2)) {
        return result;
    }
    cold_path();
    // The exponent has wrapped round. Half of `k` is taken out of it again, and multiplied in, which rounds once.
    let scaled = shifted(result, (k >> 1).wrapping_neg()) * F::power_of_two(k >> 1);
    let beyond = select_unpredictable(x < F::zero(), F::zero(), x + F::infinity());
    select_unpredictable(x.is_roughly_within(F::of((F::BIAS + F::DIGITS + 2) as f64 * consts::LN_2)), scaled, beyond)
}

/// Computes `2^(x * factor)` with the processor's `exp2` instruction, which is most accurate for arguments between 0
/// and 1.
#[inline]
fn exp2_of_product(x: f32, factor: Wide<f32>) -> f32 {
    // `whole` is the product's floor, limited to ±126 by a clamp that costs a GPU nothing. Beyond that range the
    // fraction grows instead, and the final multiplication overflows or underflows as it should.
    const SPAN: f32 = 252.0;
    const SHIFTER: f32 = (3 << 22) as f32;
    let position = hardware::saturate(x.fma(factor.high / SPAN, 125.5 / SPAN));
    let shifted = position.fma(SPAN, SHIFTER + 1.0);
    let whole = shifted - (SHIFTER + 127.0);
    let fraction = x.fma(factor.high, -whole);
    let fraction = if factor.low == 0.0 { fraction } else { x.fma(factor.low, fraction) };
    hardware::exp2(fraction) * f32::from_bits(shifted.to_bits() << 23)
}
