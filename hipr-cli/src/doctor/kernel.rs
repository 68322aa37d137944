//! Checks that each device runs a kernel and gets the right answer.

use std::time::{Duration, Instant};

use hipr::Error;
use hipr::prelude::*;

use super::Finding;
use crate::devices;

const BLOCK: usize = 256;

/// Reverses each block's elements. The result is right only if arguments, memory, shared memory and barriers all work.
#[kernel(block = 256)]
fn reverse_blocks(from: &[u32], mut to: Disjoint<u32>, scratch: Shared<u32, 256>) {
    let block = this_block();
    scratch.set(block.rank(), from[grid_rank()]);
    block.sync();
    if let Some(to) = to.first_mut() {
        *to = scratch.get(block.size() - 1 - block.rank());
    }
}

/// Runs the test kernel on each device, and then reports which device programs choose.
pub fn check() -> hipr::Result<impl Iterator<Item = Finding>> {
    let best = Device::best();
    let devices = devices::all(best.as_ref().ok().map(Device::properties))?;
    let choice = match &best {
        Ok(best) => Finding::Good(format!("programs choose {}", best.properties().id)),
        Err(error) => Finding::problem(error, "set HIPR_DEVICE to one of those that `hipr devices` lists"),
    };
    let trials = devices.into_iter().map(move |properties| {
        let opened = best.clone().ok().filter(|best| *best.properties() == properties);
        let name = format!("{} ({}, {})", properties.id, properties.name, properties.target);
        judge(&name, opened.map_or_else(|| Device::open(&properties.id), Ok).and_then(|device| trial(&device)))
    });
    Ok(trials.chain([choice]))
}

/// Runs the test kernel. Returns the time taken to load and run it, or `None` if its result is wrong.
fn trial(device: &Device) -> hipr::Result<Option<Duration>> {
    let numbers: Vec<u32> = (0..4 * BLOCK as u32).collect();
    let (from, mut to) = (device.upload(&numbers)?, device.zeros(numbers.len())?);
    let start = Instant::now();
    reverse_blocks(&from, &mut to).launch(device)?;
    let result = to.to_vec()?;
    let time = start.elapsed();
    Ok(result.iter().eq(numbers.chunks(BLOCK).flat_map(|block| block.iter().rev())).then_some(time))
}

/// Turns the outcome of [`trial`] on the device called `name` into a finding, with advice for each kind of failure.
fn judge(name: &str, outcome: hipr::Result<Option<Duration>>) -> Finding {
    const UPDATE: &str = "update the driver, and if that does not help, report a bug in hipr with this output";
    match outcome {
        Ok(Some(time)) => Finding::Good(format!("{name} loaded and ran a kernel in {time:.1?}")),
        Ok(None) => Finding::problem(format!("{name} ran a kernel and got a wrong result"), UPDATE),
        Err(error @ Error::NoImage { .. }) => Finding::error(format!("this `hipr` cannot try {name}: {error}")),
        Err(error @ Error::OutOfMemory { .. }) => Finding::problem(error, "end the programs that hold its memory"),
        Err(error) => Finding::problem(format!("{name}: {error}"), UPDATE),
    }
}
