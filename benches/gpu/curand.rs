//! `curand/*`: hipr's random fills against the host API of NVIDIA's cuRAND, with the same generator.
//!
//! That API deals the words out in an order of its own, so the two outputs cannot be compared. hipr's is compared with
//! the plain formulas on the words of cuRAND's device API, and cuRAND's must have the moments of its distribution.

use std::f64::consts::TAU;

use hipr::prelude::*;
use hipr::random::Philox;
use hipr_algorithms::random::{NormalElement, UniformElement, fill_normal, fill_uniform};
use rayon::prelude::*;

use crate::harness::{Bench, Case, Result, Timing};

/// The size of each output.
const BYTES: usize = 1 << 30;
/// The number of orderings in `curand.cu`: cuRAND's default, and the one that it tunes for each GPU.
const ORDERINGS: u64 = 2;

const fn curand(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "cuRAND", source: Some("curand"), run }
}

pub const CASES: &[Case] = &[
    curand("curand/uniform_f32", |bench| uniform::<f32>(bench, "curand_fill_uniform_f32", f32::MANTISSA_DIGITS)),
    curand("curand/uniform_f64", |bench| uniform::<f64>(bench, "curand_fill_uniform_f64", f64::MANTISSA_DIGITS)),
    curand("curand/normal_f32", |bench| normal::<f32>(bench, "curand_fill_normal_f32", |u| (u as f32).into(), 2e-6)),
    curand("curand/normal_f64", |bench| normal::<f64>(bench, "curand_fill_normal_f64", |u| u, 2e-14)),
];

/// `f32` or `f64`.
trait Element: Float + Into<f64> + UniformElement + NormalElement {}

impl Element for f32 {}
impl Element for f64 {}

/// Compares uniform fills of a type that has `digits` bits of precision.
fn uniform<T: Element>(bench: &Bench<'_>, function: &str, digits: u32) -> Result {
    let unit = |bits: u64| (bits >> (64 - digits)) as f64 / (1u64 << digits) as f64;
    let fill = |rng: &mut Philox, out: &mut Buffer<T>| fill_uniform(bench.gpu, rng, out);
    compare(bench, function, fill, |pair| pair.map(unit), 0.0, [1.0 / 2.0, 1.0 / 3.0])
}

/// Compares normal fills of the type to whose precision `round` rounds.
fn normal<T: Element>(bench: &Bench<'_>, function: &str, round: fn(f64) -> f64, tolerance: f64) -> Result {
    let box_muller = |pair: [u64; 2]| {
        let [radius, turns] = pair.map(|bits| bits as f64 / 2f64.powi(64));
        let u = round(round(radius) + 0.5f64.powi(8 * size_of::<T>() as i32 + 1));
        let (length, (sine, cosine)) = ((-2.0 * u.ln()).sqrt(), (TAU * turns).sin_cos());
        [length * cosine, length * sine]
    };
    let (zero, one) = (T::from_f32(0.0), T::from_f32(1.0));
    let fill = |rng: &mut Philox, out: &mut Buffer<T>| fill_normal(bench.gpu, rng, out, zero, one);
    compare(bench, function, fill, box_muller, tolerance, [0.0, 1.0])
}

/// Times `fill` against `function` in each of cuRAND's orderings, and returns the timing with the fastest of them.
///
/// `expected` makes two elements from their random bits, each at the top of a `u64`. `moments` are the distribution's
/// mean and mean square.
fn compare<T: Element>(
    bench: &Bench<'_>,
    function: &str,
    fill: impl Fn(&mut Philox, &mut Buffer<T>) -> hipr::Result<()>,
    expected: impl Fn([u64; 2]) -> [f64; 2] + Sync,
    tolerance: f64,
    moments: [f64; 2],
) -> Result {
    let (gpu, baseline, len) = (bench.gpu, bench.baseline(function)?, BYTES / size_of::<T>());
    let mut rng = Philox::new(0x0123_4567_89ab_cdef, 0xfedc_ba98_7654_3210);
    let (mut ours, mut last_start, mut timings) = (gpu.zeros::<T>(len)?, rng, Vec::<Timing>::new());
    for ordering in 0..ORDERINGS {
        let mut theirs = gpu.zeros::<T>(len)?;
        let hipr = || {
            last_start = rng;
            Ok(fill(&mut rng, &mut ours)?)
        };
        timings.push(bench.time(hipr, || baseline.call(&mut theirs, |out| [out as u64, len as u64, ordering]))?);
        check_moments(&theirs.to_vec()?, moments)?;
    }

    let (ours, words) = (ours.to_vec()?, words_from(bench, last_start)?);
    let each = words.len() / len;
    let bits = |words: &[u32]| words.iter().fold(0, |bits: u64, &word| bits >> 32 | u64::from(word) << 32);
    let pair = |words: &[u32]| expected([bits(&words[..each]), bits(&words[each..])]);
    let found_and_expected = ours.par_chunks(2).zip(words.par_chunks(2 * each).map(pair)).enumerate();
    let is_close = |found: &[T], expected: [f64; 2]| (0..2).all(|k| (found[k].into() - expected[k]).abs() <= tolerance);
    if let Some((i, (found, expected))) = found_and_expected.find_first(|&(_, (a, b))| !is_close(a, b)) {
        let found: [f64; 2] = [found[0].into(), found[1].into()];
        return Err(format!("pair {i} is {found:?} from hipr and {expected:?} from cuRAND's words").into());
    }
    Ok(timings.into_iter().min_by(|a, b| a.baseline_ms.total_cmp(&b.baseline_ms)).ok_or("nothing was timed")?)
}

/// Returns the words of one output, as cuRAND's device API gives them from the same place as `start`.
fn words_from(bench: &Bench<'_>, start: Philox) -> Result<Vec<u32>> {
    let mut words = bench.gpu.zeros::<u32>(BYTES / 4)?;
    let arguments = |out| [out as u64, BYTES as u64 / 16, start.seed(), start.stream(), start.position()];
    bench.baseline("curand_words")?.call(&mut words, arguments)?;
    Ok(words.to_vec()?)
}

/// Fails unless `values` have about this mean and mean square. The margin is at least 8 standard errors.
fn check_moments<T: Element>(values: &[T], moments: [f64; 2]) -> Result<()> {
    for (power, expected) in (1..).zip(moments) {
        let found = values.par_iter().map(|&x| x.into().powi(power)).sum::<f64>() / values.len() as f64;
        if found.is_nan() || (found - expected).abs() > 1e-3 {
            return Err(format!("moment {power} of cuRAND's output is {found}, and not {expected}").into());
        }
    }
    Ok(())
}
