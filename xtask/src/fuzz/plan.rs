//! Shares the seeds among batches and devices.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// A batch lies between two multiples of this. Larger ones save little, as a build's fixed cost is then small.
const BATCH: u64 = 100;

/// Whether a seed's kernel is built with overflow checks and debug assertions. All in a batch agree.
///
/// The period is prime, so that each of several devices gets both kinds of batch.
pub fn has_checks(seed: u64) -> bool {
    matches!(seed / BATCH % 7, 1 | 4)
}

pub fn parse_seeds(text: &str) -> Result<Range<u64>> {
    let (start, end) = text.split_once("..").context("give a range such as `100..200`")?;
    let number = |text: &str| text.parse().with_context(|| format!("`{text}` is not a whole number"));
    let bound = |text: &str, default| if text.is_empty() { Ok(default) } else { number(text) };
    let seeds = bound(start, 0)?..bound(end, u64::MAX)?;
    ensure!(!seeds.is_empty(), "the range is empty: its end is the first seed that is not run");
    Ok(seeds)
}

/// The kernels of one build.
pub struct Batch {
    pub seeds: Range<u64>,
    /// The index of the device that runs them.
    pub device: usize,
}

/// The batches that are left. Each goes to the device that has had the fewest kernels.
pub struct Plan {
    seeds: Range<u64>,
    /// The most kernels in a batch, which is lower if full batches would leave a device without any.
    batch: u64,
    given: Vec<u64>,
    deadline: Option<Instant>,
}

impl Plan {
    pub fn new(seeds: Range<u64>, devices: usize, deadline: Option<Instant>) -> Self {
        let batch = (seeds.end - seeds.start).div_ceil(devices as u64).min(BATCH);
        Self { seeds, batch, given: vec![0; devices], deadline }
    }
}

impl Iterator for Plan {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        if self.seeds.is_empty() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return None;
        }
        let start = self.seeds.start;
        let count = self.batch.min(BATCH - start % BATCH).min(self.seeds.end - start);
        let (device, given) = self.given.iter_mut().enumerate().min_by_key(|(_, given)| **given)?;
        *given += count;
        self.seeds.start += count;
        Some(Batch { seeds: start..start + count, device })
    }
}
