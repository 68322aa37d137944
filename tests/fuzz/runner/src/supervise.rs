//! The `main` of a batch.
//!
//! A kernel that faults can leave the device unusable or end the process. So the kernels run in a child process, and a
//! new child takes over after each such kernel.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use hipr::Device;
use hipr_fuzz::{Failure, Finding, Outcome};

use crate::case::{Case, Subject};
use crate::compare;

/// How long a child may report nothing before it counts as hung. This allows for a driver that first compiles the whole
/// batch.
const PATIENCE: Duration = Duration::from_secs(180);

/// The exit status that means that the program itself failed, as opposed to finding a faulty kernel.
const BROKEN: u8 = 2;

/// The `main` function of a batch. Run as `PROGRAM DEVICE`, it checks every kernel on that device and prints an
/// [`Outcome`] for each as a line of JSON.
///
/// `PROGRAM DEVICE --target` prints the device's processor instead.
pub fn main<R: Pod + Send + Sync>(cases: &[Case<R>]) -> ExitCode {
    run(&cases.iter().map(|case| case as &dyn Subject).collect::<Vec<_>>())
}

fn run(subjects: &[&dyn Subject]) -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let dispatch = || match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [device] => supervise(subjects, device),
        [device, "--from", first] => work(subjects.get(first.parse()?..).context("no such kernel")?, device),
        [device, "--target"] => {
            println!("{}", Device::open(device)?.properties().target);
            Ok(())
        }
        _ => bail!("give the name of a device, such as `cuda` or `sim:gfx942`"),
    };
    dispatch().map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::from(BROKEN)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn report(seed: u64, finding: Option<Finding>) -> Result<()> {
    println!("{}", serde_json::to_string(&Outcome { seed, finding })?);
    Ok(())
}

/// Runs the kernels in child processes, and forwards their reports. If a child crashes or hangs, the kernel that it was
/// running is reported as a fault, and a new child continues from the next kernel.
fn supervise(subjects: &[&dyn Subject], device: &str) -> Result<()> {
    let mut next = 0;
    while next < subjects.len() {
        let mut command = Command::new(env::current_exe()?);
        let mut child = command.args([device, "--from", &next.to_string()]).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("the child has no output")?);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let has_hung = loop {
            match lines.recv_timeout(PATIENCE) {
                Ok(line) => println!("{line}"),
                Err(error) => break error == RecvTimeoutError::Timeout,
            }
            next += 1;
        };
        if has_hung {
            child.kill()?;
        }
        let status = child.wait()?;
        ensure!(status.code() != Some(BROKEN.into()), "stopped after {next} of {} kernels", subjects.len());
        if !status.success() {
            let detail =
                if has_hung { format!("no answer in {PATIENCE:?}") } else { format!("the run ended with {status}") };
            let subject = subjects.get(next).with_context(|| format!("after the last kernel, {detail}"))?;
            report(subject.seed(), Some(Finding { failure: Failure::Fault, detail, inputs: None }))?;
            next += 1;
        }
    }
    Ok(())
}

/// The work of a child process: checks and reports each kernel, and exits after the first one that faults.
fn work(subjects: &[&dyn Subject], device: &str) -> Result<()> {
    let device = Device::open(device)?;
    for subject in subjects {
        let finding = match subject.load(&device) {
            Ok(()) => compare::check(*subject, &device),
            Err(error) => Ok(Some(Finding { failure: Failure::Build, detail: error.to_string(), inputs: None })),
        };
        let finding = finding.with_context(|| format!("the reference for seed {} failed", subject.seed()))?;
        let has_faulted = finding.as_ref().is_some_and(|finding| finding.failure == Failure::Fault);
        report(subject.seed(), finding)?;
        if has_faulted {
            // Exit without closing the device. Closing a faulted device could crash, which would be blamed on the next
            // kernel.
            std::process::exit(0);
        }
    }
    Ok(())
}
