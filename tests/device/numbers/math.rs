//! Tests the accuracy of the `f32` and `f64` math functions, and of those in `hipr::fast`.

use std::f32::consts::PI;

use hipr::prelude::*;
use hipr::{DeviceKind, Result};
use hipr_suite::Random;
use kernels::Function::{self, *};
use kernels::{Precision, Tolerance};
use rayon::prelude::*;
use rustc_apfloat::Float as _;

use super::exact;
use super::samples::{Sample, rows};

#[hipr::module]
pub mod kernels {
    use hipr::math::{erf, rsqrt_nearest};
    use hipr::prelude::*;

    macro_rules! functions {
        (|$x:ident, $y:ident| $($name:ident => $value:expr,)* ; $($single:ident => $fast:expr, $accurate:expr,)*) => {
            #[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
            pub enum Function { $($name,)* $($single,)* }

            impl Precision for f32 {
                fn apply(function: Function, [$x, $y]: [f32; 2]) -> f32 {
                    match function { $(Function::$name => $value,)* $(Function::$single => $fast,)* }
                }
            }

            impl Precision for f64 {
                fn apply(function: Function, [$x, $y]: [f64; 2]) -> f64 {
                    // For a function that only `f32` has, evaluate the accurate function that it approximates.
                    match match function { $(Function::$single => $accurate,)* _ => function } {
                        $(Function::$name => $value,)*
                        _ => f64::NAN,
                    }
                }
            }
        };
    }

    pub trait Precision: Float {
        fn apply(function: Function, operands: [Self; 2]) -> Self;
    }

    functions! { |x, y|
        Exp => x.exp(), Exp2 => x.exp2(), Exp10 => x.exp10(), ExpM1 => x.exp_m1(),
        Ln => x.ln(), Log2 => x.log2(), Log10 => x.log10(), Ln1p => x.ln_1p(),
        Rsqrt => x.rsqrt(), Cbrt => x.cbrt(), Erf => erf(x),
        Sin => x.sin(), Cos => x.cos(), Tan => x.tan(), Asin => x.asin(), Acos => x.acos(), Atan => x.atan(),
        Sinh => x.sinh(), Cosh => x.cosh(), Tanh => x.tanh(), Asinh => x.asinh(), Acosh => x.acosh(), Atanh => x.atanh(),
        Powf => x.powf(y), Hypot => x.hypot(y), Atan2 => x.atan2(y), Log => x.log(y),
        Rem => x % y, Recip => x.recip(), Sqrt => x.sqrt(), Floor => x.floor(), Ceil => x.ceil(), Round => x.round(),
        Trunc => x.trunc(), Fract => x.fract(), Even => x.round_ties_even(), Powi => x.powi(y as i32),
        DivEuclid => x.div_euclid(y), RemEuclid => x.rem_euclid(y),
        SinCos => { let (sin, cos) = x.sin_cos(); if y == 0.0 { sin } else { cos } },
        ;
        RsqrtNearest => rsqrt_nearest(x), Function::Rsqrt,
        FastSin => fast::sin_cos(x).0, Function::Sin,
        FastCos => fast::sin_cos(x).1, Function::Cos,
        FastTan => fast::tan(x), Function::Tan,
        FastExp => fast::exp(x), Function::Exp,
        FastExp2 => fast::exp2(x), Function::Exp2,
        FastExp10 => fast::exp10(x), Function::Exp10,
        FastLn => fast::ln(x), Function::Ln,
        FastLog2 => fast::log2(x), Function::Log2,
        FastLog10 => fast::log10(x), Function::Log10,
        FastRecip => fast::recip(x), Function::Recip,
        FastRsqrt => fast::rsqrt(x), Function::Rsqrt,
        FastPowf => fast::powf(x, y), Function::Powf,
        FastDiv => fast::div(x, y), Function::FastDiv,
        Saturate => fast::saturate(x), Function::Saturate,
    }

    #[kernel(instances(<f32>, <f64>))]
    pub fn evaluate<F: Precision>(function: Function, operands: &[[F; 2]], results: Disjoint<F>) {
        for (i, result) in results {
            *result = F::apply(function, operands[i]);
        }
    }

    /// Generates every `step`th bit pattern of `f32` from `first` on, as operands in both precisions.
    #[kernel]
    pub fn enumerate(first: u32, step: u32, singles: Disjoint<[f32; 2]>, doubles: Disjoint<[f64; 2]>) {
        let value = |i: usize| f32::from_bits(first + i as u32 * step);
        singles.into_iter().for_each(|(i, single)| *single = [value(i), 0.0]);
        doubles.into_iter().for_each(|(i, double)| *double = [value(i).into(), 0.0]);
    }

    /// The unit in which [`compare`] measures errors: the larger of `ulps + ulps_per_unit * |x|` ulp and `absolute`.
    #[derive(Clone, Copy, DeviceCopy)]
    pub struct Tolerance {
        pub ulps: f64,
        pub ulps_per_unit: f64,
        pub absolute: f64,
        /// Arguments of a greater magnitude than this are skipped.
        pub reach: f32,
        /// Whether to check subnormal arguments and results, and the sign of each result.
        pub subnormals: bool,
    }

    /// Finds the worst error. `worst[0]` gets its `f32` bits in the upper half, and those of its argument in the lower.
    #[kernel]
    pub fn compare(tolerance: Tolerance, operands: &[[f32; 2]], got: &[f32], exact: &[f64], worst: Cells<u64>) {
        let mut own = 0;
        for i in grid_stride(got.len()) {
            let (x, got, exact) = (operands[i][0], got[i], exact[i]);
            let is_subnormal = x.is_subnormal() || exact.abs() < f64::from(f32::MIN_POSITIVE) * 1.0001;
            if x.abs() > tolerance.reach || is_subnormal && !tolerance.subnormals {
                continue;
            }
            let binade = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits()).max(f32::MIN_POSITIVE.into());
            let ulps = tolerance.ulps + tolerance.ulps_per_unit * f64::from(x.abs().min(200.0));
            let unit = (binade * f64::from(f32::EPSILON) * ulps).max(tolerance.absolute);
            // An infinity counts as 2^128, one step past the greatest `f32`.
            let distance = (f64::from(got).clamp(-TWO_TO_128, TWO_TO_128) - exact).abs() / unit;
            let error = if got.is_nan() && exact.is_nan() || got.is_infinite() && got == exact as f32 {
                0.0
            } else if distance.is_nan() || tolerance.subnormals && got.is_sign_negative() != exact.is_sign_negative() {
                f32::INFINITY
            } else {
                distance as f32
            };
            own = own.max(u64::from(error.to_bits()) << 32 | u64::from(x.to_bits()));
        }
        worst.fetch_max(0, own);
    }

    const TWO_TO_128: f64 = u128::MAX as f64;
}

const UNARY: [Function; 23] = [
    Exp, Exp2, Exp10, ExpM1, Ln, Log2, Log10, Ln1p, Rsqrt, Cbrt, Erf, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh,
    Tanh, Asinh, Acosh, Atanh,
];
const BINARY: [Function; 4] = [Powf, Hypot, Atan2, Log];

impl Function {
    pub fn is_binary(self) -> bool {
        BINARY.contains(&self)
    }

    /// The greatest error allowed, in ulp.
    fn bound(self) -> f64 {
        match self {
            Tan => 4.0,
            RsqrtNearest => 0.5,
            _ => 2.0,
        }
    }

    /// Whether `gpu` runs hipr's implementation of this function. The CPU device uses std's wherever std has one, and
    /// hipr's bounds do not apply to those.
    fn is_hiprs_on(self, gpu: &Device) -> bool {
        gpu.properties().kind != DeviceKind::Cpu || matches!(self, Exp10 | Rsqrt | Erf | RsqrtNearest)
    }
}

/// A float type that [`kernels::evaluate`] has an instance for.
trait Tested: Sample + Precision {
    fn evaluate(gpu: &Device, function: Function, operands: &[[Self; 2]]) -> Result<Vec<Self>>;
}

macro_rules! tested {
    ($($float:ty),*) => {$(
        impl Tested for $float {
            fn evaluate(gpu: &Device, function: Function, operands: &[[Self; 2]]) -> Result<Vec<Self>> {
                let mut results = gpu.zeros(operands.len())?;
                kernels::evaluate::<Self>(function, &gpu.upload(operands)?, &mut results).launch(gpu)?;
                results.to_vec()
            }
        }
    )*};
}
tested!(f32, f64);

/// Returns operands for `function`: the edge values, `count` random rows, and some known hard cases.
fn operands<F: Sample>(function: Function, count: usize) -> Vec<[F; 2]> {
    if !function.is_binary() {
        // The `f64` and the `f32` that come nearest to a multiple of π/2, which are the hardest for range reduction.
        let hard = [libm::ldexp(6_381_956_970_095_103.0, 797), libm::ldexp(16_367_173.0, 72)].map(|x| [F::near(x)]);
        return rows(function as u64, count).into_iter().chain(hard).map(|[x]| [x, x]).collect();
    }
    let mut pairs = rows::<F, 2>(function as u64, count);
    let mut random = Random::new(1);
    if function == Powf {
        // Errors grow with the result's exponent, but most random powers overflow or underflow. So choose half of the
        // exponents to spread the results over the type's range.
        for [x, y] in pairs.iter_mut().rev().take(count / 2) {
            let exponent = f64::from(random.floats(1)[0]) * f64::from(F::DIGITS - F::MIN_EXPONENT);
            [*x, *y] = [x.abs(), F::near(exponent / x.widen().abs().log2())];
        }
    }
    pairs
}

/// Asserts that each function stays within its [`bound`](Function::bound) on [`operands`], and prints its worst error.
/// Where the device uses std's function, the result must equal the host's instead.
fn check_against_exact_values<F: Tested>(count: usize) -> Result<()> {
    let gpu = Device::best()?;
    let mut failures = Vec::new();
    for function in UNARY.into_iter().chain(BINARY) {
        let operands = operands::<F>(function, count);
        let results = F::evaluate(&gpu, function, &operands)?;
        let error = |(&operands, &got): (&[F; 2], &F)| match function.is_hiprs_on(&gpu) {
            true => (exact::error(function, operands, got), operands, got),
            false => (if got.same(F::apply(function, operands)) { 0.0 } else { f64::INFINITY }, operands, got),
        };
        let worst = operands.par_iter().zip(&results).map(error).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let report = format!(
            "f{} {function:?}: {:.3} ulp at {:?}, which gave {:?}",
            8 * size_of::<F>(),
            worst.0,
            worst.1,
            worst.2
        );
        println!("{report}");
        failures.extend((worst.0 > function.bound()).then_some(report));
    }
    assert!(failures.is_empty(), "on {gpu}: {failures:#?}");
    Ok(())
}

#[test]
fn f32_functions_keep_their_bounds() -> Result<()> {
    check_against_exact_values::<f32>(400)
}

#[test]
fn f64_functions_keep_their_bounds() -> Result<()> {
    check_against_exact_values::<f64>(400)
}

#[test]
#[ignore = "measures the errors in docs/math.md, which takes minutes of CPU time"]
fn functions_keep_their_bounds_on_many_samples() -> Result<()> {
    check_against_exact_values::<f32>(20_000).and(check_against_exact_values::<f64>(20_000))
}

/// Evaluates the functions of one argument on every `step`th `f32`, `chunk` values to a launch. The reference is the
/// device's own `f64` function, which [`f64_functions_keep_their_bounds`] checks.
fn sweep(step: u32, chunk: usize) -> Result<()> {
    let accurate = Tolerance { ulps: 1.0, ulps_per_unit: 0.0, absolute: 0.0, reach: f32::INFINITY, subnormals: true };
    let fast = |ulps, ulps_per_unit| Tolerance { ulps, ulps_per_unit, subnormals: false, ..accurate };
    let periodic = Tolerance { absolute: 0.5f64.powi(20), reach: PI, ..fast(0.0, 0.0) };
    let logarithm = |ulps| Tolerance { absolute: 0.5f64.powi(21), ..fast(ulps, 0.0) };
    let fast_functions = [
        (FastSin, periodic),
        (FastCos, periodic),
        (FastExp2, fast(3.0, 0.0)),
        (FastExp, fast(3.0, 1.25)),
        (FastExp10, fast(3.0, 3.25)),
        (FastLog2, logarithm(4.0)),
        (FastLn, logarithm(6.0)),
        (FastLog10, logarithm(6.0)),
        (FastRecip, fast(1.0, 0.0)),
        (FastRsqrt, fast(2.0, 0.0)),
    ];
    let gpu = Device::best()?;
    let functions = UNARY.into_iter().chain([RsqrtNearest]).filter(|function| function.is_hiprs_on(&gpu));
    let cases = functions.map(|function| (function, accurate, function.bound()));
    let cases: Vec<_> = cases.chain(fast_functions.map(|(function, tolerance)| (function, tolerance, 1.0))).collect();

    let (mut singles, mut doubles) = (gpu.zeros(chunk)?, gpu.zeros(chunk)?);
    let mut got = gpu.zeros(chunk)?;
    let mut exact = gpu.zeros(chunk)?;
    let mut worst = gpu.zeros::<u64>(cases.len())?;
    for first in (0..=u32::MAX - (chunk as u32 - 1) * step).step_by(chunk * step as usize) {
        kernels::enumerate(first, step, &mut singles, &mut doubles).launch(&gpu)?;
        for (index, &(function, tolerance, _)) in cases.iter().enumerate() {
            kernels::evaluate::<f32>(function, &singles, &mut got).launch(&gpu)?;
            kernels::evaluate::<f64>(function, &doubles, &mut exact).launch(&gpu)?;
            let compare = kernels::compare(tolerance, &singles, &got, &exact, worst.slice_mut(index..=index)?);
            compare.threads(chunk.min(1 << 18)).launch(&gpu)?;
        }
    }
    let mut failures = Vec::new();
    for ((function, _, bound), worst) in cases.into_iter().zip(worst.to_vec()?) {
        let [x, error]: [f32; 2] = bytemuck::cast(worst);
        let report = format!("{function:?}: {error:.3} of {bound} allowed, at {x:e}");
        println!("{report}");
        failures.extend((f64::from(error) > bound).then_some(report));
    }
    assert!(failures.is_empty(), "on {gpu}: {failures:#?}");
    Ok(())
}

#[test]
fn f32_functions_keep_their_bounds_in_every_binade() -> Result<()> {
    sweep(524_287, 8192)
}

#[test]
#[ignore = "measures the errors in docs/math.md, which takes a real GPU"]
fn f32_functions_keep_their_bounds_on_every_argument() -> Result<()> {
    sweep(1, 1 << 26)
}

#[test]
fn exact_methods_equal_the_hosts() -> Result<()> {
    fn check<F: Tested>(gpu: &Device) -> Result<()> {
        let operands = rows::<F, 2>(7, 2000);
        for function in [Rem, Recip, Sqrt, Floor, Ceil, Round, Trunc, Fract, Even, Powi, DivEuclid, RemEuclid] {
            for (&[x, y], got) in operands.iter().zip(F::evaluate(gpu, function, &operands)?) {
                let expected = match function {
                    Rem => F::from_soft(x.soft().c_fmod(y.soft()).value),
                    _ => F::apply(function, [x, y]),
                };
                assert!(got.same(expected), "{function:?} of {x:?}, {y:?} gave {got:?} on {gpu}, not {expected:?}");
            }
        }
        Ok(())
    }
    let gpu = Device::best()?;
    check::<f32>(&gpu).and(check::<f64>(&gpu))
}

#[test]
fn results_that_are_whole_numbers_are_exact() -> Result<()> {
    fn check<F: Tested>(gpu: &Device) -> Result<()> {
        let mut cases = vec![(Exp, 0.0, 0.0, 1.0), (Cos, 0.0, 0.0, 1.0), (Cosh, 0.0, 0.0, 1.0), (Hypot, 3.0, 4.0, 5.0)];
        for n in 0..=10u32 {
            let (k, ten, two) = (f64::from(n), 10u64.pow(n) as f64, f64::from(1u32 << n));
            cases.extend([(Exp10, k, 0.0, ten), (Log10, ten, 0.0, k), (Exp2, -k, 0.0, 1.0 / two), (Log2, two, 0.0, k)]);
            cases.extend([(Powf, 10.0, k, ten), (Powf, -k, 3.0, -(k * k * k)), (Cbrt, k * k * k, 0.0, k)]);
        }
        for (function, x, y, expected) in cases {
            let got = F::evaluate(gpu, function, &[[x, y].map(F::near)])?[0];
            assert_eq!(got.widen(), expected, "{function:?} of {x}, {y} on {gpu}");
        }
        Ok(())
    }
    let gpu = Device::best()?;
    check::<f32>(&gpu).and(check::<f64>(&gpu))
}

#[test]
fn sin_cos_is_sin_and_cos() -> Result<()> {
    fn check<F: Tested>(gpu: &Device) -> Result<()> {
        for (function, choice) in [(Sin, 0.0), (Cos, 1.0)] {
            let operands: Vec<_> = rows(8, 500).into_iter().map(|[x]| [x, F::near(choice)]).collect();
            let (both, alone) = (F::evaluate(gpu, SinCos, &operands)?, F::evaluate(gpu, function, &operands)?);
            assert!(both.into_iter().zip(alone).all(|(a, b)| a.same(b)), "{function:?} differs on {gpu}");
        }
        Ok(())
    }
    let gpu = Device::best()?;
    check::<f32>(&gpu).and(check::<f64>(&gpu))
}

#[test]
fn compound_fast_functions_are_close() -> Result<()> {
    let gpu = Device::best()?;
    let operands: Vec<_> = Random::new(9).floats(1000).chunks(2).map(|v| [0.75 + v[0] / 2.0, 4.0 * v[1]]).collect();
    type Reference = fn(f64, f64) -> f64;
    let cases: [(_, Reference, _); 3] =
        [(FastTan, |x, _| x.tan(), 1e-5), (FastPowf, f64::powf, 3e-6), (FastDiv, |x, y| x / y, 2e-7)];
    for (function, exact, tolerance) in cases {
        for (&[x, y], got) in operands.iter().zip(f32::evaluate(&gpu, function, &operands)?) {
            let error = f64::from(got) / exact(x.into(), y.into()) - 1.0;
            assert!(error.abs() < tolerance, "{function:?} of {x}, {y} gave {got} on {gpu}");
        }
    }
    Ok(())
}

#[test]
fn saturate_clamps_and_turns_nan_into_zero() -> Result<()> {
    let operands = [f32::NAN, f32::NEG_INFINITY, -1.0, 1e-40, 0.25, 1.5, f32::INFINITY].map(|x| [x, 0.0]);
    assert_eq!(f32::evaluate(&Device::best()?, Saturate, &operands)?, [0.0, 0.0, 0.0, 1e-40, 0.25, 1.0, 1.0]);
    Ok(())
}
