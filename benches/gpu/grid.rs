//! `grid/*`: the grid barrier and a solver built on it, against the vendor's cooperative groups.

#[path = "../../examples/conjugate_gradient/kernel.rs"]
mod kernel;
#[allow(dead_code, reason = "the benchmark launches the kernel itself")]
#[path = "../../examples/conjugate_gradient/matrix.rs"]
mod matrix;

use crate::barrier::{barriers, check};
use crate::harness::{Bench, Case, Result, agree};
use kernel::{BLOCK, CsrArgs, Outcome};
use matrix::Matrix;

const fn grid(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "C++ cooperative groups", source: Some("grid"), run }
}

pub const CASES: &[Case] = &[
    grid("grid/barrier_1", |bench| barrier(bench, 1)),
    grid("grid/barrier_2", |bench| barrier(bench, 2)),
    grid("grid/barrier_4", |bench| barrier(bench, 4)),
    grid("grid/barrier_8", |bench| barrier(bench, 8)),
    grid("grid/conjugate_gradient", |bench| conjugate_gradient(bench, 2048)),
    grid("grid/conjugate_gradient_small", |bench| conjugate_gradient(bench, 256)),
];

/// The barriers in one launch. With 1000, a case's time in milliseconds is also the microseconds for each barrier.
const ROUNDS: u32 = 1000;
/// The iterations of the conjugate gradient solver.
const STEPS: u32 = 100;

/// Times grid barriers with up to this many blocks on each multiprocessor, and then checks both sides' barriers.
fn barrier(bench: &Bench<'_>, blocks_per_multiprocessor: u32) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("grid_barriers")?;
    let resident = barriers(&mut gpu.zeros(0)?, 0, 0).occupancy(gpu)?.resident_blocks;
    let blocks = resident.min(blocks_per_multiprocessor * gpu.properties().multiprocessors) as usize;
    let (mut ours, mut theirs) = (gpu.zeros(2 * blocks)?, gpu.zeros::<u32>(2 * blocks)?);
    let timing = bench.time(
        || Ok(barriers(&mut ours, ROUNDS, 0).blocks(blocks).launch(gpu)?),
        || baseline.call(&mut theirs, |numbers| [numbers as u64, ROUNDS.into(), 0, blocks as u64]),
    )?;
    for rounds in [1, ROUNDS] {
        check(gpu, blocks, |numbers, delay| Ok(barriers(numbers, rounds, delay).blocks(blocks).launch(gpu)?))
            .map_err(|error| format!("in hipr, {error}"))?;
        let words = |delay: u32| move |numbers| [numbers as u64, rounds.into(), delay.into(), blocks as u64];
        check(gpu, blocks, |numbers, delay| baseline.call(numbers, words(delay)))
            .map_err(|error| format!("in the baseline, {error}"))?;
    }
    Ok(timing)
}

/// Times [`STEPS`] iterations on Poisson's equation over a square of `side` points a side. Neither solver converges in
/// so few steps.
fn conjugate_gradient(bench: &Bench<'_>, side: u32) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("grid_solve")?;
    let a = Matrix::poisson(side);
    let (starts, columns) = (&gpu.upload(&a.starts)?, &gpu.upload(&a.columns)?);
    let len = a.rows();
    let (values, inverse_diagonal) = (&gpu.upload(&a.values)?, &gpu.upload(&a.inverse_diagonal)?);
    let b = gpu.filled(len, 1.0)?;
    let mut outcome = gpu.upload(&[Outcome::OutOfSteps])?;
    let (mut ours, mut our_work) = (gpu.zeros(len)?, gpu.zeros(3 * len)?);
    let (mut theirs, mut their_work) = (gpu.zeros::<f64>(len)?, gpu.zeros::<f64>(3 * (len + len.div_ceil(BLOCK)))?);
    let timing = bench.time(
        || {
            let a = CsrArgs { starts, columns, values, inverse_diagonal };
            let launch = kernel::solve(a, &b, 0.0, STEPS, &mut ours, &mut our_work, &mut outcome);
            let resident = launch.occupancy(gpu)?.resident_blocks as usize;
            Ok(launch.blocks(len.div_ceil(BLOCK).min(resident)).launch(gpu)?)
        },
        || {
            let memory = (starts, columns, values, inverse_diagonal, &b, &mut theirs, &mut their_work);
            baseline.call(memory, |(starts, columns, values, diagonal, b, x, work)| {
                let [starts, columns] = [starts, columns].map(|address| address as u64);
                let [values, diagonal, b, x, work] = [values, diagonal, b, x, work].map(|address| address as u64);
                let multiprocessors = gpu.properties().multiprocessors.into();
                [starts, columns, values, diagonal, b, len as u64, STEPS.into(), x, work, multiprocessors]
            })
        },
    )?;
    // The results differ slightly, since the two solvers group their sums differently.
    agree(&ours.to_vec()?, &theirs.to_vec()?, |ours, theirs| (ours / theirs - 1.0).abs() < 1e-7).map(|()| timing)
}
