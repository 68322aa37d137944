//! Double-word arithmetic: numbers of twice the precision, held as an unevaluated sum of two floats.

use core::f64::consts;
use core::ops::{Div, Mul};

use super::real::Real;

/// `high + low`, where `low` is far the smaller.
#[derive(Clone, Copy)]
pub(crate) struct Wide<F> {
    pub high: F,
    pub low: F,
}

/// A constant as its nearest `f64` and the rest.
pub(super) type Constant = [f64; 2];

pub(super) const LN_2: Constant = [consts::LN_2, 2.3190468138462996e-17];
pub(super) const LN_10: Constant = [consts::LN_10, -2.1707562233822494e-16];
pub(super) const LOG2_E: Constant = [consts::LOG2_E, 2.0355273740931033e-17];
pub(super) const LOG10_E: Constant = [consts::LOG10_E, 1.098319650216765e-17];
pub(super) const FRAC_PI_2: Constant = [consts::FRAC_PI_2, 6.123233995736766e-17];
pub(super) const TWELFTH: Constant = [1.0 / 12.0, 4.625929269271485e-18];

impl<F: Real> Wide<F> {
    /// Splits a constant into its nearest `F` and the rest.
    #[inline]
    pub(super) fn of([high, low]: Constant) -> Self {
        Self { high: F::of(high), low: F::of(high - F::of(high).to_f64() + low) }
    }

    /// `a + b` exactly, by Knuth's TwoSum.
    #[inline]
    pub fn two_sum(a: F, b: F) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// `large + small` exactly, by Dekker's FastTwoSum. `large` must be zero, or at least as large in magnitude as
    /// `small`.
    #[inline]
    pub fn fast_two_sum(large: F, small: F) -> Self {
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// `a * b` by TwoProduct with a fused multiply-add. It is exact unless it underflows.
    #[inline]
    pub fn two_product(a: F, b: F) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    /// Adds a term that is too small to change `high` much.
    #[inline]
    pub fn plus_small(self, small: F) -> Self {
        Self { high: self.high, low: self.low + small }
    }

    #[inline]
    pub fn times(self, factor: F) -> Self {
        let product = Self::two_product(self.high, factor);
        Self { high: product.high, low: self.low.fma(factor, product.low) }
    }

    /// The square root of a positive, normal number.
    #[inline]
    pub fn root(self) -> Self {
        let inverse = self.high.quick_rsqrt();
        let high = self.high * inverse;
        Self { high, low: (high.fma(-high, self.high) + self.low) * (F::of(0.5) * inverse) }
    }

    /// The nearest single `F`.
    #[inline]
    pub fn rounded(self) -> F {
        self.high + self.low
    }
}

impl<F: Real> Mul for Wide<F> {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let product = self.times(other.high);
        Self { high: product.high, low: self.high.fma(other.low, product.low) }
    }
}

impl<F: Real> Div for Wide<F> {
    type Output = Self;

    /// Divides by `other`. Both `other` and its reciprocal must be normal.
    #[inline]
    fn div(self, other: Self) -> Self {
        let inverse = other.high.quick_recip();
        let high = self.high * inverse;
        let rest = high.fma(-other.low, high.fma(-other.high, self.high) + self.low);
        Self { high, low: rest * inverse }
    }
}
