//! Checks the results of the twins, the kernels that are benchmarked against C++, with plain host code.

use bytemuck::cast_slice;
use hipr::prelude::*;
use hipr_suite::Random;
use hipr_suite::twins::{self, Quad, SOFTENING};

fn quads(gpu: &Device, floats: &[f32]) -> hipr::Result<Buffer<Quad>> {
    gpu.upload(&bytemuck::pod_collect_to_vec::<f32, Quad>(floats))
}

fn floats(quads: &Buffer<Quad>) -> hipr::Result<Vec<f32>> {
    Ok(cast_slice(&quads.to_vec()?).to_vec())
}

#[track_caller]
fn assert_close(got: &[f32], expected: impl ExactSizeIterator<Item = f64>, tolerance: f64) {
    assert_eq!(got.len(), expected.len());
    for (i, (&got, expected)) in got.iter().zip(expected).enumerate() {
        assert!((f64::from(got) - expected).abs() <= tolerance, "element {i} is {got}, not {expected}");
    }
}

#[test]
fn saxpy() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (x, y) = (Random::new(1).floats(4004), Random::new(2).floats(4004));
    let mut out = quads(&gpu, &y)?;
    twins::saxpy(1.7, &quads(&gpu, &x)?, &mut out).launch(&gpu)?;
    assert!(floats(&out)?.into_iter().eq(x.iter().zip(y).map(|(&x, y)| 1.7f32.mul_add(x, y))));
    Ok(())
}

#[test]
fn sum() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (x, mut total) = (Random::new(3).floats(20004), gpu.zeros(1)?);
    twins::sum(&quads(&gpu, &x)?, &mut total).blocks(3).launch(&gpu)?;
    assert_close(&total.to_vec()?, [x.iter().map(|&x| f64::from(x)).sum()].into_iter(), 1e-3);
    Ok(())
}

#[test]
fn transpose() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (rows, columns) = (45, 70);
    let (from, mut to) = (Random::new(4).floats(rows * columns), gpu.zeros(rows * columns)?);
    twins::transpose(&gpu.upload(&from)?, to.rows_mut(rows)?).launch(&gpu)?;
    assert!(to.to_vec()?.into_iter().eq((0..rows * columns).map(|i| from[i % rows * columns + i / rows])));
    Ok(())
}

#[test]
fn histogram() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (words, mut bins) = (Random::new(5).values(1001), gpu.zeros(256)?);
    twins::histogram(&gpu.upload(&words)?, &mut bins).blocks(3).launch(&gpu)?;
    let mut expected = [0; 256];
    cast_slice::<Vector4<u32>, u8>(&words).iter().for_each(|&byte| expected[usize::from(byte)] += 1);
    assert_eq!(bins.to_vec()?, expected);
    Ok(())
}

#[test]
fn stencil() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (width, height) = (4 * 37, 11);
    let (from, mut to) = (Random::new(6).floats(width * height), gpu.zeros(width / 4 * height)?);
    twins::stencil(0.125, &quads(&gpu, &from)?, to.rows_mut(width / 4)?).launch(&gpu)?;
    let at = |x: usize, y: usize| f64::from(from[y.min(height - 1) * width + x.min(width - 1)]);
    let expected = (0..width * height).map(|i| {
        let (x, y) = (i % width, i / width);
        let around = at(x.saturating_sub(1), y) + at(x + 1, y) + at(x, y.saturating_sub(1)) + at(x, y + 1);
        at(x, y) + 0.125 * (around - 4.0 * at(x, y))
    });
    assert_close(&floats(&to)?, expected, 1e-6);
    Ok(())
}

#[test]
fn nbody() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (bodies, mut pulls) = (Random::new(7).floats(4 * 300), gpu.zeros(300)?);
    twins::nbody(&quads(&gpu, &bodies)?, &mut pulls).launch(&gpu)?;
    let expected = (0..bodies.len()).map(|i| {
        let pull_of = |other: &[f32]| {
            let gap = |axis: usize| f64::from(other[axis]) - f64::from(bodies[i / 4 * 4 + axis]);
            let squared = (0..3).map(|axis| gap(axis).powi(2)).sum::<f64>() + f64::from(SOFTENING);
            f64::from(other[3]) * gap(i % 4) * squared.powf(-1.5)
        };
        if i % 4 == 3 { 0.0 } else { bodies.chunks(4).map(pull_of).sum() }
    });
    assert_close(&floats(&pulls)?, expected, 1e-3);
    Ok(())
}

#[test]
fn sgemm() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let (rows, depth, columns) = (256, 24, 128);
    let (a, b) = (Random::new(8).floats(rows * depth), Random::new(9).floats(depth * columns));
    let mut c = gpu.zeros(rows * columns / 4)?;
    twins::sgemm(depth, &quads(&gpu, &a)?, &quads(&gpu, &b)?, c.rows_mut(columns / 4)?).launch(&gpu)?;
    let expected = (0..rows * columns).map(|i| {
        (0..depth).map(|k| f64::from(a[i / columns * depth + k]) * f64::from(b[k * columns + i % columns])).sum()
    });
    assert_close(&floats(&c)?, expected, 1e-5);
    Ok(())
}
