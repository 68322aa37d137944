//! Solves the problem in one process, with a slab on each of its devices.

use anyhow::Result;
use hipr::prelude::*;

use crate::plate::Plate;
use crate::slab::Slab;

/// Runs all the steps, and returns the final temperatures of the whole plate.
pub fn solve(plate: Plate, devices: &[Device]) -> Result<Vec<f32>> {
    let count = devices.len();
    let mut slabs = Vec::new();
    let mut copy_streams = Vec::new();
    for (index, gpu) in devices.iter().enumerate() {
        slabs.push(Slab::new(gpu, plate, plate.rows(index, count)?)?);
        copy_streams.push(gpu.stream()?);
    }
    for _ in 0..plate.steps {
        // Copy each slab's halo: the nearest row of each of its two neighbours. The copies have streams of their own,
        // so they overlap `step_inside`. hipr makes `step_edges` wait for them.
        let mut halos = Vec::new();
        for (index, stream) in copy_streams.iter().enumerate() {
            let (above, below) = (&slabs[(index + count - 1) % count], &slabs[(index + 1) % count]);
            halos.push((stream.duplicate(above.bottom()?.peer())?, stream.duplicate(below.top()?.peer())?));
        }
        for (slab, (above, below)) in slabs.iter_mut().zip(&halos) {
            slab.step_inside()?;
            slab.step_edges(above, below)?;
        }
    }
    Ok(slabs.iter().map(Slab::to_vec).collect::<Result<Vec<_>, _>>()?.concat())
}
