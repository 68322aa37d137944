//! Floating-point arithmetic in every format and rounding mode. Values are carried as `f64`, and each result is rounded
//! only once.

/// A rounding mode. They are in the order of their codes in the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Nearest,
    Up,
    Down,
    Zero,
}

/// A binary floating-point format, described by the number of bits in its exponent and in its stored fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    exponent: i32,
    pub fraction: i32,
}

pub(super) const HALF: Format = Format { exponent: 5, fraction: 10 };
pub(super) const BFLOAT16: Format = Format { exponent: 8, fraction: 7 };
pub(super) const SINGLE: Format = Format { exponent: 8, fraction: 23 };
pub(super) const DOUBLE: Format = Format { exponent: 11, fraction: 52 };

/// Returns `2^power`, for a power in the normal range of `f64`.
pub(super) fn two_to(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// Splits a finite `value` into an integer significand and an exponent, so that `|value| = significand * 2^exponent`.
fn split(value: f64) -> (u128, i32) {
    let (fraction, exponent) = (value.to_bits() & ((1 << 52) - 1), (value.to_bits() >> 52 & 0x7ff) as i32);
    if exponent == 0 { (fraction.into(), -1074) } else { ((fraction | 1 << 52).into(), exponent - 1075) }
}

/// Returns the exponent `n` for which `2^n <= |value| < 2^(n + 1)`, as C's `ilogb` does.
pub(super) fn ilogb(value: f64) -> i32 {
    let (digits, power) = split(value);
    power + 127 - digits.leading_zeros() as i32
}

impl Format {
    pub fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    pub fn min_normal(self) -> f64 {
        two_to(1 - self.bias())
    }

    /// Returns the mask of the sign bit.
    pub fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    /// Returns the bits of positive infinity, which are also the mask of the exponent.
    pub fn infinity(self) -> u64 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    /// Returns a zero of the same sign if `value` is subnormal in this format, and otherwise `value`.
    pub fn flush(self, value: f64) -> f64 {
        if value.abs() < self.min_normal() { 0f64.copysign(value) } else { value }
    }

    /// Returns the value of `bits` in this format, exactly. Bits above the format's width are ignored.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        if self == DOUBLE {
            return f64::from_bits(bits);
        }
        let rest = bits & (self.sign() - 1);
        let shift = 52 - self.fraction;
        let size = match rest >> self.fraction {
            _ if rest >= self.infinity() => f64::from_bits(DOUBLE.infinity() | rest << shift),
            0 => rest as f64 * two_to(1 - self.bias() - self.fraction),
            _ => f64::from_bits((rest << shift) + (((1023 - self.bias()) as u64) << 52)),
        };
        if bits & self.sign() == 0 { size } else { -size }
    }

    /// Rounds `value` to this format, and returns its bits. A NaN becomes a quiet NaN.
    pub fn encode(self, value: f64, mode: Mode) -> u64 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        if value.is_finite() {
            let (digits, power) = split(value);
            self.round(value.is_sign_negative(), digits, power, mode)
        } else {
            let payload = (value.to_bits() & ((1 << 52) - 1)) >> (52 - self.fraction);
            sign | self.infinity() | payload | u64::from(value.is_nan()) << (self.fraction - 1)
        }
    }

    /// Rounds `digits * 2^power` to this format, and returns its bits. `digits` must be below `2^127`.
    fn round(self, negative: bool, digits: u128, power: i32, mode: Mode) -> u64 {
        let sign = if negative { self.sign() } else { 0 };
        if digits == 0 {
            return sign;
        }
        let top = (power + 127 - digits.leading_zeros() as i32).clamp(1 - self.bias(), self.bias() + 1);
        let away = mode == if negative { Mode::Down } else { Mode::Up };
        if top > self.bias() {
            return sign | (self.infinity() - u64::from(!away && mode != Mode::Nearest));
        }
        // The dropped bits are kept left-aligned, so that their top bit is worth half a unit in the last place.
        let (kept, dropped) = match top - self.fraction - power {
            shift @ ..=0 => (digits << -shift, 0),
            shift @ 1..128 => (digits >> shift, digits << (128 - shift)),
            _ => (0, 1),
        };
        let up = if mode == Mode::Nearest { dropped | (kept & 1) > 1 << 127 } else { away && dropped != 0 };
        // `kept` includes the implicit leading bit, which adds one to the exponent field, as does a carry out of the
        // fraction.
        sign | ((((top + self.bias() - 1) as u64) << self.fraction) + kept as u64 + u64::from(up))
    }
}

/// Arithmetic whose results, once encoded in `format` with `mode`, have been rounded exactly once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rounder {
    pub format: Format,
    pub mode: Mode,
}

impl Rounder {
    /// Returns `a + b`. When rounding to nearest, the sum is rounded to `f64` and then again to a narrower format. That
    /// gives the same result as rounding once, since `f64` has over twice the digits of the other formats.
    #[inline]
    pub fn add(self, a: f64, b: f64) -> f64 {
        if self.mode == Mode::Nearest { a + b } else { self.scaled_fma(a, 1.0, b, 0) }
    }

    /// Returns `a * b`. When rounding to nearest, going through `f64` does no harm, since it has over twice the digits
    /// of the other formats.
    #[inline]
    pub fn mul(self, a: f64, b: f64) -> f64 {
        if self.mode == Mode::Nearest { a * b } else { self.scaled_fma(a, b, 0f64.copysign(a * b), 0) }
    }

    /// Returns `a * b + c`, as a fused multiply-add.
    #[inline(always)]
    pub fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        if self.mode != Mode::Nearest {
            return self.scaled_fma(a, b, c, 0);
        }
        if self.format == DOUBLE {
            return a.mul_add(b, c);
        }
        if self.format == SINGLE {
            return (a as f32).mul_add(b as f32, c as f32).into();
        }
        // The product of two 16-bit floats is exact in `f64`. The sum is rounded to odd, so that an inexact one cannot
        // pass for a tie when it is rounded again.
        let product = a * b;
        let sum = product + c;
        let rounded_c = sum - product;
        let error = (product - (sum - rounded_c)) + (c - rounded_c);
        let too_large = u64::from(error * sum < 0.0);
        let inexact = u64::from(error.abs() > 0.0);
        f64::from_bits((sum.to_bits() - too_large) | inexact)
    }

    /// Returns `value * 2^power`, as C's `ldexp` does.
    pub fn scale(self, value: f64, power: i32) -> f64 {
        self.scaled_fma(value, 1.0, 0f64.copysign(value), power.clamp(-5000, 5000))
    }

    /// Returns `(a * b + c) * 2^scale`, computed in integers and rounded once, in any mode.
    #[inline(never)]
    pub fn scaled_fma(self, a: f64, b: f64, c: f64, scale: i32) -> f64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return a.mul_add(b, c);
        }
        // Each term is normalised to an exponent and a significand of 126 bits, which leaves room for a carry.
        let term = |negative: bool, digits: u128, power: i32| match digits.leading_zeros() {
            128 => (i32::MIN / 2, 0, negative),
            zeros => (power - (zeros as i32 - 2), digits << (zeros - 2), negative),
        };
        let [(a_digits, a_power), (b_digits, b_power), (c_digits, c_power)] = [a, b, c].map(split);
        let product = term(a.is_sign_negative() != b.is_sign_negative(), a_digits * b_digits, a_power + b_power);
        let addend = term(c.is_sign_negative(), c_digits, c_power);
        let ((power, large, negative), (small_power, small, small_negative)) =
            (product.max(addend), product.min(addend));
        let shift = (power - small_power).min(127);
        let small = small >> shift | u128::from(small & ((1 << shift) - 1) != 0);
        let digits = if negative == small_negative { large + small } else { large - small };
        let negative = if digits == 0 && negative != small_negative { self.mode == Mode::Down } else { negative };
        self.format.decode(self.format.round(negative, digits, power + scale, self.mode))
    }
}
