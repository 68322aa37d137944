//! A whole program in one file: marked items, closures, and a generic kernel that lists no instances.

use hipr::prelude::*;
use hipr_algorithms::{Sum, for_each, map_reduce};

#[hipr::device]
const GRAVITY: f32 = 10.0;

#[hipr::device]
#[derive(Clone, Copy, DeviceCopy)]
struct Body {
    mass: f32,
    height: f32,
}

#[hipr::device]
fn energy(body: &Body, floor: f32) -> f32 {
    body.mass * GRAVITY * (body.height - floor)
}

#[kernel]
fn square<T: Float>(values: Disjoint<T>) {
    for (_, value) in values {
        *value = *value * *value;
    }
}

fn main() -> hipr::Result<()> {
    let gpu = Device::best()?;
    let bodies = gpu.upload(&[Body { mass: 1.0, height: 2.0 }, Body { mass: 3.0, height: 4.0 }])?;
    let (mut energies, floor) = (gpu.zeros::<f32>(2)?, 1.0f32);
    for_each(&gpu, (&bodies, &mut energies), hipr::closure!(|body, out| *out = energy(body, floor)))?;
    square(&mut energies).launch(&gpu)?;
    let total = map_reduce(&gpu, &energies, hipr::closure!(|energy| energy / 100.0), Sum)?;
    assert_eq!(total.get()?, 82.0);
    Ok(())
}
