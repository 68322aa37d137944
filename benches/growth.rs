//! Measures how the host's processor time grows with the number of buffers, views, events and operations, on the CPU
//! device.
//!
//! It prints a table of microseconds for each item. A row stays level if the total time grows linearly.

use std::ffi::c_long;
use std::time::Duration;

use hipr::prelude::*;
use hipr::{Error, Result};

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];

/// The runs of each case at each size. The shortest time is reported.
const RUNS: usize = 3;

/// Adds 1 to each number, or panics if `fails` is set.
#[kernel(block = 1)]
fn bump(fails: bool, numbers: Disjoint<u32>) {
    for (_, number) in numbers {
        assert!(!fails);
        *number += 1;
    }
}

/// A kernel that borrows `numbers` for reading, and does no work.
#[kernel(block = 1)]
fn look_at(numbers: &[u32]) {
    assert!(!numbers.is_empty());
}

/// Sets up `n` items, and returns the time of the work on them.
type Case = fn(gpu: &Device, n: usize) -> Result<Duration>;

const CASES: [(&str, Case); 14] = [
    ("a launch on the same view", |gpu, n| {
        let mut one = gpu.zeros(1)?;
        time(|| (0..n).try_for_each(|_| bump(false, &mut one).launch(gpu)).and(gpu.synchronize()))
    }),
    ("a launch on each view of a buffer", |gpu, n| {
        let mut all = gpu.zeros(n)?;
        time(|| bump_each(&[gpu], &mut all).and(gpu.synchronize()))
    }),
    ("the same, on 8 streams", |gpu, n| {
        let streams = many(8, || gpu.stream())?;
        let mut all = gpu.zeros(n)?;
        time(|| bump_each(&Vec::from_iter(&streams), &mut all).and(all.to_vec()))
    }),
    ("the same, after a panic poisoned it", |gpu, n| {
        let mut all = gpu.zeros(n)?;
        bump(true, &mut all).blocks(1).launch(gpu)?;
        time(|| bump_each(&[gpu], &mut all).and(expect_panic(gpu)))
    }),
    ("a read of a buffer that was written view by view", |gpu, n| {
        let mut all = gpu.zeros(n)?;
        bump_each(&[gpu], &mut all)?;
        time(|| (0..n).try_for_each(|_| look_at(&all).blocks(1).launch(gpu)).and(gpu.synchronize()))
    }),
    ("a launch on each buffer", |gpu, n| {
        let mut all = many(n, || gpu.zeros(1))?;
        time(|| all.iter_mut().try_for_each(|one| bump(false, one).launch(gpu)).and(gpu.synchronize()))
    }),
    ("a launch that panics, and its event", |gpu, n| {
        let mut all = many(n, || gpu.zeros(1))?;
        let fail = |one| bump(true, one).launch(gpu).and(gpu.event());
        time(|| all.iter_mut().map(fail).collect::<Result<Vec<_>>>().map(drop).and(expect_panic(gpu)))
    }),
    ("a buffer from the cache", |gpu, n| {
        many(n, || gpu.zeros::<u32>(1))?;
        time(|| many(n, || gpu.zeros::<u32>(1)))
    }),
    ("the same, dropped by another stream", |gpu, n| {
        let other = gpu.stream()?;
        many(n, || other.zeros::<u32>(1))?;
        time(|| many(n, || gpu.zeros::<u32>(1)))
    }),
    ("pinned memory from the cache", |gpu, n| {
        many(n, || gpu.pinned_zeros::<u32>(1))?;
        time(|| many(n, || gpu.pinned_zeros::<u32>(1)))
    }),
    ("trimming a block", |gpu, n| {
        many(n, || gpu.zeros::<u32>(1))?;
        time(|| {
            gpu.trim();
            Ok(())
        })
    }),
    ("making an event, and waiting for it", |gpu, n| {
        time(|| many(n, || gpu.event())?.iter().try_for_each(Event::synchronize))
    }),
    ("recording a launch on each view", |gpu, n| {
        let mut all = gpu.zeros(n)?;
        time(|| gpu.record(|stream| bump_each(&[stream], &mut all)))
    }),
    ("replaying a launch on each buffer", |gpu, n| {
        let mut all = many(n, || gpu.zeros(1))?;
        let mut graph = gpu.record(|stream| all.iter_mut().try_for_each(|one| bump(false, one).launch(stream)))?;
        time(|| graph.replay(gpu, Vec::from_iter(&mut all)))
    }),
];

fn many<T>(n: usize, make: impl Fn() -> Result<T>) -> Result<Vec<T>> {
    (0..n).map(|_| make()).collect()
}

/// Queues one launch for each element of `all`, taking the streams in turn.
fn bump_each(streams: &[&Stream], all: &mut Buffer<u32>) -> Result<()> {
    (0..all.len()).try_for_each(|i| bump(false, all.slice_mut(i..=i)?).launch(streams[i % streams.len()]))
}

fn expect_panic(stream: &Stream) -> Result<()> {
    let result = stream.synchronize();
    assert!(matches!(result, Err(Error::KernelPanic { .. })), "{result:?}");
    Ok(())
}

/// Returns the processor time taken to run `work` and to drop its result.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    unsafe extern "C" {
        /// Returns the process's processor time, which POSIX defines to be in microseconds.
        safe fn clock() -> c_long;
    }
    let start = clock();
    work().map(drop).map(|()| Duration::from_micros(clock().abs_diff(start)))
}

fn main() -> Result<()> {
    println!("| Microseconds for each | Of 1,000 | Of 10,000 | Of 100,000 |\n|---|--:|--:|--:|");
    for (name, case) in CASES {
        print!("| {name} |");
        for n in SIZES {
            // Each run opens a new device, so that it starts with an empty allocator cache.
            let least = many(RUNS, || case(&Device::cpu()?, n))?.into_iter().min().expect("there are runs");
            print!(" {:.2} |", least.as_secs_f64() * 1e6 / n as f64);
        }
        println!();
    }
    Ok(())
}
