//! Uses popular crates in a kernel, and compares its results with the host's.

use hipr::prelude::*;

#[hipr::module]
mod uses {
    use arrayvec::ArrayVec;
    use hipr::prelude::*;
    use hipr::random::Philox;
    use itertools::Itertools;
    use nalgebra::{Matrix3, Matrix6, UnitQuaternion, Vector3};
    use num_complex::Complex32;
    use palette::{FromColor, Hsv, Lab, Srgb};
    use rand::{RngExt, SeedableRng};
    use rand_distr::{Distribution, Gamma};
    use sha2::{Digest, Sha256};

    pub const RESULTS: usize = 12;

    pub fn results(seed: u32) -> [f32; RESULTS] {
        let x = seed as f32 / 8.0;
        let matrix = Matrix3::new(4.0 + x, 1.0, 0.0, 1.0, 3.0, x, 0.0, x, 5.0);
        let solved = matrix.lu().solve(&Vector3::new(1.0, 2.0, x)).unwrap();
        let turned = UnitQuaternion::from_euler_angles(x, 0.5, 0.25) * solved;
        let large = Matrix6::from_fn(|row, column| x + (row * column) as f32);
        let wave = Complex32::new(x, 1.0).exp() / Complex32::new(2.0, x);
        let steps: u32 = (0..seed % 7 + 2).map(|i| i * i).tuple_windows().map(|(a, b)| b - a).dedup().sum();
        let digest = Sha256::digest(seed.to_le_bytes());
        let mut divisors: ArrayVec<u32, 16> = (1..=12).filter(|divisor| seed % divisor == 0).collect();
        divisors.push(seed);
        let colour = Srgb::new(x / 4.0, 0.5, 0.25);
        let mut philox = Philox::new(1, seed.into());
        [
            turned.norm() + turned.x,
            matrix.try_inverse().unwrap().determinant(),
            (large * large).trace(),
            wave.norm() + wave.arg(),
            steps as f32,
            f32::from(u16::from_le_bytes([digest[0], digest[31]])),
            divisors.iter().sum::<u32>() as f32,
            Lab::from_color(colour).l,
            Hsv::from_color(colour).saturation,
            rand::rngs::SmallRng::seed_from_u64(seed.into()).random_range(0..1000) as f32,
            philox.random_range(0..1000) as f32,
            Gamma::new(2.5, 1.0 + x).unwrap().sample(&mut philox),
        ]
    }

    #[kernel(block = 32)]
    pub fn all(out: Disjoint<[f32; RESULTS]>) {
        for (seed, out) in out {
            *out = results(seed as u32);
        }
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let mut out = gpu.zeros(24)?;
    uses::all(&mut out).launch(&gpu)?;
    for (seed, found) in (0..).zip(out.to_vec()?) {
        let expected = uses::results(seed);
        let is_close = |(found, expected): (&f32, &f32)| (found - expected).abs() <= 1e-5 * expected.abs().max(1.0);
        assert!(found.iter().zip(&expected).all(is_close), "seed {seed}: {found:?}, not {expected:?}");
    }
    print!("{}", gpu.properties().target);
    Ok(())
}
