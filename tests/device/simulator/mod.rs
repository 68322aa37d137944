//! Tests on simulated machines of their own, whatever `HIPR_DEVICE` says.

mod drivers;
mod kernels;
mod objects;
mod patched;
mod strictness;

use hipr::prelude::*;
use hipr::sim::{self, Config, Gpu, Machine};
use hipr::{Driver, Result};

/// The AMD processors that are built by default.
const PROCESSORS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];

/// Whether the kernels were built for `processor`, as they are unless `HIPR_TARGETS` left it out.
fn is_built(processor: &str) -> bool {
    let is_built =
        option_env!("HIPR_TARGETS").is_none_or(|targets| targets.split(',').any(|target| target == processor));
    if !is_built {
        hipr_suite::skip_part(format!("the tests were built without {processor}"));
    }
    is_built
}

/// The processors of each wave size that a test can use.
fn processors() -> impl Iterator<Item = &'static str> {
    ["gfx942", "gfx1100"].into_iter().filter(|processor| is_built(processor))
}

fn start(config: Config) -> Result<(Machine, Driver)> {
    let machine = Machine::new(config).unwrap();
    sim::driver(&machine).map(|driver| (machine, driver))
}

fn open(gpu: Gpu) -> Result<(Machine, Device)> {
    let (machine, driver) = start(Config::new([gpu]))?;
    driver.best().map(|device| (machine, device))
}
