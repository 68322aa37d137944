//! Measures how much the checker slows kernels on the CPU device.

use std::time::{Duration, Instant};

use hipr::prelude::*;
use hipr_suite::Random;
use hipr_suite::twins::{self, Quad};

const LEN: usize = 1 << 22;
const RUNS: usize = 7;

/// The checker's worst case: a kernel that does nothing but make accesses that must be checked.
#[kernel]
fn copy_cells(from: Cells<f32>, to: Cells<f32>) {
    for i in grid_stride(from.len()) {
        to.set(i, from.get(i));
    }
}

/// Creates a kernel's data on a device, and returns a closure that launches the kernel there.
type Case = fn(Device) -> hipr::Result<Box<dyn FnMut() -> hipr::Result<()>>>;

fn quads(cpu: &Device, floats: usize) -> hipr::Result<Buffer<Quad>> {
    cpu.upload(&bytemuck::pod_collect_to_vec(&Random::new(1).floats(floats)))
}

const CASES: [(&str, Case); 7] = [
    ("saxpy", |cpu| {
        let (x, mut y) = (quads(&cpu, LEN)?, quads(&cpu, LEN)?);
        Ok(Box::new(move || twins::saxpy(1.7, &x, &mut y).launch(&cpu)))
    }),
    ("sum", |cpu| {
        let (x, mut total) = (quads(&cpu, LEN)?, cpu.zeros(1)?);
        Ok(Box::new(move || twins::sum(&x, &mut total).blocks(64).launch(&cpu)))
    }),
    ("transpose", |cpu| {
        let (from, mut to) = (cpu.filled(LEN, 1.0)?, cpu.zeros(LEN)?);
        Ok(Box::new(move || twins::transpose(&from, to.rows_mut(LEN.isqrt())?).launch(&cpu)))
    }),
    ("histogram", |cpu| {
        let (bytes, mut bins) = (cpu.upload(&Random::new(1).values(LEN / 16))?, cpu.zeros(256)?);
        Ok(Box::new(move || twins::histogram(&bytes, &mut bins).blocks(64).launch(&cpu)))
    }),
    ("nbody", |cpu| {
        let (bodies, mut pulls) = (quads(&cpu, 4 * 2048)?, cpu.zeros(2048)?);
        Ok(Box::new(move || twins::nbody(&bodies, &mut pulls).launch(&cpu)))
    }),
    ("sgemm", |cpu| {
        let (a, mut c) = (quads(&cpu, 256 * 256)?, cpu.zeros(64 * 256)?);
        Ok(Box::new(move || twins::sgemm(256, &a, &a, c.rows_mut(64)?).launch(&cpu)))
    }),
    ("copy_cells", |cpu| {
        let (mut from, mut to) = (cpu.filled(LEN, 1.0)?, cpu.zeros(LEN)?);
        Ok(Box::new(move || copy_cells(&mut from, &mut to).threads(LEN).launch(&cpu)))
    }),
];

/// Returns the time of the fastest of [`RUNS`] launches, in milliseconds.
fn time(case: Case, cpu: Device) -> hipr::Result<f64> {
    let mut launch = case(cpu.clone())?;
    let mut best = Duration::MAX;
    for _ in 0..RUNS {
        let start = Instant::now();
        launch().and_then(|()| cpu.synchronize())?;
        best = best.min(start.elapsed());
    }
    Ok(best.as_secs_f64() * 1e3)
}

fn main() -> hipr::Result<()> {
    println!("{:<14}{:>12}{:>12}{:>10}", "kernel", "plain ms", "checked ms", "slower");
    for (name, case) in CASES {
        let (plain, checked) = (time(case, Device::cpu()?)?, time(case, Device::checked_cpu()?)?);
        println!("{name:<14}{plain:>12.2}{checked:>12.2}{:>10.1}", checked / plain);
    }
    Ok(())
}
