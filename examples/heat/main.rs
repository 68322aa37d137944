//! Heat spreads over a square plate whose opposite edges are joined.
//!
//! The plate is cut into slabs of rows, one for each device or MPI rank. However it is cut, the result is the same to
//! the last bit.
//!
//! ```sh
//! cargo run --example heat
//! cargo run --example heat -- --devices hip:0,hip:1
//! cargo build --example heat --features mpi && mpirun -n 4 target/debug/examples/heat --mpi
//! ```

#![forbid(unsafe_code)]

mod devices;
mod picture;
mod plate;
#[cfg(feature = "mpi")]
mod ranks;
mod slab;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use hipr::prelude::*;

use plate::Plate;

/// Solves the heat equation, checks the result and draws it.
#[derive(Parser)]
struct Options {
    /// Cells along each side.
    #[arg(long, default_value_t = 160, value_parser = value_parser!(u32).range(64..=32768))]
    size: u32,
    /// Steps in time.
    #[arg(long, default_value_t = 100)]
    steps: u32,
    /// The devices that share the plate, named as in HIPR_DEVICE. The default is the best one.
    #[arg(long, value_delimiter = ',')]
    devices: Vec<String>,
    /// Share the plate among the ranks of mpirun.
    #[cfg(feature = "mpi")]
    #[arg(long, conflicts_with = "devices")]
    mpi: bool,
    /// The picture to write, with the start on the left and the end on the right.
    #[arg(long, default_value = "target/demo/heat.png")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let plate = Plate { size: options.size as usize, steps: options.steps };
    #[cfg(feature = "mpi")]
    if options.mpi {
        let Some((gpu, field, ranks)) = ranks::solve(plate)? else { return Ok(()) };
        return finish(plate, &field, ranks, gpu, &options);
    }
    let mut devices = options.devices.iter().map(|name| Device::open(name)).collect::<Result<Vec<_>, _>>()?;
    if devices.is_empty() {
        devices.push(Device::best()?);
    }
    for device in &devices {
        println!("device: {device}");
    }
    let field = devices::solve(plate, &devices)?;
    finish(plate, &field, devices.len(), devices.swap_remove(0), &options)
}

/// Checks `field`, the final temperatures, and draws it. If there were several slabs, it also solves the problem as one
/// slab on `gpu`, and checks that the bits are the same.
fn finish(plate: Plate, field: &[f32], slabs: usize, gpu: Device, options: &Options) -> Result<()> {
    let error = plate.error(field);
    let tolerance = plate.tolerance();
    println!("error:  {error:.1e} from the exact solution, after {} steps", plate.steps);
    ensure!(error <= tolerance, "the error should be at most {tolerance:.1e}");
    if slabs > 1 {
        let whole = devices::solve(plate, &[gpu])?;
        let bits = bytemuck::cast_slice::<f32, u32>;
        ensure!(bits(field) == bits(&whole), "{slabs} slabs and one give different results");
        println!("slabs:  {slabs} give the same bits as one");
    }
    picture::draw([&plate.exact(0..plate.size, 0), field], plate.size, &options.out)?;
    println!("wrote:  {}", options.out.display());
    Ok(())
}
