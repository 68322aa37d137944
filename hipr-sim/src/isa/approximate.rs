//! The approximate (transcendental) instructions: reciprocal, square root and its reciprocal, exponential, logarithm,
//! sine and cosine.
//!
//! AMD documents only a bound on their error, so code must not rely on any one result. Here each has a pseudo-random
//! error of up to its bound. As on hardware, the same instruction gives the same result for the same operand, until the
//! seed changes.

use std::f64::consts::TAU;

use super::operation::{Implicit, Operation};
use super::rounding::{DOUBLE, Format, HALF, Mode, SINGLE, ilogb, two_to};
use super::syntax::Place;
use super::value::Type;
use super::wave::SEED;

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Reciprocal,
    SquareRoot,
    ReciprocalSquareRoot,
    Exponential,
    Logarithm,
    Sine,
    Cosine,
}

/// Returns the sine of an angle of `turns` whole turns plus `quarters` quarter turns. It is exact at every quarter
/// turn.
fn sine(turns: f64, quarters: f64) -> f64 {
    let turns = turns - turns.round() + quarters / 4.0;
    let halves = (2.0 * turns).round();
    let value = ((turns - halves / 2.0) * TAU).sin();
    if halves == 0.0 { value } else { 0.0 - value }
}

impl Function {
    fn exact(self, a: f64) -> f64 {
        match self {
            Self::Reciprocal => a.recip(),
            Self::SquareRoot => a.sqrt(),
            Self::ReciprocalSquareRoot => a.sqrt().recip(),
            Self::Exponential => a.exp2(),
            Self::Logarithm => a.log2(),
            Self::Sine if a == 0.0 => a,
            Self::Sine => sine(a, 0.0),
            Self::Cosine => sine(a, 1.0),
        }
    }

    /// Returns the greatest error for the operand `a`, in units in the last place.
    fn bound(self, format: Format, a: f64) -> f64 {
        let is_all_ones = || (format.encode(a, Mode::Nearest) + 1).trailing_zeros() >= format.fraction as u32;
        match (self, format) {
            // LLVM emits these two instructions with no correction for `1.0 / a` and `a.sqrt()`, so it relies on them
            // to round correctly.
            (Self::Reciprocal | Self::SquareRoot, HALF) => 0.5,
            (_, HALF) => 0.51,
            // If the significand is all ones, Newton's method cannot correct a low estimate of the reciprocal. Hardware
            // divides correctly all the same, so this estimate must be correctly rounded.
            (Self::Reciprocal, _) if is_all_ones() => 0.5,
            (_, DOUBLE) => two_to(29),
            _ => 1.0,
        }
    }

    /// Returns the function of `a` in `format`, with an error that depends only on the function, the format, the
    /// operand and `seed`.
    fn approximate(self, format: Format, a: f64, seed: u64) -> f64 {
        // All but the sine and the cosine flush f32 subnormals, whatever the MODE register says.
        let flushes = format == SINGLE && !matches!(self, Self::Sine | Self::Cosine);
        let flush = |value: f64| if flushes { SINGLE.flush(value) } else { value };
        let exact = flush(self.exact(flush(a)));
        // The results that AMD lists as exact are NaNs, infinities, zeros and powers of two.
        if !exact.is_normal() || exact.to_bits().trailing_zeros() >= 52 {
            return exact;
        }
        let mut random = fastrand::Rng::with_seed(a.abs().to_bits() ^ (seed << 3 | self as u64).rotate_left(1));
        // Rounding adds up to half a unit. An `f64` errs by a random share of the rest of its bound, and the
        // narrower types, whose bounds are tight, by nearly all of it.
        let reach = (self.bound(format, a) - 0.5) * if format == DOUBLE { random.f64() } else { 0.999 };
        let unit = two_to(ilogb(exact).max(1 - format.bias())) * two_to(-format.fraction);
        let size = exact.abs() + unit * if random.bool() { reach } else { -reach };
        let erring = size.max(0.0).copysign(exact);
        flush(format.decode(format.encode(erring, Mode::Nearest)))
    }
}

/// Looks up the approximate instruction `stem`, on floats of `format`.
pub(super) fn find(stem: &str, format: Format) -> Option<Operation> {
    let function = match stem {
        "rcp" | "rcp_iflag" => Function::Reciprocal,
        "sqrt" => Function::SquareRoot,
        "rsq" => Function::ReciprocalSquareRoot,
        "exp" => Function::Exponential,
        "log" => Function::Logarithm,
        "sin" => Function::Sine,
        "cos" => Function::Cosine,
        _ => return None,
    };
    let operation =
        Operation::new(move |[a, seed, ..], _| function.approximate(format, f64::from_bits(a), seed).to_bits());
    Some(operation.source(1, Type::U32).implicit(1, Implicit::Place(Place::Scalar(SEED))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the result of the instruction `name` for each operand.
    fn results(name: &str, seed: u64, operands: &[f64]) -> Vec<f64> {
        let (operation, _, kind) = Operation::find(name).unwrap();
        let one = |a: &f64| f64::from_bits(operation.function.one([a.to_bits(), seed, 0, 0], kind.rounder(0)));
        operands.iter().map(one).collect()
    }

    #[test]
    fn errors_come_close_to_the_bound_and_depend_on_the_seed() {
        type Exact = fn(f64) -> f64;
        let cases: [(&str, Exact, i32, f64); 10] = [
            ("rcp_f32", |a| 1.0 / a, 23, 1.0),
            ("rsq_f32", |a| a.powf(-0.5), 23, 1.0),
            ("sqrt_f32", f64::sqrt, 23, 1.0),
            ("exp_f32", f64::exp2, 23, 1.0),
            ("log_f32", f64::log2, 23, 1.0),
            ("sin_f32", |a| (a * TAU).sin(), 23, 1.0),
            ("exp_f16", f64::exp2, 10, 0.51),
            ("rsq_f16", |a| a.powf(-0.5), 10, 0.51),
            ("rcp_f64", |a| 1.0 / a, 52, 536_870_912.0),
            ("rsq_f64", |a| a.powf(-0.5), 52, 536_870_912.0),
        ];
        let operands: Vec<_> = (1..2048).map(|step| f64::from(step) / 4096.0).collect();
        for (name, exact, fraction, bound) in cases {
            let error = |(a, result): (&f64, f64)| {
                (result - exact(*a)).abs() / (exact(*a).abs().log2().floor() - f64::from(fraction)).exp2()
            };
            let worst = operands.iter().zip(results(name, 0, &operands)).map(error).fold(0.0, f64::max);
            assert!(worst <= bound && worst > 0.985 * bound, "{name} errs by {worst}");
            assert_eq!(results(name, 7, &operands), results(name, 7, &operands), "{name}");
            assert_ne!(results(name, 7, &operands), results(name, 8, &operands), "{name}");
        }
    }

    #[test]
    fn the_examples_in_the_manuals_are_exact() {
        for (seed, kind) in (0..8).flat_map(|seed| ["f16", "f32", "f64"].map(|kind| (seed, kind))) {
            let results = |stem, operands: &[f64]| results(&format!("{stem}_{kind}"), seed, operands);
            assert_eq!(results("rcp", &[-2.0, 0.0, f64::INFINITY]), [-0.5, f64::INFINITY, 0.0]);
            assert_eq!([results("rsq", &[4.0]), results("sqrt", &[4.0])], [[0.5], [2.0]]);
            assert_eq!([results("exp", &[-0.0]), results("log", &[1.0])], [[1.0], [0.0]]);
            assert_eq!([results("sin", &[0.25]), results("cos", &[0.5])], [[1.0], [-1.0]]);
        }
    }
}
