//! An N-body simulation: a cloud of stars collapses under its own gravity, and its energy is conserved.
//!
//! Every star pulls on every other. A block loads the stars into shared memory a batch at a time, so each star is read
//! from device memory once for each block, and not once for each thread.

#![forbid(unsafe_code)]

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use hipr::prelude::*;

use gravity::{SOFTENING, Star, Velocity};

#[hipr::module]
mod gravity {
    use hipr::prelude::*;

    /// A position in `x`, `y` and `z`, and a mass in `w`. One instruction loads a whole `Vector4`.
    pub type Star = Vector4<f32>;
    /// A velocity in `x`, `y` and `z`. `w` stays zero, so that adding a velocity to a [`Star`] does not change its
    /// mass.
    pub type Velocity = Vector4<f32>;

    /// Added to each squared distance, so that the force between two close stars stays finite.
    pub const SOFTENING: f32 = 0.02;
    /// The number of stars in shared memory at a time. A block has one thread to load each.
    const BATCH: usize = 128;

    /// Moves each star along its velocity.
    #[kernel]
    pub fn drift(time: f32, velocities: &[Velocity], stars: Disjoint<Star>) {
        for (i, star) in stars {
            *star += velocities[i] * time;
        }
    }

    /// Accelerates each star by the gravity of all the stars, for the given `time`.
    #[kernel(block = BATCH)]
    pub fn kick(time: f32, stars: &[Star], mut velocities: Disjoint<Velocity>, batch: Shared<Star, BATCH>) {
        let block = this_block();
        // Threads past the last star get `None`. They still run the loop, to help load batches and to reach the
        // barriers.
        for mine in velocities.iter_uniform() {
            let [x, y, z, _] = mine.as_ref().map_or([0.0; 4], |(i, _)| stars[*i].to_array());
            let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
            for others in stars.chunks(BATCH) {
                // The last batch is padded with stars that have no mass.
                batch.set(block.rank(), others.get(block.rank()).copied().unwrap_or_default());
                block.sync();
                for j in 0..BATCH {
                    let [other_x, other_y, other_z, mass] = batch.get(j).to_array();
                    let (dx, dy, dz) = (other_x - x, other_y - y, other_z - z);
                    let inverse = fast::rsqrt(dx.mul_add(dx, dy.mul_add(dy, dz.mul_add(dz, SOFTENING))));
                    let pull = mass * inverse * inverse * inverse;
                    (ax, ay, az) = (dx.mul_add(pull, ax), dy.mul_add(pull, ay), dz.mul_add(pull, az));
                }
                // Every thread must finish with this batch before the next overwrites it.
                block.sync();
            }
            if let Some((_, velocity)) = mine {
                *velocity += Velocity::from_array([ax, ay, az, 0.0]) * time;
            }
        }
    }
}

/// Simulates a collapsing cloud of stars, and checks that its energy is conserved.
#[derive(Parser)]
struct Options {
    /// The number of stars.
    #[arg(long, default_value_t = 250, value_parser = value_parser!(u32).range(16..))]
    stars: u32,
    /// Steps in time. The cloud is densest after about 50.
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
}

/// The simulated time that passes in one step.
const STEP: f32 = 0.025;

/// Returns `count` stars spread evenly through a ball of radius 1, with a total mass of 1.
fn cloud(count: usize) -> Vec<Star> {
    let mut random = fastrand::Rng::with_seed(1);
    let points = std::iter::repeat_with(|| [(); 3].map(|()| 2.0 * random.f32() - 1.0));
    let inside = points.filter(|[x, y, z]| x * x + y * y + z * z < 1.0);
    inside.take(count).map(|[x, y, z]| Star::from_array([x, y, z, 1.0 / count as f32])).collect()
}

/// Returns the kinetic and the potential energy, computed on the host in double precision.
fn energy(stars: &[Star], velocities: &[Velocity]) -> (f64, f64) {
    let square = |v: Vector4<f32>| f64::from(v.x).powi(2) + f64::from(v.y).powi(2) + f64::from(v.z).powi(2);
    let kinetic = stars.iter().zip(velocities).map(|(star, &velocity)| 0.5 * f64::from(star.w) * square(velocity));
    let pairs = stars.iter().enumerate().flat_map(|(i, &a)| stars[..i].iter().map(move |&b| (a, b)));
    let potential = pairs.map(|(a, b)| -f64::from(a.w * b.w) / (square(a - b) + f64::from(SOFTENING)).sqrt());
    (kinetic.sum(), potential.sum())
}

fn main() -> Result<()> {
    let Options { stars: count, steps } = Options::parse();
    let gpu = Device::best()?;
    let mut stars = gpu.upload(&cloud(count as usize))?;
    let mut velocities = gpu.zeros::<Velocity>(stars.len())?;
    let (_, initial) = energy(&stars.to_vec()?, &velocities.to_vec()?);

    // Leapfrog integration: kicks and drifts alternate, with half a drift at each end. Its error in energy does not
    // build up from step to step.
    gravity::drift(STEP / 2.0, &velocities, &mut stars).launch(&gpu)?;
    let start = gpu.event()?;
    for step in 1..=steps {
        gravity::kick(STEP, &stars, &mut velocities).launch(&gpu)?;
        let drift_time = if step < steps { STEP } else { STEP / 2.0 };
        gravity::drift(drift_time, &velocities, &mut stars).launch(&gpu)?;
    }
    let time = gpu.event()?.since(&start)?;

    let (kinetic, potential) = energy(&stars.to_vec()?, &velocities.to_vec()?);
    let change = ((kinetic + potential) / initial - 1.0).abs();
    let pulls_per_second = f64::from(count).powi(2) * f64::from(steps) / time.as_secs_f64();
    println!("device: {gpu}");
    println!("time:   {time:.1?}, or {pulls_per_second:.2e} pulls a second");
    println!("energy: {initial:.5} at rest, then {kinetic:.5} kinetic and {potential:.5} potential");
    println!("change: {change:.1e} of the total");
    ensure!(kinetic > 0.0, "the stars did not move");
    ensure!(change < 0.01, "energy was not conserved");
    Ok(())
}
