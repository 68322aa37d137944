//! Divides the seeds among batches and devices.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The most kernels in a batch. No batch's seeds cross a multiple of this. Larger batches would save little time, since
/// the fixed cost of a build is already a small part of it.
const BATCH: u64 = 100;

/// Whether a seed's kernel is built with overflow checks and debug assertions. All the seeds of a batch have the same
/// answer.
///
/// The pattern repeats every 7 batches. That period is prime, so that each of several devices gets both kinds of batch.
pub fn has_checks(seed: u64) -> bool {
    matches!(seed / BATCH % 7, 1 | 4)
}

/// Parses a range such as `100..200`, in which either bound may be left out.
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

/// An iterator over the batches that are left. Each batch goes to the device that has been given the fewest kernels.
pub struct Plan {
    seeds: Range<u64>,
    /// The most kernels in a batch. This is less than [`BATCH`] if full batches would leave a device with none.
    batch: u64,
    /// The number of kernels that each device has been given.
    given: Vec<u64>,
    /// The time after which no more batches are handed out.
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
