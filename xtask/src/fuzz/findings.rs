//! Turns a failing kernel into a small program of its own.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hipr_fuzz::{Finding, Outcome, Program};

use super::builder::{self, Builder};
use super::device::Device;
use super::plan::has_checks;

/// Reduces the failing kernel of `seed` for up to `time`, and writes the smallest version that fails in the same way.
pub fn reduce_and_write(builder: &Builder, device: &Device, seed: u64, finding: Finding, time: Duration) -> Result<()> {
    let deadline = Instant::now() + time;
    let failure = finding.failure;
    let mut failing = vec![(Program::generate(seed), finding)];
    let small = hipr_fuzz::reduce(Program::generate(seed), deadline, |candidates| -> Result<_> {
        let outcomes = builder.test(candidates, device, Some(deadline))?;
        let judge = |(candidate, outcome): (&Program, Outcome)| {
            let finding = outcome.finding.filter(|finding| finding.failure == failure);
            finding.map(|finding| failing.push((candidate.clone(), finding))).is_some()
        };
        Ok(candidates.iter().zip(outcomes).map(judge).collect())
    })?;
    let (_, finding) =
        failing.iter().find(|(program, _)| *program == small).context("the reduced kernel never failed")?;
    write(&small, finding, &device.name)
}

/// Writes a standalone program for each finding in the report that a bundle's `run.sh` wrote.
pub fn write_reported(report: &Path) -> Result<()> {
    let text = fs::read_to_string(report).with_context(|| format!("cannot read {}", report.display()))?;
    let mut count = 0;
    for outcome in serde_json::Deserializer::from_str(&text).into_iter() {
        let Outcome { seed, finding } = outcome.with_context(|| format!("{} is not a report", report.display()))?;
        if let Some(finding) = finding {
            write(&Program::generate(seed), &finding, "gpu")?;
            count += 1;
        }
    }
    println!("findings in {}: {count}", report.display());
    Ok(())
}

/// Writes a standalone program that reproduces `finding` to `target/fuzz`, and formats it if rustfmt is installed.
pub fn write(program: &Program, finding: &Finding, device: &str) -> Result<()> {
    let seed = program.seed();
    let profile = if has_checks(seed) { "with" } else { "without" };
    let heading = format!("From seed {seed} on {device}, built {profile} overflow checks and debug assertions.");
    let path = builder::folder()?.join(format!("seed_{seed}_{}.rs", device.replace(':', "_")));
    fs::write(&path, hipr_fuzz::standalone(program, finding, &heading))?;
    if !Command::new("rustfmt")
        .args(["--edition=2024", "--config=max_width=120,use_small_heuristics=Max"])
        .arg(&path)
        .output()
        .is_ok_and(|output| output.status.success())
    {
        eprintln!("rustfmt is missing or failed, so the program is not indented");
    }
    eprintln!("wrote {}", path.display());
    Ok(())
}
