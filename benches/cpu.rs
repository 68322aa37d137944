//! Compares the speed of the CPU device with that of a loop written with rayon.

use criterion::{Criterion, Throughput};
use hipr::prelude::*;
use hipr_suite::Random;
use rayon::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

#[kernel]
fn fused_saxpy(a: f32, x: &[f32], y: Disjoint<f32>) {
    for (i, y) in y {
        *y = a.mul_add(x[i], *y);
    }
}

fn main() -> hipr::Result<()> {
    const LEN: usize = 1 << 26;
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("cpu/saxpy");
    group.throughput(Throughput::Elements(LEN as u64));

    let (x, mut y) = (Random::new(1).floats(LEN), Random::new(2).floats(LEN));
    let cpu = Device::cpu()?;
    let (device_x, mut device_y) = (cpu.upload(&x)?, cpu.upload(&y)?);
    group.bench_function("hipr", |bencher| {
        bencher.iter(|| saxpy(1.7, &device_x, &mut device_y).launch(&cpu).and_then(|()| cpu.synchronize()).unwrap());
    });
    group.bench_function("hipr_mul_add", |bencher| {
        bencher
            .iter(|| fused_saxpy(1.7, &device_x, &mut device_y).launch(&cpu).and_then(|()| cpu.synchronize()).unwrap());
    });
    group.bench_function("rayon", |bencher| bencher.iter(|| y.par_iter_mut().zip(&x).for_each(|(y, x)| *y += 1.7 * x)));
    group.finish();
    criterion.final_summary();
    Ok(())
}
