//! Solves the problem with one MPI rank for each slab, on any number of machines.

use anyhow::{Context, Result};
use hipr::Exchange;
use hipr::prelude::*;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

use crate::plate::Plate;
use crate::slab::Slab;

/// Solves this MPI rank's slab, and gathers all the slabs on rank 0. There it returns the device, the whole field and
/// the number of ranks. Other ranks get `None`.
pub fn solve(plate: Plate) -> Result<Option<(Device, Vec<f32>, usize)>> {
    let universe = mpi::initialize().context("MPI has been started already")?;
    let world = universe.world();
    let (gpu, mut field) = solve_slab(plate, &world).unwrap_or_else(|error| {
        // Abort the whole job, since the other ranks would otherwise wait for this one for ever.
        eprintln!("error in rank {}: {error:#}", world.rank());
        world.abort(1)
    });
    if world.rank() > 0 {
        world.process_at_rank(0).send(&field);
        return Ok(None);
    }
    field.extend((1..world.size()).flat_map(|rank| world.process_at_rank(rank).receive_vec::<f32>().0));
    Ok(Some((gpu, field, world.size() as usize)))
}

/// Runs all the steps on this MPI rank's slab, exchanging halo rows with its neighbours. Returns the device and the
/// slab's final temperatures.
fn solve_slab(plate: Plate, world: &SimpleCommunicator) -> Result<(Device, Vec<f32>)> {
    let me = world.rank();
    let count = world.size();
    let (up, down) = ((me + count - 1) % count, (me + 1) % count);
    let gpu = Device::for_rank(world)?;
    println!("rank {me}: {gpu}");

    let mut slab = Slab::new(&gpu, plate, plate.rows(me as usize, count as usize)?)?;
    let (mut above, mut below) = (gpu.zeros(plate.size)?, gpu.zeros(plate.size)?);
    let mut exchange = Exchange::new(&gpu, world)?;
    for _ in 0..plate.steps {
        exchange.send(down, slab.bottom()?)?;
        exchange.send(up, slab.top()?)?;
        slab.step_inside()?;
        // With one or two ranks, `up` and `down` are the same rank. It sends its bottom row first, so `above` must be
        // received first.
        exchange.receive([(up, above.view_mut()), (down, below.view_mut())])?;
        slab.step_edges(&above, &below)?;
    }
    Ok((gpu, slab.to_vec()?))
}
