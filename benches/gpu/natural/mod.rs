//! `natural/*` and `draft/*`: kernels as people first write them, against equally plain C++.

#[rustfmt::skip]
#[allow(dead_code, clippy::all, reason = "the file stays as it was written")]
mod drafts;
mod plain;
mod problems;

use std::cell::Cell;

use hipr::Device;
use hipr_suite::Random;

use self::problems::{Arena, PROBLEMS, Twin};
use crate::harness::{Bench, Case, Result, Timing};

/// Returns a case for each problem.
pub fn cases() -> Vec<Case> {
    PROBLEMS.iter().map(|&(name, _)| Case { name, baseline: "C++", source: Some("natural"), run }).collect()
}

fn run(bench: &Bench<'_>) -> Result {
    let timer = Timer { bench, timing: Cell::new(None) };
    PROBLEMS.iter().filter(|(name, _)| *name == bench.name).try_for_each(|(_, problem)| problem(&timer))?;
    Ok(timer.timing.into_inner().ok_or("nothing was timed")?)
}

/// Times a problem on the GPU.
struct Timer<'a> {
    bench: &'a Bench<'a>,
    timing: Cell<Option<Timing>>,
}

impl Arena for Timer<'_> {
    fn gpu(&self) -> &Device {
        self.bench.gpu
    }

    fn size(&self, full: usize, _: usize) -> usize {
        full
    }

    fn measure(&self, ours: &mut dyn FnMut() -> hipr::Result<()>, mut twin: Twin<'_>) -> Result<()> {
        let baseline = self.bench.baseline(&format!("natural_{}", twin.name))?;
        let words = |(reads, writes): (Vec<*const u8>, Vec<*mut u8>)| {
            let sizes = twin.blocks.into_iter().chain(twin.block);
            let addresses = reads.into_iter().map(<*const u8>::addr).chain(writes.into_iter().map(<*mut u8>::addr));
            let mut words =
                sizes.chain(addresses).map(|word| word as u64).chain(twin.values.iter().map(|&it| it.into()));
            std::array::from_fn::<u64, 22, _>(|_| words.next().unwrap_or(0))
        };
        let timing = self
            .bench
            .time(|| Ok(ours()?), || baseline.call((twin.reads.clone(), Vec::from_iter(&mut twin.writes)), words))?;
        self.timing.set(Some(timing));
        Ok(())
    }
}
