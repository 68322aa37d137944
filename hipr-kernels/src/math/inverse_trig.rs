//! Arcsine, arccosine and arctangent.

use super::real::Real;
use super::wide::{FRAC_PI_2, Wide};

#[inline]
pub(crate) fn asin<F: Real>(x: F) -> F {
    let (folded, sine, square) = fold(x);
    let (quarters, factor) = if folded { (1.0, -2.0) } else { (0.0, 1.0) };
    angle(F::of(quarters), F::of(factor) * sine, square, F::ASIN).with_sign_of(x)
}

#[inline]
pub(crate) fn acos<F: Real>(x: F) -> F {
    let (folded, sine, square) = fold(x);
    let (quarters, lead) = match folded {
        true if x < F::zero() => (F::of(2.0), F::of(-2.0) * sine),
        true => (F::zero(), F::of(2.0) * sine),
        false => (F::one(), -x),
    };
    angle(quarters, lead, square, F::ASIN)
}

#[inline]
pub(crate) fn atan<F: Real>(x: F) -> F {
    // At or above `ceiling` the result rounds to π/2, and a much larger number's reciprocal would not be normal.
    let size = x.magnitude();
    let ceiling = F::power_of_two(64);
    let inverse = if size > ceiling { ceiling } else { size }.quick_recip();
    let (quarters, lead) = if size > F::one() { (F::one(), -inverse) } else { (F::zero(), size) };
    angle(quarters, lead, lead * lead, F::ATAN).with_sign_of(x)
}

#[inline]
pub(crate) fn atan2<F: Real>(y: F, x: F) -> F {
    let (rise, run) = (y.magnitude(), x.magnitude());
    let steep = rise > run;
    let backward = x.top() < 0;
    let (small, large) = if steep { (run, rise) } else { (rise, run) };
    // Two zeros or two infinities have no quotient, but they do have an angle.
    let slope = if small != large { small / large } else { F::of(if large == F::zero() { 0.0 } else { 1.0 }) };
    let quarters = if steep { F::one() } else { F::of(if backward { 2.0 } else { 0.0 }) };
    angle(quarters, if steep == backward { slope } else { -slope }, slope * slope, F::ATAN).with_sign_of(y)
}

/// Reduces an argument of the arcsine to at most 1/2. Returns whether `|x|` is above 1/2, the reduced argument, and its
/// square.
///
/// The arcsine is steep near 1, so above 1/2 it is computed as `π/2 - 2 asin(sqrt((1 - |x|) / 2))`.
#[inline]
fn fold<F: Real>(x: F) -> (bool, F, F) {
    let size = x.magnitude();
    let half = F::of(0.5);
    let square = size.fma(-half, half);
    let root = Wide { high: square, low: F::zero() }.root().rounded();
    if size > half { (true, if square == F::zero() { square } else { root }, square) } else { (false, size, x * x) }
}

/// `quarters * π/2 + lead * (1 + square * series(square))`.
#[inline(always)]
fn angle<F: Real>(quarters: F, lead: F, square: F, series: &[F]) -> F {
    let right = Wide::<F>::of(FRAC_PI_2);
    let head = Wide::fast_two_sum(quarters * right.high, lead);
    head.high + (square * square.polynomial(series)).fma(lead, quarters.fma(right.low, head.low))
}
