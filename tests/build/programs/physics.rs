#![no_std]

use hipr::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
pub enum Charge {
    Neutral,
    Of(u16),
}

/// rustc reorders and pads these fields.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Particle {
    pub kind: u8,
    pub charge: Charge,
    pub id: u64,
}

pub fn weight() -> u32 {
    let mass = if cfg!(feature = "heavy") { 10 } else { 1 };
    mass * env!("PLANET").len() as u32 + u32::from(cfg!(feature = "windy"))
}

/// `core` has no `sqrt`.
pub fn speed(energy: f32) -> f32 {
    energy.sqrt()
}

pub fn next(id: u32) -> u32 {
    // The test names the next line.
    id + 1 + grid_rank() as u32
}

#[hipr::module]
pub mod generic {
    use hipr::prelude::*;

    pub trait Wrapper: DeviceCopy {
        type Inner: core::ops::Add<Output = Self::Inner> + Copy;

        fn inner(&mut self) -> &mut Self::Inner;
    }

    #[kernel(instances())]
    pub fn double<W: Wrapper>(values: Disjoint<W>) {
        for (_, value) in values {
            *value.inner() = *value.inner() + *value.inner();
        }
    }
}
