//! Finds the histogram bin of a float exactly.
//!
//! A sample `x` is in bin `floor((x - start) * bins / (end - start))`. Rounding puts an estimate of that quotient on
//! the wrong side of a whole number only when it is very near one, so only those samples are compared exactly.

/// Adding this to an estimated bin, which is below 2^32, converts it to fixed point: the low bits of the sum hold the
/// estimate, with [`FRACTION_BITS`] bits after the point.
///
/// The estimate's own error is below 2^-18, which is half of the error that this addition's rounding may cause.
const FIXED_POINT: f64 = (1u64 << (52 - FRACTION_BITS)) as f64;
const FRACTION_BITS: u32 = 16;

/// Returns the bin of a sample that lies in `start..=end`. `scale` is `bins / (end - start)`. A sample that equals
/// `end` is in the last bin.
#[inline(always)]
pub fn bin(sample: f64, start: f64, end: f64, scale: f64, bins: u32) -> u32 {
    let estimate = ((sample - start) * scale + FIXED_POINT).to_bits();
    let (whole, fraction) = ((estimate >> FRACTION_BITS) as u32, estimate % (1 << FRACTION_BITS));
    // Only an estimate that rounded to a whole number can be on the wrong side of an edge.
    let is_below = fraction == 0 && whole > 0 && !reaches(sample, start, end, whole, bins);
    whole.wrapping_sub(is_below.into()).min(bins.wrapping_sub(1))
}

/// Whether `sample` is at or above the lower edge of bin `edge`. That is
/// `(sample - start) * bins >= edge * (end - start)`, evaluated with no rounding.
///
/// On the CPU it is kept out of line, because the counting loop is unrolled many times.
#[inline(never)]
fn reaches(sample: f64, start: f64, end: f64, edge: u32, bins: u32) -> bool {
    let offset = sample - start;
    let width = end - start;
    let product = f64::from(edge) * width;
    // The fast path. Samples on an edge are usually round numbers, for which `offset`, `width` and `product` are exact.
    let is_exact = is_difference(offset, sample, start)
        & is_difference(width, end, start)
        & (f64::from(edge).mul_add(width, -product) == 0.0);
    if is_exact {
        return offset.mul_add(bins.into(), -product) >= 0.0;
    }
    is_sum_at_least_zero(Term::new(sample, bins), Term::new(-start, bins.wrapping_sub(edge)), Term::new(-end, edge))
}

/// Whether `rounded`, the computed value of `a - b`, is exact.
///
/// One of the two tests starts from the operand of larger magnitude. That test does not round, so it finds any error.
#[inline(always)]
fn is_difference(rounded: f64, a: f64, b: f64) -> bool {
    (a - rounded == b) & (rounded + b == a)
}

/// The product of a finite float and an integer, as `significand * 2^(exponent - 1075)`.
#[derive(Clone, Copy)]
struct Term {
    significand: i128,
    exponent: u32,
}

impl Term {
    /// Returns `value * factor`, exactly.
    #[inline(always)]
    fn new(value: f64, factor: u32) -> Self {
        const STORED_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        let exponent = (value.abs().to_bits() >> STORED_BITS) as u32;
        let leading_bit = u64::from(exponent > 0) << STORED_BITS;
        let magnitude = ((value.to_bits() % (1 << STORED_BITS)) | leading_bit).cast_signed();
        let signed = if value < 0.0 { magnitude.wrapping_neg() } else { magnitude };
        Self { significand: i128::from(signed).wrapping_mul(factor.into()), exponent: exponent.max(1) }
    }

    /// Adds `coarser`, whose exponent must be at least this term's. The sum is rounded down to the exponent of
    /// `coarser`.
    #[inline(always)]
    fn add_to(self, coarser: Self) -> Self {
        let shift = coarser.exponent.wrapping_sub(self.exponent).min(i128::BITS - 1);
        Self { significand: coarser.significand.wrapping_add(self.significand >> shift), ..coarser }
    }
}

/// Whether `a + b + c >= 0`, exactly.
///
/// The terms are added from the smallest exponent up. Rounding down never takes a sum across zero, so the sign is
/// right.
#[inline(always)]
fn is_sum_at_least_zero(a: Term, b: Term, c: Term) -> bool {
    let ordered = |a: Term, b: Term| if a.exponent <= b.exponent { (a, b) } else { (b, a) };
    let (a, b) = ordered(a, b);
    let (b, c) = ordered(b, c);
    let (a, b) = ordered(a, b);
    a.add_to(b).add_to(c).significand >= 0
}
