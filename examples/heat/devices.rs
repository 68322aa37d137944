//! One process, with a slab on each of its devices.

use anyhow::Result;
use hipr::prelude::*;

use crate::plate::Plate;
use crate::slab::Slab;

pub fn solve(plate: Plate, devices: &[Device]) -> Result<Vec<f32>> {
    let count = devices.len();
    let (mut slabs, mut couriers) = (Vec::new(), Vec::new());
    for (index, gpu) in devices.iter().enumerate() {
        slabs.push(Slab::new(gpu, plate, plate.rows(index, count)?)?);
        couriers.push(gpu.stream()?);
    }
    for _ in 0..plate.steps {
        // The copies have streams of their own, so they overlap `step_inside`. hipr makes `step_edges` wait for them.
        let mut halos = Vec::new();
        for (index, courier) in couriers.iter().enumerate() {
            let (above, below) = (&slabs[(index + count - 1) % count], &slabs[(index + 1) % count]);
            halos.push((courier.duplicate(above.bottom()?.peer())?, courier.duplicate(below.top()?.peer())?));
        }
        for (slab, (above, below)) in slabs.iter_mut().zip(&halos) {
            slab.step_inside()?;
            slab.step_edges(above, below)?;
        }
    }
    Ok(slabs.iter().map(Slab::to_vec).collect::<Result<Vec<_>, _>>()?.concat())
}
