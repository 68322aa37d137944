//! Chooses the cases, times them and writes the results.

use std::error::Error;
use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hipr::Device;
use serde_json::json;

use crate::peer::{Peer, Peers};

/// What a case returns.
pub type Result<T = Timing> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const WARM_UP: usize = 3;
const RUNS: usize = 21;

/// One comparison.
pub struct Case {
    /// `topic/name`.
    pub name: &'static str,
    /// What hipr is compared with. "C++" stands for CUDA C++ or HIP C++, whichever the GPU takes.
    pub peer: &'static str,
    /// The stem of the file in `benches/peers` that the case calls, if it calls one.
    pub source: Option<&'static str>,
    pub run: fn(&Bench<'_>) -> Result,
}

/// Medians, in milliseconds.
pub struct Timing {
    pub hipr_ms: f64,
    pub peer_ms: f64,
}

/// What a case works with.
pub struct Bench<'a> {
    pub gpu: &'a Device,
    peers: &'a Peers,
    source: Option<&'static str>,
}

impl Bench<'_> {
    /// The function `PEER(name)` of the case's source.
    pub fn peer(&self, name: &str) -> Result<Peer<'_>> {
        self.peers.function(self.source.ok_or("the case names no source")?, name, self.gpu)
    }

    /// Times the work that each closure queues on the device's default stream.
    ///
    /// They take turns, so that both meet the same clocks and temperature. Nothing waits until the end, so
    /// the host runs ahead and its own time stays out of the figures.
    pub fn time(&self, mut hipr: impl FnMut() -> Result<()>, mut peer: impl FnMut() -> Result<()>) -> Result {
        let mut marks = vec![self.gpu.event()?];
        for _ in 0..WARM_UP + RUNS {
            hipr()?;
            marks.push(self.gpu.event()?);
            peer()?;
            marks.push(self.gpu.event()?);
        }
        let median = |side: usize| -> Result<f64> {
            let pairs = marks.windows(2).skip(2 * WARM_UP + side).step_by(2);
            let mut times = pairs.map(|pair| pair[1].since(&pair[0])).collect::<hipr::Result<Vec<_>>>()?;
            times.sort_unstable();
            Ok(times[RUNS / 2].as_secs_f64() * 1e3)
        };
        Ok(Timing { hipr_ms: median(0)?, peer_ms: median(1)? })
    }
}

/// Fails at the first place where `same` does not hold of the two results.
pub fn agree<T: Debug>(hipr: &[T], peer: &[T], same: impl Fn(&T, &T) -> bool) -> Result<()> {
    if hipr.len() != peer.len() {
        return Err(format!("hipr gave {} results and the peer {}", hipr.len(), peer.len()).into());
    }
    match hipr.iter().zip(peer).position(|(ours, theirs)| !same(ours, theirs)) {
        Some(i) => Err(format!("result {i} is {:?} from hipr and {:?} from the peer", hipr[i], peer[i]).into()),
        None => Ok(()),
    }
}

#[derive(Parser)]
struct Options {
    /// Runs only the cases whose names hold one of these. A trailing `*` is allowed.
    filters: Vec<String>,
    /// Writes one line of JSON for each case to this file.
    #[arg(long)]
    out: Option<PathBuf>,
    /// The folder of the peers' sources.
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/peers"))]
    peers: PathBuf,
    /// `cargo bench` passes this. With it, having no GPU is no error.
    #[arg(long, hide = true)]
    bench: bool,
}

pub fn run(topics: &[&[Case]]) -> ExitCode {
    run_all(&Options::parse(), topics).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run_all(options: &Options, topics: &[&[Case]]) -> Result<()> {
    let gpu = Device::best()?;
    if !hipr_suite::is_hardware(&gpu) {
        let reason = format!("these benchmarks need a real GPU, and the device is {gpu}");
        if !options.bench {
            return Err(reason.into());
        }
        hipr_suite::skip(reason);
        return Ok(());
    }
    let wanted = |case: &&Case| {
        options.filters.is_empty() || options.filters.iter().any(|text| case.name.contains(text.trim_end_matches('*')))
    };
    let cases: Vec<&Case> = topics.iter().copied().flatten().filter(wanted).collect();
    if cases.is_empty() {
        return Err(format!("no case matches {:?}", options.filters).into());
    }
    let create =
        |path: &PathBuf| File::create(path).map_err(|error| format!("cannot write {}: {error}", path.display()));
    let mut out = options.out.as_ref().map(create).transpose()?;
    let peers = Peers::build(&options.peers, cases.iter().filter_map(|case| case.source), &gpu)?;

    println!("{gpu}\n{:<28}{:>12}{:>12}{:>8}  peer", "case", "hipr ms", "peer ms", "speed");
    let mut failures = 0;
    for case in cases {
        if let Some(reason) = case.source.and_then(|source| peers.why_not(source)) {
            println!("{:<28}skipped: {reason}", case.name);
            continue;
        }
        let peer = case.peer.replace("C++", peers.language());
        match (case.run)(&Bench { gpu: &gpu, peers: &peers, source: case.source }) {
            Ok(Timing { hipr_ms, peer_ms }) => {
                println!("{:<28}{hipr_ms:>12.4}{peer_ms:>12.4}{:>8.3}  {peer}", case.name, peer_ms / hipr_ms);
                let device = &gpu.properties().name;
                let line =
                    json!({"name": case.name, "device": device, "hipr_ms": hipr_ms, "peer": peer, "peer_ms": peer_ms});
                out.as_mut().map(|out| writeln!(out, "{line}")).transpose()?;
            }
            Err(error) => {
                println!("{:<28}FAILED: {error}", case.name);
                failures += 1;
            }
        }
        gpu.trim();
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} cases failed").into()) }
}
