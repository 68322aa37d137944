//! Runs each natural kernel and its C++ twin on a simulated GPU, given a processor and clang's code object for it.
//!
//! Prints a line for each: its name, both counts of wave instructions, and both numbers of loads for each wait.

#![allow(dead_code)]

mod drafts;
mod plain;
mod problems;
mod random;

use hipr::prelude::*;
use hipr::sim::{Config, Gpu, Machine};
use problems::{Arena, PROBLEMS, Result, Twin};
use random::Random;

struct Counter {
    machine: Machine,
    gpu: Device,
    baselines: hipr::ExternalModule,
}

impl Counter {
    /// Returns the instructions that a launch takes, and its loads for each wait.
    fn count(&self, launch: impl FnOnce() -> hipr::Result<()>) -> Result<(u64, f64)> {
        let read = || self.gpu.synchronize().map(|()| (self.machine.wave_instructions(), self.machine.load_counts()));
        let (start, before) = read()?;
        launch()?;
        let (end, after) = read()?;
        Ok((end - start, (after.loads - before.loads) as f64 / (after.waits - before.waits) as f64))
    }
}

impl Arena for Counter {
    fn gpu(&self) -> &Device {
        &self.gpu
    }

    fn size(&self, _: usize, small: usize) -> usize {
        small
    }

    fn measure(&self, ours: &mut dyn FnMut() -> hipr::Result<()>, twin: Twin<'_>) -> Result {
        let ([x, y, z], [width, height, depth]) = (twin.blocks, twin.block);
        let kernel = self.baselines.kernel(twin.name)?;
        let launch = twin.reads.into_iter().fold(kernel.grid((x, y, z), (width, height, depth)), |it, view| it.reads(view));
        let launch = twin.writes.into_iter().fold(launch, |it, view| it.writes(view));
        let launch = twin.values.into_iter().fold(launch, |it, value| it.value(value));
        // SAFETY: the problem gives the arguments that the C++ declares.
        let (ours, theirs) = (self.count(ours)?, self.count(|| unsafe { launch.launch(&self.gpu) })?);
        println!("{} {} {} {}", ours.0, theirs.0, ours.1, theirs.1);
        Ok(())
    }
}

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().collect();
    let machine = Machine::new(Config::new([Gpu::new(&arguments[1])]))?;
    let gpu = hipr::sim::driver(&machine)?.open(0)?;
    // SAFETY: these kernels stay within the buffers that the problems give them.
    let baselines = unsafe { gpu.load(&std::fs::read(&arguments[2])?) }?;
    let counter = Counter { machine, gpu, baselines };
    for (name, problem) in PROBLEMS {
        print!("{name} ");
        problem(&counter)?;
    }
    Ok(())
}
