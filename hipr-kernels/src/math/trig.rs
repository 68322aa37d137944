//! Sine, cosine and tangent. Each writes its argument as `quadrant * π/2 + r` with `|r| <= π/4`.

use core::f64::consts;
use core::hint::cold_path;

use super::coefficients::{Coefficients, TWO_OVER_PI};
use super::real::Real;

#[inline]
pub(crate) fn sin<F: Real>(x: F) -> F {
    let (quadrant, r) = reduce(x);
    sine_alone(quadrant, r)
}

#[inline]
pub(crate) fn cos<F: Real>(x: F) -> F {
    let (quadrant, r) = reduce(x);
    sine_alone(quadrant.wrapping_add(1), r)
}

#[inline]
pub(crate) fn sin_cos<F: Real>(x: F) -> (F, F) {
    let (quadrant, r) = reduce(x);
    (sine_in(quadrant, r), sine_in(quadrant.wrapping_add(1), r))
}

#[inline]
pub(crate) fn tan<F: Real>(x: F) -> F {
    let (quadrant, r) = reduce(x);
    let square = r * r;
    let tangent = (r * square).fma(square.polynomial(F::TAN), r);
    let estimate = tangent.quick_recip();
    if quadrant & 1 == 0 { tangent } else { estimate.fma(estimate.fma(tangent, -F::one()), -estimate) }
}

/// `sin(quadrant * π/2 + r)`. It evaluates both series and selects one without a branch, since neighbouring threads are
/// seldom in the same quadrant.
#[inline]
fn sine_in<F: Real>(quadrant: i32, r: F) -> F {
    let square = r * r;
    // Adding zero makes the cube of -0 positive, so that the sine of -0 comes out as -0.
    let sine = r.fma(square, F::zero()).fma(square.polynomial(F::SIN), r);
    let cosine = square.fma(square.polynomial(F::COS), F::one());
    let value = if quadrant & 1 == 0 { sine } else { cosine };
    value.with_top(value.top() ^ (quadrant << 30) & i32::MIN)
}

/// [`sine_in`], where no other quadrant is needed. `f64` arithmetic is dear, so there it loads one series' coefficients.
#[inline]
fn sine_alone<F: Real>(quadrant: i32, r: F) -> F {
    if F::SINGLE {
        return sine_in(quadrant, r);
    }
    let (r, is_sine) = (r.to_f64(), quadrant & 1 == 0);
    let square = r * r;
    let series = square.polynomial(&SINE_SERIES[(quadrant & 1) as usize].0);
    let (factor, addend) = if is_sine { (r.fma(square, 0.0), r) } else { (square, 1.0) };
    let value = factor.fma(series, addend);
    F::of(value.with_top(value.top() ^ (quadrant << 30) & i32::MIN))
}

/// The coefficients of a series, aligned so that two are loaded at once.
#[repr(align(16))]
struct Series([f64; 7]);

impl Series {
    /// Pads `coefficients` with zeros.
    const fn of(coefficients: &[f64]) -> Self {
        let mut padded = [0.0; 7];
        padded.split_at_mut(coefficients.len()).0.copy_from_slice(coefficients);
        Self(padded)
    }
}

/// The series for the even quadrants, and then that for the odd ones.
static SINE_SERIES: [Series; 2] = [Series::of(f64::SIN), Series::of(f64::COS)];

/// Range reduction: returns `(quadrant, r)` with `x = quadrant * π/2 + r`. All but huge arguments use Cody and Waite's
/// method, with π/2 in three parts.
#[inline]
fn reduce<F: Real>(x: F) -> (i32, F) {
    let (whole, quadrant) = x.round_product(F::of(consts::FRAC_2_PI));
    let [high, middle, low] = F::FRAC_PI_2_PARTS;
    let r = whole.fma(-low, whole.fma(-middle, whole.fma(-high, x)));
    if !x.is_roughly_within(F::power_of_two(if F::SINGLE { 16 } else { 31 })) {
        cold_path();
        return reduce_huge(x);
    }
    (quadrant, r)
}

/// Payne and Hanek's reduction: multiplies the significand by just those bits of 2/π that reach the
/// quadrant and the fraction. It picks the bits before it multiplies, so it needs no array of its own.
#[inline]
fn reduce_huge<F: Real>(x: F) -> (i32, F) {
    let hidden = 1 << (F::DIGITS - 1);
    let significand = u128::from(x.bits() & (hidden - 1) | hidden);
    // Bits of 2/π before `start` would only add whole turns. The table starts 64 bits before the binary point.
    let start = (x.exponent() - F::DIGITS + 63) as usize;
    let (first, shift) = ((start / 32).min(TWO_OVER_PI.len() - 7), start % 32);

    // The top of the product: two bits of quadrant, then the fraction.
    let (mut product, mut carry) = (0u128, 0u128);
    let mut word = if F::SINGLE { 3 } else { 6 };
    while word > 0 {
        word -= 1;
        let pair = u64::from(TWO_OVER_PI[first + word]) << 32 | u64::from(TWO_OVER_PI[first + word + 1]);
        carry = (carry >> 32).wrapping_add(significand.wrapping_mul(u128::from((pair << shift) >> 32)));
        product = product >> 32 | carry << 96;
    }
    let quadrant = ((product >> 96) as u32).wrapping_add(1 << 29) >> 30;
    let fraction = (product << 2) as i128;
    let size = (fraction ^ (fraction >> 127)) as u128;

    // No float comes within 2^-63 of a multiple of π/2, so the top half of `size` is never zero.
    let (high, low) = ((size >> 64) as u64, size as u64);
    let zeros = high.leading_zeros() % 64;
    let normalised = high << zeros | if F::SINGLE { 0 } else { (low >> 1) >> (63 - zeros) };
    const FRAC_PI_4: u128 = 0xc90f_daa2_2168_c235;
    let r = F::from_u64((u128::from(normalised).wrapping_mul(FRAC_PI_4) >> 64) as u64);
    let r = r * F::power_of_two(-63 - zeros as i32);

    let r = if (fraction < 0) == (x < F::zero()) { r } else { -r };
    let quadrant = if x < F::zero() { -(quadrant as i32) } else { quadrant as i32 };
    (quadrant, if x.magnitude() < F::infinity() { r } else { F::nan() })
}
