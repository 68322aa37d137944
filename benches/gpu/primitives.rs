//! `cub/*` and `blas/*`: hipr-algorithms against NVIDIA's libraries. `size/*` repeats them from small inputs up.
//!
//! hipr's times include taking its scratch from the allocator. The baselines' scratch is allocated before they are
//! timed.

use bytemuck::Pod;
use hipr::prelude::*;
use hipr_algorithms::{self as algorithms, Bytes, Order, Sum};
use hipr_suite::Random;

use crate::harness::{Bench, Case, Result, agree};

const fn cub(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "CUB", source: Some("cub"), run }
}

pub const CASES: &[Case] = &[
    cub("cub/sum", |bench| sum(bench, 1 << 28)),
    cub("cub/scan", |bench| scan(bench, 1 << 28)),
    cub("cub/select", |bench| select(bench, 1 << 28)),
    cub("cub/histogram", |bench| histogram(bench, &random(bench, 1 << 30)?)),
    cub("cub/histogram_constant", |bench| histogram(bench, &bench.gpu.filled(1 << 30, 7)?)),
    cub("cub/sort", |bench| sort(bench, 1 << 28)),
    cub("cub/sort_pairs", |bench| sort_pairs(bench, 1 << 28)),
    Case { name: "blas/sgemm", baseline: "cuBLAS", source: Some("blas"), run: sgemm },
];

macro_rules! sizes {
    ($($power:literal)*) => {
        /// The case `size/ALGORITHM/POWER` runs on 2^`POWER` items. `cargo xtask plot` draws these cases.
        pub const SIZES: &[Case] = &[$(
            cub(concat!("size/sum/", $power), |bench| sum(bench, 1 << $power)),
            cub(concat!("size/scan/", $power), |bench| scan(bench, 1 << $power)),
            cub(concat!("size/select/", $power), |bench| select(bench, 1 << $power)),
            cub(concat!("size/histogram/", $power), |bench| histogram(bench, &random(bench, 1 << $power)?)),
            cub(concat!("size/sort/", $power), |bench| sort(bench, 1 << $power)),
            cub(concat!("size/sort_pairs/", $power), |bench| sort_pairs(bench, 1 << $power)),
        )*];
    };
}
sizes!(10 12 14 16 18 20 22 24 26 28);

/// A plain copy, whose bandwidth `cargo xtask plot` draws as the ceiling above [`SIZES`].
pub const CEILING: &[Case] =
    &[Case { name: "size/copy/28", baseline: "raw driver", source: Some("runtime"), run: copy }];

fn random<T: Pod + DeviceCopy>(bench: &Bench<'_>, len: usize) -> Result<Buffer<T>> {
    Ok(bench.gpu.upload(&Random::new(1).values(len))?)
}

/// Times both sides on the items that `make` generates. Then runs each side once on different items, and leaves those
/// results for the caller to check.
///
/// These algorithms take their scratch and some results from the allocator, which reuses the previous run's memory.
/// With the same items, a run that read too early or wrote too little would find the right values already there.
pub fn time_then_renew<T: DeviceCopy>(
    bench: &Bench<'_>,
    make: impl Fn(&mut Random) -> Vec<T>,
    mut hipr: impl FnMut(&Buffer<T>) -> Result<()>,
    mut baseline: impl FnMut(&Buffer<T>) -> Result<()>,
) -> Result {
    let mut items = bench.gpu.upload(&make(&mut Random::new(1)))?;
    let timing = bench.time(|| hipr(&items), || baseline(&items))?;
    items.copy_from(&make(&mut Random::new(2)))?;
    hipr(&items).and_then(|()| baseline(&items)).map(|()| timing)
}

/// Allocates enough scratch for any of CUB's algorithms on `len` items, and returns it with its size in bytes.
pub fn scratch(bench: &Bench<'_>, len: usize) -> Result<(Buffer<u8>, u64)> {
    let bytes = 9 * len + (16 << 20);
    Ok((bench.gpu.scratch(bytes)?, bytes as u64))
}

fn same<'a>(ours: impl Into<View<'a, u32>>, theirs: impl Into<View<'a, u32>>) -> Result<()> {
    agree(&ours.into().to_vec()?, &theirs.into().to_vec()?, PartialEq::eq)
}

fn copy(bench: &Bench<'_>) -> Result {
    const LEN: usize = 1 << 28;
    let gpu = bench.gpu;
    let baseline = bench.baseline("copy")?;
    let from = random::<u32>(bench, LEN)?;
    let (mut ours, mut theirs) = (gpu.zeros(LEN)?, gpu.zeros(LEN)?);
    let timing = bench.time(
        || Ok(gpu.copy(&from, &mut ours)?),
        || baseline.call((&from, &mut theirs), |(from, to)| [from as u64, to as u64, 4 * LEN as u64]),
    )?;
    same(&ours, &theirs).map(|()| timing)
}

fn sum(bench: &Bench<'_>, len: usize) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_sum")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (mut ours, mut theirs) = (None, gpu.zeros::<f32>(1)?);
    let words = |(items, total, scratch)| [items as u64, total as u64, len as u64, scratch as u64, bytes];
    let timing = time_then_renew(
        bench,
        |random| random.floats(len),
        |items| Ok(algorithms::sum(gpu, items).map(|total| ours = Some(total))?),
        |items| baseline.call((items, &mut theirs, &mut scratch), words),
    )?;
    // The two sides add the items in different orders. A sum of `len` random items is about √`len` in size, so the
    // tolerance grows with that.
    let is_close = |a: &f32, b: &f32| (a - b).abs() <= 1e-4 * (len as f32).sqrt();
    agree(&ours.ok_or("nothing was timed")?.to_vec()?, &theirs.to_vec()?, is_close).map(|()| timing)
}

fn scan(bench: &Bench<'_>, len: usize) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_scan")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (mut ours, mut theirs) = (gpu.zeros(len)?, gpu.zeros(len)?);
    let words = |(items, sums, scratch)| [items as u64, sums as u64, len as u64, scratch as u64, bytes];
    let timing = time_then_renew(
        bench,
        |random| random.values::<u32>(len),
        |items| Ok(algorithms::inclusive_scan(gpu, items, &mut ours, Sum)?),
        |items| baseline.call((items, &mut theirs, &mut scratch), words),
    )?;
    same(&ours, &theirs).map(|()| timing)
}

fn select(bench: &Bench<'_>, len: usize) -> Result {
    const HALF: u32 = 1 << 31;
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_select")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let (mut ours, mut theirs) = (gpu.zeros(len)?, gpu.zeros(len)?);
    let (mut our_count, mut their_count) = (None, gpu.zeros::<u32>(1)?);
    let words = |(items, kept, count, scratch)| {
        [items as u64, kept as u64, count as u64, len as u64, HALF.into(), scratch as u64, bytes]
    };
    let timing = time_then_renew(
        bench,
        |random| random.values::<u32>(len),
        |items| Ok(algorithms::select(gpu, items, &mut ours, ..HALF).map(|count| our_count = Some(count))?),
        |items| baseline.call((items, &mut theirs, &mut their_count, &mut scratch), words),
    )?;
    let (our_count, their_count) = (our_count.ok_or("nothing was timed")?.get()?, their_count.to_vec()?[0]);
    same(ours.slice(..our_count)?, theirs.slice(..their_count as usize)?).map(|()| timing)
}

fn histogram(bench: &Bench<'_>, samples: &Buffer<u8>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_histogram")?;
    let (mut scratch, bytes) = scratch(bench, 0)?;
    let len = samples.len();
    let (mut ours, mut theirs) = (gpu.zeros(256)?, gpu.zeros::<u32>(256)?);
    let words = |(samples, counts, scratch)| [samples as u64, counts as u64, len as u64, scratch as u64, bytes];
    let timing = bench.time(
        || Ok(algorithms::histogram(gpu, samples, &mut ours, Bytes)?),
        || baseline.call((samples, &mut theirs, &mut scratch), words),
    )?;
    let theirs: Vec<_> = theirs.to_vec()?.into_iter().map(|count| count as usize).collect();
    agree(&ours.to_vec()?, &theirs, PartialEq::eq).map(|()| timing)
}

fn sort(bench: &Bench<'_>, len: usize) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_sort")?;
    let (mut scratch, bytes) = scratch(bench, len)?;
    let (mut ours, mut theirs) = (None, gpu.zeros(len)?);
    let words = |(keys, sorted, scratch)| [keys as u64, sorted as u64, len as u64, scratch as u64, bytes];
    let timing = time_then_renew(
        bench,
        |random| random.values::<u32>(len),
        |keys| Ok(algorithms::sorted(gpu, keys, Order::Ascending).map(|keys| ours = Some(keys))?),
        |keys| baseline.call((keys, &mut theirs, &mut scratch), words),
    )?;
    same(&ours.ok_or("nothing was timed")?, &theirs).map(|()| timing)
}

fn sort_pairs(bench: &Bench<'_>, len: usize) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("cub_sort_pairs")?;
    let (mut scratch, bytes) = scratch(bench, len)?;
    let values = gpu.upload(&Vec::from_iter(0..len as u32))?;
    let (mut ours, mut their_keys, mut their_values) = (None, gpu.zeros(len)?, gpu.zeros(len)?);
    let words = |(keys, to_keys, values, to_values, scratch)| {
        [keys as u64, to_keys as u64, values as u64, to_values as u64, len as u64, scratch as u64, bytes]
    };
    let timing = time_then_renew(
        bench,
        |random| random.values::<u32>(len),
        |keys| Ok(algorithms::sorted_pairs(gpu, keys, &values, Order::Ascending).map(|pairs| ours = Some(pairs))?),
        |keys| baseline.call((keys, &mut their_keys, &values, &mut their_values, &mut scratch), words),
    )?;
    let ours = ours.ok_or("nothing was timed")?;
    same(&ours.key, &their_keys).and(same(&ours.value, &their_values)).map(|()| timing)
}

fn sgemm(bench: &Bench<'_>) -> Result {
    const SIDE: usize = 4096;
    let gpu = bench.gpu;
    let baseline = bench.baseline("blas_sgemm")?;
    let factor = |seed| gpu.upload(&Random::new(seed).floats(SIDE * SIDE));
    let (a, b) = (factor(1)?, factor(2)?);
    let (mut ours, mut theirs) = (gpu.zeros(SIDE * SIDE)?, gpu.zeros(SIDE * SIDE)?);
    let timing = bench.time(
        || Ok(algorithms::matmul(gpu, &a, &b, ours.rows_mut(SIDE)?)?),
        || baseline.call((&a, &b, &mut theirs), |(a, b, c)| [a as u64, b as u64, c as u64, SIDE as u64]),
    )?;
    // The sums are around 20 in size. With TF32 arithmetic, the errors would be ten times this tolerance.
    agree::<f32>(&ours.to_vec()?, &theirs.to_vec()?, |a, b| (a - b).abs() < 1e-3).map(|()| timing)
}
