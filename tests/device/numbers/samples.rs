//! Floating-point operands that are likely to expose faults: edge values, and random ones from hard distributions.

use std::fmt::Debug;

use hipr::prelude::*;
use hipr_suite::Random;

/// A float type that tests can generate, and convert to and from bits, `f64` and soft floats.
pub trait Sample: Float + Debug {
    /// The number of bits in the significand, including the implicit one.
    const DIGITS: i32;
    /// The exponent of the least normal number.
    const MIN_EXPONENT: i32;
    /// The soft float of the same format.
    type Soft: rustc_apfloat::Float;

    fn with_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    /// Rounds `value` to this type.
    fn near(value: f64) -> Self;
    fn widen(self) -> f64;

    fn soft(self) -> Self::Soft {
        rustc_apfloat::Float::from_bits(self.bits().into())
    }

    fn from_soft(soft: Self::Soft) -> Self {
        Self::with_bits(rustc_apfloat::Float::to_bits(soft) as u64)
    }

    /// Whether the bits are equal, or both are NaN.
    fn same(self, other: Self) -> bool {
        self.bits() == other.bits() || self.is_nan() && other.is_nan()
    }

    /// Returns the base-2 logarithm of this type's ulp at `value`.
    fn ulp_exponent(value: f64) -> i32 {
        libm::ilogb(value).max(Self::MIN_EXPONENT) - Self::DIGITS + 1
    }
}

macro_rules! samples {
    ($($float:ty: $soft:ident, $near:expr;)*) => {$(
        impl Sample for $float {
            const DIGITS: i32 = Self::MANTISSA_DIGITS as i32;
            const MIN_EXPONENT: i32 = Self::MIN_EXP - 1;
            type Soft = rustc_apfloat::ieee::$soft;

            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            fn near(value: f64) -> Self {
                $near(value)
            }

            fn widen(self) -> f64 {
                self.into()
            }
        }
    )*};
}

samples! {
    f16: Half, f16::from_f64;
    bf16: BFloat, bf16::from_f64;
    f32: Single, |value| value as f32;
    f64: Double, |value| value;
}

/// Returns the edge values, in both signs: zero, infinity, a NaN, a few small numbers, the neighbours of 1, and the
/// ends of the subnormal and normal ranges.
pub fn edges<F: Sample>() -> Vec<F> {
    let normal = 1 << (F::DIGITS - 1);
    let one = F::near(1.0).bits();
    let infinity = F::near(f64::INFINITY).bits();
    let patterns = [0, 1, 3, normal - 1, normal, one - 1, one, one + 1, infinity - 1, infinity].map(F::with_bits);
    let values = [0.5, 2.0, 3.0, 10.0, f64::NAN].map(F::near);
    patterns.into_iter().chain(values).flat_map(|x| [x, -x]).collect()
}

/// Draws a random number from one of several distributions, each of which is hard for some function.
pub fn draw<F: Sample>(random: &mut Random) -> F {
    let unit = (random.bits() as i64) as f64 / 2f64.powi(63);
    let below = |random: &mut Random, limit: i32| random.below(limit as usize) as i32;
    match random.below(10) {
        0 | 1 => F::with_bits(random.bits()),
        2 | 3 => F::near(2.0 * unit),
        4 => F::near(10.0 * unit),
        // The range within which exponentials overflow and underflow.
        5 => F::near(unit * f64::from(F::DIGITS - F::MIN_EXPONENT)),
        6 => F::near(1.0 + libm::ldexp(unit, -below(random, F::DIGITS))),
        7 => F::near(f64::from(below(random, 1 << 20) >> below(random, 20)) * std::f64::consts::FRAC_PI_2),
        // Few significant bits, so that results are often exact or ties.
        8 => F::near(libm::ldexp((64.0 * unit).round(), below(random, 2 * F::DIGITS) - F::DIGITS)),
        _ => F::near(libm::ldexp(unit, below(random, 140) - 70)),
    }
}

/// Returns every combination of `N` [`edges`], and then `count` random rows from [`draw`].
pub fn rows<F: Sample, const N: usize>(seed: u64, count: usize) -> Vec<[F; N]> {
    let edges = edges::<F>();
    let mut random = Random::new(seed);
    let choice = |index: usize| std::array::from_fn(|place| edges[index / edges.len().pow(place as u32) % edges.len()]);
    let drawn = (0..count).map(|_| std::array::from_fn(|_| draw(&mut random)));
    (0..edges.len().pow(N as u32)).map(choice).chain(drawn).collect()
}
