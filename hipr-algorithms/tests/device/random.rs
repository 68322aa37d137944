//! Compares the fills with the same generator's draws on the host, one at a time.

use std::fmt::Debug;

use hipr::Result;
use hipr::prelude::*;
use hipr::random::{Normal, Philox, Uniform};
use hipr_algorithms::random::{NormalElement, UniformElement, fill_normal, fill_uniform};
use hipr_suite::is_hardware;

use crate::cases::Case;

/// Checks that `fill` writes what `draw` returns and nothing else, and that both leave the generator in one place.
///
/// It tries each position among four words with each offset in a vector. The counter's low word carries in each fill.
fn check<T: Pod + DeviceCopy + Debug>(
    fill: impl Fn(&Device, &mut Philox, ViewMut<'_, T>) -> Result<()>,
    draw: impl Fn(&mut Philox, usize) -> Vec<T>,
) -> Result<()> {
    let gpu = Device::best()?;
    let shapes = [0, 1, 6, 259].map(|len| (0..16).map(move |i| (len, i / 4, i % 4)));
    // In these a thread writes several vectors, unless the device has very many multiprocessors.
    let long = if is_hardware(&gpu) { 2_200_003 } else { 20_003 };
    for (len, phase, offset) in shapes.into_iter().flatten().chain([(long, 0, 0), (long, 3, 1)]) {
        let mut case = Case::new(&gpu, (4 * phase + offset) as u64, len);
        let mut rng = Philox::new(case.random.bits(), case.random.bits());
        rng.skip((1 << 34) - 4 + phase as u64);
        let (mut on_host, mut expected) = (rng, case.random.values::<T>(offset + len + 5));
        let mut buffer = gpu.upload(&expected)?;
        fill(&gpu, &mut rng, buffer.slice_mut(offset..offset + len)?)?;
        expected[offset..offset + len].copy_from_slice(&draw(&mut on_host, len));
        case.check(&buffer.to_vec()?, &expected);
        assert_eq!(rng, on_host, "after {len} elements");
    }
    Ok(())
}

#[test]
fn a_uniform_fill_has_the_hosts_draws() -> Result<()> {
    fn of<T: UniformElement + Uniform + Pod + Debug>() -> Result<()> {
        check::<T>(|gpu, rng, out| fill_uniform(gpu, rng, out), |rng, len| (0..len).map(|_| rng.uniform()).collect())
    }
    of::<u32>().and(of::<u64>()).and(of::<f32>()).and(of::<f64>())
}

#[test]
fn a_normal_fill_has_the_hosts_draws() -> Result<()> {
    fn of<T: NormalElement + Float + Debug>(mean: T, deviation: T) -> Result<()>
    where
        [T; 2]: Normal,
    {
        let draw = |rng: &mut Philox, len: usize| {
            let pairs = (0..len.div_ceil(2)).flat_map(|_| rng.normal::<[T; 2]>());
            pairs.take(len).map(|z| z.mul_add(deviation, mean)).collect()
        };
        check(|gpu, rng, out| fill_normal(gpu, rng, out, mean, deviation), draw)
    }
    of(-1.5f32, 0.3).and(of(2.0f64, 7.1))
}

#[test]
fn a_refused_fill_leaves_the_generator_alone() -> Result<()> {
    let gpu = Device::best()?;
    let (mut rng, mut out) = (Philox::new(1, 2), gpu.zeros::<f32>(8)?);
    gpu.stream()?.record(|recording| {
        fill_uniform(recording, &mut Philox::new(0, 0), &mut out)?;
        assert!(matches!(fill_uniform(&gpu, &mut rng, &mut out), Err(hipr::Error::Graph { .. })));
        assert!(matches!(fill_normal(&gpu, &mut rng, &mut out, 0.0, 1.0), Err(hipr::Error::Graph { .. })));
        Ok(())
    })?;
    assert_eq!(rng, Philox::new(1, 2));
    Ok(())
}
