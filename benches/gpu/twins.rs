//! `twin/*`: safe Rust with bounds checks, against the same algorithms in C++ without them.

use bytemuck::{Pod, cast_slice};
use hipr::prelude::*;
use hipr_suite::Random;
use hipr_suite::twins::{self, Quad};

use crate::harness::{Bench, Case, Result, agree};

const fn twin(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "C++", source: Some("twins"), run }
}

pub const CASES: &[Case] = &[
    twin("twin/saxpy", saxpy),
    twin("twin/sum", sum),
    twin("twin/transpose", transpose),
    twin("twin/histogram", histogram),
    twin("twin/stencil", stencil),
    twin("twin/nbody", nbody),
    twin("twin/sgemm", sgemm),
];

/// 256 MiB of floats, which is several times any GPU's last-level cache.
const FLOATS: usize = 1 << 26;
const SIDE: usize = 1 << 13;

fn quads(gpu: &Device, seed: u64, floats: usize) -> Result<Buffer<Quad>> {
    Ok(gpu.upload(&bytemuck::pod_collect_to_vec(&Random::new(seed).floats(floats)))?)
}

/// Checks that two results have the same bits, for twins that do the same operations in the same order.
fn same_bits<T: Pod + DeviceCopy>(ours: &Buffer<T>, theirs: &Buffer<T>) -> Result<()> {
    agree::<u32>(cast_slice(&ours.to_vec()?), cast_slice(&theirs.to_vec()?), PartialEq::eq)
}

/// Returns the number of blocks of 256 threads that fill the GPU, at eight for each multiprocessor.
fn resident_blocks(gpu: &Device) -> u64 {
    8 * u64::from(gpu.properties().multiprocessors)
}

fn saxpy(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_saxpy")?;
    let a = 1.7f32;
    let (x, mut ours) = (quads(gpu, 1, FLOATS)?, quads(gpu, 2, FLOATS)?);
    let mut theirs = gpu.duplicate(&ours)?;
    let len = x.len() as u64;
    let timing = bench.time(
        || Ok(twins::saxpy(a, &x, &mut ours).launch(gpu)?),
        || baseline.call((&x, &mut theirs), |(x, y)| [a.to_bits().into(), x as u64, y as u64, len]),
    )?;
    same_bits(&ours, &theirs).map(|()| timing)
}

fn sum(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_sum")?;
    let blocks = resident_blocks(gpu);
    let x = quads(gpu, 1, 4 * FLOATS)?;
    let (mut ours, mut theirs) = (gpu.zeros(1)?, gpu.zeros::<f32>(1)?);
    let timing = bench.time(
        || Ok(twins::sum(&x, &mut ours).blocks(blocks).launch(gpu)?),
        || baseline.call((&x, &mut theirs), |(input, total)| [input as u64, x.len() as u64, total as u64, blocks]),
    )?;
    // The totals can differ, since the blocks add their sums in any order.
    agree(&ours.to_vec()?, &theirs.to_vec()?, |a, b| (a - b).abs() <= 1e-4 * b.abs()).map(|()| timing)
}

fn transpose(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_transpose")?;
    let from = gpu.upload(&Random::new(1).floats(FLOATS))?;
    let (mut ours, mut theirs) = (gpu.zeros(FLOATS)?, gpu.zeros(FLOATS)?);
    let timing = bench.time(
        || Ok(twins::transpose(&from, ours.rows_mut(SIDE)?).launch(gpu)?),
        || baseline.call((&from, &mut theirs), |(from, to)| [from as u64, to as u64, SIDE as u64, SIDE as u64]),
    )?;
    same_bits(&ours, &theirs).map(|()| timing)
}

fn histogram(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_histogram")?;
    let blocks = resident_blocks(gpu);
    let bytes = gpu.upload(&Random::new(1).values::<Vector4<u32>>(FLOATS))?;
    let (mut ours, mut theirs) = (gpu.zeros(256)?, gpu.zeros(256)?);
    let timing = bench.time(
        || Ok(twins::histogram(&bytes, &mut ours).blocks(blocks).launch(gpu)?),
        || {
            baseline
                .call((&bytes, &mut theirs), |(input, bins)| [input as u64, bytes.len() as u64, bins as u64, blocks])
        },
    )?;
    same_bits(&ours, &theirs).map(|()| timing)
}

fn stencil(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_stencil")?;
    let rate = 0.2f32;
    let width = SIDE / 4;
    let from = quads(gpu, 1, FLOATS)?;
    let (mut ours, mut theirs) = (gpu.zeros(FLOATS / 4)?, gpu.zeros(FLOATS / 4)?);
    let words = |from, to| [rate.to_bits().into(), from, to, width as u64, SIDE as u64];
    let timing = bench.time(
        || Ok(twins::stencil(rate, &from, ours.rows_mut(width)?).launch(gpu)?),
        || baseline.call((&from, &mut theirs), |(from, to)| words(from as u64, to as u64)),
    )?;
    same_bits(&ours, &theirs).map(|()| timing)
}

fn nbody(bench: &Bench<'_>) -> Result {
    const BODIES: usize = 1 << 17;
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_nbody")?;
    let bodies = quads(gpu, 1, 4 * BODIES)?;
    let (mut ours, mut theirs) = (gpu.zeros(BODIES)?, gpu.zeros::<Quad>(BODIES)?);
    let timing = bench.time(
        || Ok(twins::nbody(&bodies, &mut ours).launch(gpu)?),
        || baseline.call((&bodies, &mut theirs), |(bodies, pulls)| [bodies as u64, pulls as u64, BODIES as u64]),
    )?;
    // The accelerations are in the hundreds, and the two sides' reciprocal square roots may differ in their last bit.
    agree::<f32>(cast_slice(&ours.to_vec()?), cast_slice(&theirs.to_vec()?), |a, b| (a - b).abs() < 0.05)
        .map(|()| timing)
}

fn sgemm(bench: &Bench<'_>) -> Result {
    const N: usize = 4096;
    let gpu = bench.gpu;
    let baseline = bench.baseline("twin_sgemm")?;
    let (a, b) = (quads(gpu, 1, N * N)?, quads(gpu, 2, N * N)?);
    let (mut ours, mut theirs) = (gpu.zeros(N * N / 4)?, gpu.zeros(N * N / 4)?);
    let words = |a, b, c| [N as u64, a, b, c, N as u64 / 4, N as u64];
    let timing = bench.time(
        || Ok(twins::sgemm(N, &a, &b, ours.rows_mut(N / 4)?).launch(gpu)?),
        || baseline.call((&a, &b, &mut theirs), |(a, b, c)| words(a as u64, b as u64, c as u64)),
    )?;
    same_bits(&ours, &theirs).map(|()| timing)
}
