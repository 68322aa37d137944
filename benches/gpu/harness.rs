//! Chooses the cases, times them and writes the results.

use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hipr::{Device, Event};
use serde_json::{Value, json};

use crate::baseline::{Baseline, Baselines};

/// The result of a case, or of one of its steps.
pub type Result<T = Timing> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The error of a case whose baseline the machine lacks, with the reason. It is shown, and is no failure.
#[derive(Debug)]
pub struct Skipped(pub String);

impl Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "skipped: {}", self.0)
    }
}

impl Error for Skipped {}

/// The runs of each side that come first and are not counted.
const WARM_UP: usize = 3;
/// The timed runs of each side.
const RUNS: usize = 21;

/// The cycles for which the GPU is held back: about 20 ms, or longer where its clock counts something slower.
const HOLD_BACK: u64 = 40_000_000;

#[hipr::kernel(block = 1)]
fn hold_back(cycles: u64) {
    let start = hipr::clock();
    while hipr::clock().wrapping_sub(start) < cycles {}
}

/// One comparison of hipr with a baseline.
pub struct Case {
    /// The case's name, in the form `topic/name`.
    pub name: &'static str,
    /// The name of what hipr is compared with. In the output, "C++" becomes "CUDA C++" or "HIP C++" to match the GPU.
    pub baseline: &'static str,
    /// The file in `benches/baselines` that the case calls, if it calls one: the stem of a `.cu` file, or the name of a script.
    pub source: Option<&'static str>,
    /// Times both sides, and checks that their results agree.
    pub run: fn(&Bench<'_>) -> Result,
}

/// The median time of each side, in milliseconds.
pub struct Timing {
    pub hipr_ms: f64,
    pub baseline_ms: f64,
}

/// The GPU and the baselines that a running case uses.
pub struct Bench<'a> {
    /// The case's name.
    pub name: &'static str,
    pub gpu: &'a Device,
    baselines: &'a Baselines,
    source: Option<&'static str>,
}

impl Bench<'_> {
    /// Looks up the function that the case's C++ source defines with `BASELINE(name)`.
    pub fn baseline(&self, name: &str) -> Result<Baseline<'_>> {
        self.baselines.function(self.source.ok_or("the case names no source")?, name, self.gpu)
    }

    /// Times the work that each closure queues on the device's default stream.
    ///
    /// The two sides take turns, so that both run at the same clock speed and temperature. The GPU is held back while the host
    /// queues the timed runs. Otherwise a short run would wait for the host, and the figure would be the host's time.
    pub fn time(&self, mut hipr: impl FnMut() -> Result<()>, mut baseline: impl FnMut() -> Result<()>) -> Result {
        // The first calls load code and allocate, which may wait for the GPU.
        hipr().and_then(|()| baseline())?;
        hold_back(HOLD_BACK).blocks(1).launch(self.gpu)?;
        let mut marks = vec![self.gpu.event()?];
        for _ in 0..WARM_UP + RUNS {
            hipr()?;
            marks.push(self.gpu.event()?);
            baseline()?;
            marks.push(self.gpu.event()?);
        }
        let of_side = |side: usize| median(marks.windows(2).skip(side).step_by(2));
        Ok(Timing { hipr_ms: of_side(0)?, baseline_ms: of_side(1)? })
    }

    /// Has the case's script time `request`, and then times the work that `hipr` queues in the same way.
    ///
    /// Two processes cannot share a stream, so here the sides do not take turns. Each starts on a GPU that has been held back.
    #[cfg_attr(not(feature = "matrix"), allow(dead_code, reason = "only attention has such a baseline"))]
    pub fn time_against_script(&self, mut hipr: impl FnMut() -> Result<()>, mut request: Value) -> Result {
        let index = self.gpu.properties().id.rsplit(':').next().and_then(|index| index.parse::<u32>().ok());
        request["method"] = json!({ "device": index, "hold_back": HOLD_BACK, "warm_up": WARM_UP, "runs": RUNS });
        self.gpu.synchronize()?;
        let baseline_ms = self.baselines.script(self.source.ok_or("the case names no source")?)?.time(&request)?;

        hipr()?;
        hold_back(HOLD_BACK).blocks(1).launch(self.gpu)?;
        let mut marks = vec![self.gpu.event()?];
        for _ in 0..WARM_UP + RUNS {
            hipr()?;
            marks.push(self.gpu.event()?);
        }
        Ok(Timing { hipr_ms: median(marks.windows(2))?, baseline_ms })
    }
}

/// Returns the median time in milliseconds of the runs after the warm-up, given the events before and after each run.
fn median<'a>(runs: impl Iterator<Item = &'a [Event]>) -> Result<f64> {
    let mut times = runs.skip(WARM_UP).map(|pair| pair[1].since(&pair[0])).collect::<hipr::Result<Vec<_>>>()?;
    times.sort_unstable();
    Ok(times[RUNS / 2].as_secs_f64() * 1e3)
}

/// Compares hipr's results with the baseline's, and fails at the first pair for which `same` returns false.
pub fn agree<T: Debug>(hipr: &[T], baseline: &[T], same: impl Fn(&T, &T) -> bool) -> Result<()> {
    if hipr.len() != baseline.len() {
        return Err(format!("hipr gave {} results and the baseline {}", hipr.len(), baseline.len()).into());
    }
    match hipr.iter().zip(baseline).position(|(ours, theirs)| !same(ours, theirs)) {
        Some(i) => Err(format!("result {i} is {:?} from hipr and {:?} from the baseline", hipr[i], baseline[i]).into()),
        None => Ok(()),
    }
}

#[derive(Parser)]
struct Options {
    /// Runs only the cases whose names contain one of these. A trailing `*` is allowed.
    filters: Vec<String>,
    /// Writes one line of JSON for each case to this file.
    #[arg(long)]
    out: Option<PathBuf>,
    /// The folder of the baselines' sources.
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/baselines"))]
    baselines: PathBuf,
    /// `cargo bench` passes this flag. With it, a machine with no GPU skips the benchmarks instead of failing.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Runs the cases that the command line selects from `topics`, and prints a table of their times.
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
    let baselines = Baselines::build(&options.baselines, cases.iter().filter_map(|case| case.source), &gpu)?;

    println!("{gpu}\n{:<28}{:>12}{:>13}{:>8}  baseline", "case", "hipr ms", "baseline ms", "speed");
    let mut failures = 0;
    for case in cases {
        if let Some(reason) = case.source.and_then(|source| baselines.why_not(source)) {
            println!("{:<28}skipped: {reason}", case.name);
            continue;
        }
        let baseline = case.baseline.replace("C++", baselines.language());
        match (case.run)(&Bench { name: case.name, gpu: &gpu, baselines: &baselines, source: case.source }) {
            Ok(Timing { hipr_ms, baseline_ms }) => {
                println!(
                    "{:<28}{hipr_ms:>12.4}{baseline_ms:>13.4}{:>8.3}  {baseline}",
                    case.name,
                    baseline_ms / hipr_ms
                );
                let device = &gpu.properties().name;
                let line = json!({
                    "name": case.name, "device": device, "hipr_ms": hipr_ms, "baseline": baseline, "baseline_ms": baseline_ms
                });
                out.as_mut().map(|out| writeln!(out, "{line}")).transpose()?;
            }
            Err(error) if error.is::<Skipped>() => println!("{:<28}{error}", case.name),
            Err(error) => {
                println!("{:<28}FAILED: {error}", case.name);
                failures += 1;
            }
        }
        gpu.trim();
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} cases failed").into()) }
}
