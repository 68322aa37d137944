//! `launch/*`, `graph/*` and `copy/*`: the checked and tracked runtime, against the driver's own calls.

use std::time::Instant;

use hipr::prelude::*;
use hipr_suite::Random;

use crate::harness::{Bench, Case, Result, Timing, agree};

const fn case(name: &'static str, run: fn(&Bench<'_>) -> Result) -> Case {
    Case { name, baseline: "raw driver", source: Some("runtime"), run }
}

pub const CASES: &[Case] = &[
    // With only 500 launches the driver's queue never fills, so this case measures the host's time alone.
    case("launch/queue_500", |bench| launches(bench, 500, Wait::Untimed)),
    case("launch/run_10000", |bench| launches(bench, 10_000, Wait::AtTheEnd)),
    case("launch/round_trip_200", |bench| launches(bench, 200, Wait::AfterEach)),
    case("graph/replay_100", graph),
    case("copy/upload_256_mib", |bench| copy(bench, 256 << 20, true)),
    case("copy/download_256_mib", |bench| copy(bench, 256 << 20, false)),
    case("copy/upload_1_mib", |bench| copy(bench, 1 << 20, true)),
    case("copy/download_1_mib", |bench| copy(bench, 1 << 20, false)),
];

/// The elements in a launch. They fill one block, so that the launch's time is all overhead.
const LEN: usize = 256;

#[kernel]
fn axpy(a: u32, x: &[u32], y: Disjoint<u32>) {
    for (i, y) in y {
        *y = y.wrapping_add(a.wrapping_mul(x[i]));
    }
}

/// When a launch benchmark waits for the GPU.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// After the clock has stopped, so that only queuing is timed.
    Untimed,
    /// Once, after the last launch.
    AtTheEnd,
    /// After every launch.
    AfterEach,
}

/// Returns the input buffer, an output for hipr and an output for the baseline.
fn buffers(gpu: &Device) -> Result<[Buffer<u32>; 3]> {
    Ok([gpu.upload(&Random::new(1).values(LEN))?, gpu.zeros(LEN)?, gpu.zeros(LEN)?])
}

/// Times `count` launches on each side by the host's clock. The two sides take turns.
fn launches(bench: &Bench<'_>, count: u64, wait: Wait) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline(if wait == Wait::AfterEach { "round_trips" } else { "launches" })?;
    let [x, mut ours, mut theirs] = buffers(gpu)?;
    let time = |work: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let start = Instant::now();
        work()?;
        let queued = start.elapsed();
        gpu.synchronize()?;
        Ok(if wait == Wait::Untimed { queued } else { start.elapsed() }.as_secs_f64() * 1e3)
    };
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..(400_000 / count).min(201) {
        times[0].push(time(&mut || {
            Ok((0..count).try_for_each(|_| {
                axpy(3, &x, &mut ours).launch(gpu)?;
                if wait == Wait::AfterEach { gpu.synchronize() } else { Ok(()) }
            })?)
        })?);
        times[1]
            .push(time(&mut || baseline.call((&x, &mut theirs), |(x, y)| [x as u64, y as u64, LEN as u64, count]))?);
    }
    let [hipr_ms, baseline_ms] = times.map(|mut times| {
        times.sort_unstable_by(f64::total_cmp);
        times[times.len() / 2]
    });
    agree(&ours.to_vec()?, &theirs.to_vec()?, PartialEq::eq).map(|()| Timing { hipr_ms, baseline_ms })
}

/// Times the replay of a graph of 100 launches.
fn graph(bench: &Bench<'_>) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("replay")?;
    let [x, mut ours, mut theirs] = buffers(gpu)?;
    let mut graph = gpu.record(|stream| (0..100).try_for_each(|_| axpy(3, &x, &mut ours).launch(stream)))?;
    let timing = bench.time(
        || Ok(graph.replay(gpu, (&x, &mut ours))?),
        || baseline.call((&x, &mut theirs), |(x, y)| [x as u64, y as u64, LEN as u64, 100]),
    )?;
    agree(&ours.to_vec()?, &theirs.to_vec()?, PartialEq::eq).map(|()| timing)
}

/// Times a copy from pinned memory to the device if `upload` is set, or else from the device to pinned memory.
fn copy(bench: &Bench<'_>, bytes: usize, upload: bool) -> Result {
    let gpu = bench.gpu;
    let baseline = bench.baseline("copy")?;
    let len = bytes / 8;
    let data: Vec<u64> = Random::new(2).values(len);
    let (mut host, mut device) = (gpu.pinned_zeros::<u64>(2 * len)?, gpu.zeros::<u64>(2 * len)?);
    let (mut from, mut to) =
        if upload { (host.view_mut(), device.view_mut()) } else { (device.view_mut(), host.view_mut()) };
    from.slice_mut(..len)?.copy_from(&data)?;
    let from = from.slice(..len)?;
    let (mut ours, mut theirs) = to.split_at_mut(len)?;
    let timing = bench.time(
        || Ok(gpu.copy(from, &mut ours)?),
        || baseline.call((from, &mut theirs), |(from, to)| [from as u64, to as u64, bytes as u64]),
    )?;
    agree(&ours.to_vec()?, &data, PartialEq::eq)?;
    agree(&theirs.to_vec()?, &data, PartialEq::eq).map(|()| timing)
}
