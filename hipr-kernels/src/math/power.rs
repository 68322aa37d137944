//! Powers, roots and the remainder.

use core::hint::cold_path;

use super::exp::exp_of_wide;
use super::log::wide_ln;
use super::real::Real;
use super::wide::Wide;
use crate::platform::math as hardware;

#[inline]
pub(crate) fn powf<F: Real>(x: F, y: F) -> F {
    let size = x.magnitude();
    let power = exp_of_wide(wide_ln(size).times(y));
    if x.is_positive_normal() && y.magnitude() < F::infinity() {
        return power;
    }
    cold_path();
    let (zero, one) = (F::zero(), F::one());
    if y == zero || x == one {
        return one;
    }
    if x.partial_cmp(&y).is_none() {
        return x + y;
    }
    let is_whole = |y: F| y.nearest_integer() == y;
    let power = if size.is_finite_nonzero() && y.is_finite_nonzero() {
        if x < zero && !is_whole(y) { F::nan() } else { power }
    } else if size == one {
        one
    } else if (size > one) == (y > zero) {
        F::infinity()
    } else {
        zero
    };
    if is_whole(y) && !is_whole(y * F::of(0.5)) { power.with_sign_of(x) } else { power }
}

#[cfg_attr(not(hipr_device), inline)]
#[cfg_attr(hipr_device, inline(never))]
pub(crate) fn rsqrt<F: Real>(x: F) -> F {
    if F::SINGLE {
        return F::of(hardware::rsqrt_of_any(x.to_f32()).into());
    }
    if x.is_positive_normal() {
        return x.quick_rsqrt();
    }
    cold_path();
    if x > F::zero() && x < F::one() {
        (x * F::power_of_two(54)).quick_rsqrt() * F::power_of_two(27)
    } else if x == F::zero() {
        F::infinity().with_sign_of(x)
    } else if x > F::zero() {
        F::zero()
    } else {
        F::nan()
    }
}

/// `1 / sqrt(x)`, correctly rounded: an estimate is refined, and then its last bit is settled in integer arithmetic.
#[cfg_attr(not(hipr_device), inline)]
#[cfg_attr(hipr_device, inline(never))]
pub(crate) fn rsqrt_nearest(x: f32) -> f32 {
    if !(x > 0.0 && x < f32::INFINITY) {
        cold_path();
        return rsqrt(x);
    }
    let (m, k) = x.split();
    let reduced = if k & 1 == 0 { m } else { m + m };
    let estimate = reduced.quick_rsqrt();
    let estimate = (estimate * 0.5).fma((reduced * estimate).fma(-estimate, 1.0), estimate);
    // The estimate is now within an ulp, and from 1/2 to 1. It is `y / 2^24`, and `reduced` is `n / 2^23`.
    let y = estimate.to_bits().wrapping_sub(0.25f32.to_bits());
    let n = u64::from(m.to_bits() & 0x7f_ffff | 0x80_0000) << (k & 1);
    // The root is above `twice / 2^25` if `twice² * n < 2^73`. The two differ by far less than 2^63.
    let above = |twice: u32| ((u64::from(twice) * u64::from(twice)).wrapping_mul(n) as i64) < 0;
    let bits = estimate.to_bits() + u32::from(above(2 * y + 1)) - u32::from(!above(2 * y - 1));
    f32::from_bits(bits) * f32::power_of_two(-(k >> 1))
}

#[inline]
pub(crate) fn cbrt<F: Real>(x: F) -> F {
    let (m, k) = x.magnitude().split();
    let third = k.div_euclid(3);
    let m = m * F::power_of_two(k - 3 * third);
    let inverse = F::of(hardware::exp2(hardware::log2(m.to_f32()) * (-2.0 / 3.0)).into());
    let slope = inverse * F::of(-1.0 / 3.0);
    // Each Newton step adds the 20 bits that the slope has.
    let mut root = m * inverse;
    if !F::SINGLE {
        root = (root * root).fma(root, -m).fma(slope, root);
    }
    let square = Wide::two_product(root, root);
    root = square.low.fma(root, square.high.fma(root, -m)).fma(slope, root);
    if x.is_finite_nonzero() { (root * F::power_of_two(third)).with_sign_of(x) } else { x }
}

#[inline]
pub(crate) fn hypot<F: Real>(x: F, y: F) -> F {
    let (x, y) = (x.magnitude(), y.magnitude());
    let (large, small) = if x < y { (y, x) } else { (x, y) };
    let k = large.exponent().clamp(1 - F::BIAS, F::BIAS - 1);
    let (large, small) = (large * F::power_of_two(-k), small * F::power_of_two(-k));
    let length = large.fma(large, small * small).root() * F::power_of_two(k);
    if x == F::infinity() || y == F::infinity() { F::infinity() } else { length }
}

/// `x % y`, which is always exact.
#[inline]
pub(crate) fn rem<F: Real>(x: F, y: F) -> F {
    let (dividend, divisor) = (x.magnitude(), y.magnitude());
    if dividend < divisor {
        return x;
    }
    if !(dividend.is_finite_nonzero() && divisor.is_finite_nonzero()) {
        return F::nan();
    }
    let (mut rest, high) = dividend.split();
    let (divisor, low) = divisor.split();
    let inverse = divisor.quick_recip();
    // Long division, with digits so short that their estimates are off by less than one. Every partial
    // remainder is then smaller than the divisor and a multiple of its ulp, so `fma` gives it exactly.
    let mut places = high - low;
    loop {
        let step = places.min(F::DIGITS - 5);
        rest = rest * F::power_of_two(step);
        rest = (rest * inverse).nearest_integer().fma(-divisor, rest);
        places -= step;
        if places == 0 {
            break;
        }
    }
    if rest < F::zero() { rest + divisor } else { rest }.scale(low).with_sign_of(x)
}
