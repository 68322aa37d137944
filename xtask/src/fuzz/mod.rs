//! Builds random kernels in batches, and compares each kernel's results on a device with the host's.

mod builder;
mod bundle;
mod device;
mod findings;
mod plan;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use builder::Builder;
use device::Device;
use hipr_fuzz::{Outcome, Program};
use hipr_target::{Target, Vendor};
use plan::Plan;

use crate::shell::join;

/// Returns the devices to test if no `--device` is given: a simulated GPU for each default AMD target.
fn default_devices() -> Vec<String> {
    let targets =
        Target::ALL.iter().filter(|target| target.is_default && !target.is_generic && target.vendor() == Vendor::Amd);
    targets.map(|target| format!("sim:{}", target.name)).collect()
}

#[derive(clap::Args)]
pub struct Options {
    /// The seeds of the kernels, such as `1000..2000`. With `--time` the end may be left out.
    /// [default: `0..600`, or `0..` with `--time`]
    #[arg(long, value_name = "A..B", value_parser = plan::parse_seeds)]
    seeds: Option<Range<u64>>,
    /// Stops starting new batches after this many seconds.
    #[arg(long, value_name = "SECONDS")]
    time: Option<u32>,
    /// A device to test, in the syntax of `HIPR_DEVICE`. If it is repeated, the seeds are divided among the devices.
    /// [default: the six simulated AMD targets]
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// The target to build for `cuda` or `hip`. [default: `sm_70`, or the AMD GPU's own]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// The number of batches to work on at once. [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The time to spend on reducing each failing kernel. 0 skips reduction.
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    reduce: u32,
    /// Instead of running the kernels, writes them with a script that runs them on the one `--device`, for a machine
    /// that has no Rust.
    #[arg(long, value_name = "DIR", requires = "devices", conflicts_with = "reduce")]
    bundle: Option<PathBuf>,
    /// Instead of running kernels, reads the report of a bundle's run and writes a program for each finding in it.
    #[arg(long, value_name = "FILE", exclusive = true)]
    report: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(report) = &options.report {
        return findings::write_reported(report);
    }
    let seeds = options.seeds.clone().unwrap_or(0..if options.time.is_some() { u64::MAX } else { 600 });
    ensure!(seeds.end < u64::MAX || options.time.is_some(), "a range of seeds with no end needs `--time`");
    let names = if options.devices.is_empty() { default_devices() } else { options.devices.clone() };
    ensure!(options.bundle.is_none() || names.len() == 1, "a bundle is for one `--device`");
    let devices = names.into_iter().map(|name| Device::new(name, options.target.as_deref()));
    let mut devices = devices.collect::<Result<Vec<_>>>()?;
    ensure!(
        options.target.is_none() || devices.iter().any(Device::is_real_gpu),
        "`--target` is for `--device cuda` or `hip`: name a simulated GPU as in `--device sim:gfx942`"
    );
    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?.get();

    let builder = Builder::new(devices.iter().any(Device::is_simulated))?;
    for device in &mut devices {
        device.prepare(&builder, options.bundle.is_none() || !device.is_real_gpu())?;
    }
    let start = Instant::now();
    let deadline = options.time.map(|seconds| start + Duration::from_secs(seconds.into()));
    let plan = Plan::new(seeds, devices.len(), deadline);
    if let Some(folder) = &options.bundle {
        return bundle::write(folder, &builder, &devices[0], plan, jobs);
    }

    let batches = in_parallel(jobs, plan, |batch| {
        let device = &devices[batch.device];
        let programs: Vec<_> = batch.seeds.clone().map(Program::generate).collect();
        let outcomes = builder.test(&programs, device, None)?;
        eprintln!("seeds {:?} on {}, after {:.0?}", batch.seeds, device.name, start.elapsed());
        for Outcome { seed, finding } in &outcomes {
            finding.iter().for_each(|finding| eprintln!("  seed {seed}: {finding}"));
        }
        Ok((device, outcomes))
    })?;

    let mut tallies: BTreeMap<&str, (usize, Vec<u64>)> = BTreeMap::new();
    let mut failures = Vec::new();
    for (device, outcomes) in batches {
        let (count, failing) = tallies.entry(&device.name).or_default();
        *count += outcomes.len();
        for (seed, finding) in outcomes.into_iter().filter_map(|outcome| Some((outcome.seed, outcome.finding?))) {
            failing.push(seed);
            failures.push((device, seed, finding));
        }
    }
    let count = failures.len();
    let time = Duration::from_secs(options.reduce.into());
    in_parallel(jobs, failures.into_iter(), |(device, seed, finding)| {
        findings::reduce_and_write(&builder, device, seed, finding, time)
    })?;

    println!("{:<14}{:>8}{:>8}  Failing seeds", "Device", "Kernels", "Failed");
    for (device, (count, failing)) in &mut tallies {
        failing.sort();
        let seeds: Vec<_> = failing.iter().map(u64::to_string).collect();
        println!("{device:<14}{count:>8}{:>8}  {}", failing.len(), seeds.join(" "));
    }
    let total: usize = tallies.values().map(|(count, _)| count).sum();
    ensure!(total > 0, "the time ran out before any kernel was tested");
    ensure!(count == 0, "{count} of {total} kernels failed");
    println!("all {total} kernels agree with the host");
    Ok(())
}

/// Calls `work` on each item, using `jobs` threads, and returns the results in no particular order. After an error, no
/// more items are started.
fn in_parallel<T, U: Send>(
    jobs: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let items = Mutex::new(Some(items));
    let queue = || items.lock().expect("no worker panics with the lock");
    let worker = || -> Result<Vec<U>> {
        let results = std::iter::from_fn(|| queue().as_mut()?.next()).map(&work);
        results.collect::<Result<_>>().inspect_err(|_| *queue() = None)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(worker)).collect();
        Ok(workers.into_iter().map(join).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
