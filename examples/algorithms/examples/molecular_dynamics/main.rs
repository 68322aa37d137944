//! Molecular dynamics: a crystal of Lennard-Jones atoms heats up, and keeps its energy and its momentum.
//!
//! Each step sorts the atoms into cells, so that an atom meets only those near it. The host and the device share the
//! marked items in `physics.rs`.

#![forbid(unsafe_code)]

mod physics;
mod system;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use hipr::prelude::*;
use hipr::random::Philox;

use physics::{CUTOFF, Cube, Point, square};
use system::System;

/// Simulates a Lennard-Jones crystal, and checks its forces, its energy and its momentum.
#[derive(Parser)]
struct Options {
    /// The unit cells along an edge of the crystal. Each has four atoms.
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(5..=200))]
    size: u32,
    /// Steps in time.
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
}

/// The atoms in a unit of volume, which is about that of liquid argon at its triple point.
const DENSITY: f32 = 0.8442;
const TEMPERATURE: f32 = 1.44;
/// The simulated time that passes in one step.
const STEP: f32 = 0.005;

/// Returns a face-centred cubic crystal with `size` unit cells along an edge, and the cube that it fills.
fn crystal(size: u32) -> (Cube, Vec<Point>) {
    let spacing = (4.0 / DENSITY).cbrt();
    let corners = (0..size.pow(3)).map(|i| [i % size, i / size % size, i / size / size, 0].map(|x| x as f32));
    let basis = [[0.0; 4], [0.5, 0.5, 0.0, 0.0], [0.5, 0.0, 0.5, 0.0], [0.0, 0.5, 0.5, 0.0]].map(Point::from_array);
    let side = spacing * size as f32;
    let atoms = corners.flat_map(|corner| basis.map(|offset| (Point::from_array(corner) + offset) * spacing));
    (Cube { side, cells: (side / CUTOFF) as u32 }, atoms.collect())
}

fn mean(points: &[Point]) -> Point {
    let along = |axis: usize| points.iter().map(|point| f64::from(point.to_array()[axis])).sum::<f64>();
    Point::from_array([0, 1, 2, 3].map(|axis| (along(axis) / points.len() as f64) as f32))
}

/// Returns the force on one atom from all the others, in double precision, and without cells or the device's formula.
fn direct_force(side: f64, positions: &[Point], atom: usize) -> Point {
    let mut force = [0.0; 4];
    for other in (0..positions.len()).filter(|other| *other != atom) {
        let apart = (positions[atom] - positions[other]).to_array().map(f64::from);
        let apart = apart.map(|x| (x + side / 2.0).rem_euclid(side) - side / 2.0);
        let distance = apart.iter().map(|x| x * x).sum::<f64>().sqrt();
        if distance < f64::from(CUTOFF) {
            let push = 48.0 / distance.powi(13) - 24.0 / distance.powi(7);
            force = std::array::from_fn(|axis| force[axis] + push * apart[axis] / distance);
        }
    }
    Point::from_array(force.map(|x| x as f32))
}

fn main() -> Result<()> {
    let Options { size, steps } = Options::parse();
    let gpu = Device::best()?;
    let (cube, positions) = crystal(size);
    let mut random = Philox::new(1, 0);
    let draws = positions.iter().map(|_| random.normal::<[f32; 3]>());
    let velocities = Vec::from_iter(draws.map(|[x, y, z]| Point::from_array([x, y, z, 0.0]) * TEMPERATURE.sqrt()));
    let mut system = System::new(&gpu, cube, &positions, &velocities)?;

    let before = system.energy()?;
    let start = gpu.event()?;
    (0..steps).try_for_each(|_| system.step(STEP))?;
    let time = gpu.event()?.since(&start)?;
    let after = system.energy()?;

    let atoms = positions.len();
    let (positions, forces) = (system.positions.to_vec()?, system.forces.to_vec()?);
    let error = |atom: usize| square(forces[atom] - direct_force(cube.side.into(), &positions, atom)).sqrt();
    let force_error = (0..atoms).step_by(atoms / 50).map(error).fold(0.0, f32::max);
    let energy_change = ((after.0 + after.1) / (before.0 + before.1) - 1.0).abs();
    let drift = square(mean(&system.velocities.to_vec()?) - mean(&velocities)).sqrt();
    println!("device:   {gpu}");
    println!("time:     {time:.1?} for {steps} steps of {atoms} atoms");
    println!("kinetic:  {:.4} an atom, then {:.4}", before.0 / atoms as f64, after.0 / atoms as f64);
    println!("forces:   within {force_error:.1e} of a direct sum");
    println!("energy:   changed by {energy_change:.1e} of the total");
    println!("velocity: the mean changed by {drift:.1e}");
    ensure!(after.0 < before.0, "the atoms did not climb out of their wells");
    // A pair that rounding puts on the other side of the cutoff changes a force by 0.04.
    ensure!(force_error < 0.05, "the cells missed some neighbours");
    ensure!(energy_change < 2e-3 && drift < 1e-4, "energy or momentum was not conserved");
    Ok(())
}
