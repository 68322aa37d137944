//! `closure/*`: `for_each` and `map_reduce` against Thrust and CUB. `generic/*`: the primitives with a closure in place of a
//! built-in operator or range, against CUB with the built-in one.

use hipr::prelude::*;
use hipr_algorithms::{self as algorithms, DeviceValue, Scanner, Sum, with_identity};
use hipr_suite::Random;

use crate::harness::{Bench, Case, Result, agree};
use crate::primitives::{scratch, time_then_renew};

const LEN: usize = 1 << 27;

pub const CASES: &[Case] = &[
    Case { name: "closure/saxpy", baseline: "Thrust", source: Some("thrust"), run: saxpy },
    Case { name: "closure/dot", baseline: "CUB", source: Some("thrust"), run: dot },
    Case { name: "closure/weighted_distance", baseline: "CUB", source: Some("thrust"), run: weighted_distance },
    Case { name: "generic/sum", baseline: "CUB", source: Some("cub"), run: sum },
    Case {
        name: "generic/scan",
        baseline: "CUB",
        source: Some("cub"),
        run: |bench| scan(bench, with_identity(0u32, hipr::closure!(|a, b| a.wrapping_add(b)))),
    },
    Case {
        name: "generic/scan_no_identity",
        baseline: "CUB",
        source: Some("cub"),
        run: |bench| scan(bench, hipr::closure!(|a: u32, b: u32| a.wrapping_add(b))),
    },
    Case { name: "generic/select", baseline: "CUB", source: Some("cub"), run: select },
];

fn floats(bench: &Bench<'_>, seed: u64) -> Result<Buffer<f32>> {
    Ok(bench.gpu.upload(&Random::new(seed).floats(LEN))?)
}

/// Compares two sums of [`LEN`] random terms, which were added in different orders. Such a sum is about √`LEN` in size.
fn same_sum(ours: Option<DeviceValue<f32>>, theirs: &Buffer<f32>) -> Result<()> {
    let is_close = |a: &f32, b: &f32| (a - b).abs() <= 1e-4 * (LEN as f32).sqrt();
    agree(&ours.ok_or("nothing was timed")?.to_vec()?, &theirs.to_vec()?, is_close)
}

fn saxpy(bench: &Bench<'_>) -> Result {
    let baseline = bench.baseline("thrust_saxpy")?;
    let (a, x, mut ours, mut theirs) = (0.3f32, floats(bench, 1)?, floats(bench, 2)?, floats(bench, 2)?);
    let timing = bench.time(
        || Ok(algorithms::for_each(bench.gpu, (&x, &mut ours), hipr::closure!(|x, y| *y = a.mul_add(*x, *y)))?),
        || baseline.call((&x, &mut theirs), |(x, y)| [a.to_bits().into(), x as u64, y as u64, LEN as u64]),
    )?;
    agree(&ours.to_vec()?, &theirs.to_vec()?, PartialEq::eq).map(|()| timing)
}

fn dot(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_dot")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (y, mut ours, mut theirs) = (floats(bench, 3)?, None, gpu.zeros::<f32>(1)?);
    let words = |(x, y, total, scratch)| [x as u64, y as u64, total as u64, LEN as u64, scratch as u64, bytes];
    let timing = time_then_renew(
        bench,
        |random| random.floats(LEN),
        |x| {
            ours = Some(algorithms::map_reduce(gpu, (x, &y), hipr::closure!(|x, y| x * y), Sum)?);
            Ok(())
        },
        |x| baseline.call((x, &y, &mut theirs, &mut scratch), words),
    )?;
    same_sum(ours, &theirs).map(|()| timing)
}

fn weighted_distance(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_weighted_distance")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (y, weights, mut ours, mut theirs) = (floats(bench, 3)?, floats(bench, 4)?, None, gpu.zeros::<f32>(1)?);
    let words = |(x, y, weights, total, scratch)| {
        [x as u64, y as u64, weights as u64, total as u64, LEN as u64, scratch as u64, bytes]
    };
    let timing = time_then_renew(
        bench,
        |random| random.floats(LEN),
        |x| {
            let inputs = (x, &y, &weights);
            ours = Some(algorithms::map_reduce(gpu, inputs, hipr::closure!(|x, y, w| w * (x - y) * (x - y)), Sum)?);
            Ok(())
        },
        |x| baseline.call((x, &y, &weights, &mut theirs, &mut scratch), words),
    )?;
    same_sum(ours, &theirs).map(|()| timing)
}

fn sum(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_sum")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (mut ours, mut theirs) = (None, gpu.zeros::<f32>(1)?);
    let words = |(items, total, scratch)| [items as u64, total as u64, LEN as u64, scratch as u64, bytes];
    let add = with_identity(0.0f32, hipr::closure!(|a, b| a + b));
    let timing = time_then_renew(
        bench,
        |random| random.floats(LEN),
        |items| Ok(algorithms::reduce(gpu, items, add).map(|total| ours = Some(total))?),
        |items| baseline.call((items, &mut theirs, &mut scratch), words),
    )?;
    same_sum(ours, &theirs).map(|()| timing)
}

fn scan(bench: &Bench<'_>, add: impl Scanner<u32>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_scan")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (mut ours, mut theirs) = (gpu.zeros(LEN)?, gpu.zeros::<u32>(LEN)?);
    let words = |(items, sums, scratch)| [items as u64, sums as u64, LEN as u64, scratch as u64, bytes];
    let timing = time_then_renew(
        bench,
        |random| random.values::<u32>(LEN),
        |items| Ok(algorithms::inclusive_scan(gpu, items, &mut ours, add)?),
        |items| baseline.call((items, &mut theirs, &mut scratch), words),
    )?;
    agree(&ours.to_vec()?, &theirs.to_vec()?, PartialEq::eq).map(|()| timing)
}

fn select(bench: &Bench<'_>) -> Result {
    let (gpu, half) = (bench.gpu, 1u32 << 31);
    let baseline = bench.baseline("cub_select")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (mut ours, mut theirs) = (gpu.zeros(LEN)?, gpu.zeros::<u32>(LEN)?);
    let (mut our_count, mut their_count) = (None, gpu.zeros::<u32>(1)?);
    let words = |(items, kept, count, scratch)| {
        [items as u64, kept as u64, count as u64, LEN as u64, half.into(), scratch as u64, bytes]
    };
    let timing = time_then_renew(
        bench,
        |random| random.values::<u32>(LEN),
        |items| {
            our_count = Some(algorithms::select(gpu, items, &mut ours, hipr::closure!(|item| item < half))?);
            Ok(())
        },
        |items| baseline.call((items, &mut theirs, &mut their_count, &mut scratch), words),
    )?;
    let (our_count, their_count) = (our_count.ok_or("nothing was timed")?.get()?, their_count.to_vec()?[0] as usize);
    agree(&ours.slice(..our_count)?.to_vec()?, &theirs.slice(..their_count)?.to_vec()?, PartialEq::eq).map(|()| timing)
}
