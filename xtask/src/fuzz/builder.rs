//! Builds and runs batches of kernels.
//!
//! Cargo builds hipr and the runner once. Each batch is then one call of rustc, so that many can be built at once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use hipr_compiler::Toolchain;
use hipr_fuzz::{Failure, Finding, Outcome, Program};
use tempfile::TempDir;

use super::device::Device;
use super::plan::has_checks;
use crate::shell::{Run, cargo, metadata, root};

const MAIN: &str = "fn main() -> std::process::ExitCode { hipr_fuzz_runner::main(CASES) }\n";

/// The exit status of `timeout` when the time has run out.
const TIMED_OUT: i32 = 124;

/// The folder for findings and for work in progress.
pub fn folder() -> Result<PathBuf> {
    let folder = metadata()?.target_directory.join("fuzz").into_std_path_buf();
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

pub struct Builder {
    rustc: PathBuf,
    /// The flags that lead rustc to hipr and the runner.
    libraries: Vec<String>,
    /// The value of `HIPR_CACHE`.
    cache: PathBuf,
    scratch: TempDir,
    /// Each target and setting of the checks for which an empty kernel has been built.
    ready: Mutex<HashSet<(String, bool)>>,
}

/// A batch's program, which is deleted with this.
pub struct Built {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Builder {
    pub fn new(needs_simulator: bool) -> Result<Self> {
        let mut build = cargo(["build", "--package=hipr-fuzz-runner"]);
        let artifacts = build.args(needs_simulator.then_some("--features=sim")).artifacts()?;
        let mut libraries = Vec::new();
        for name in ["hipr", "hipr_fuzz_runner"] {
            let files = artifacts.iter().filter(|built| built.target.name == name).flat_map(|built| &built.filenames);
            // The metadata lies among the dependencies, beside a library with the hash in its name that hipr looks for.
            let metadata = files.into_iter().find(|file| file.extension() == Some("rmeta"));
            let metadata = metadata.with_context(|| format!("cargo did not build {name}"))?;
            libraries.push(format!("--extern={name}={}", metadata.with_extension("rlib")));
            libraries.push(format!("-Ldependency={}", metadata.parent().context("a library is in a folder")?));
        }
        let folder = folder()?;
        Ok(Self {
            rustc: Toolchain::find()?.sysroot().join("bin/rustc"),
            libraries,
            // Images that are never needed again would push useful ones out of the user's own cache.
            cache: env::var_os("HIPR_CACHE")
                .filter(|path| !path.is_empty())
                .map_or(folder.join("cache"), PathBuf::from),
            scratch: tempfile::tempdir_in(folder)?,
            ready: Mutex::default(),
        })
    }

    /// A program with no kernels, which can say whether a device opens.
    pub fn probe(&self) -> Result<PathBuf> {
        let path = self.scratch.path().join("probe");
        if !path.exists() {
            let built = self.compile(&hipr_fuzz::batch(&[]), "", false, None)?.map_err(|log| anyhow!(log))?;
            fs::rename(&built.path, &path)?;
        }
        Ok(path)
    }

    /// Builds and runs kernels, and gives an outcome for each, in order. Those not reached by `deadline` have no finding.
    ///
    /// If the batch does not build or load as a whole, its halves are tried, down to the kernels at fault.
    pub fn test(&self, programs: &[Program], device: &Device, deadline: Option<Instant>) -> Result<Vec<Outcome>> {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(programs.iter().map(|program| Outcome { seed: program.seed(), finding: None }).collect());
        }
        let finding = match self.build(programs, device)? {
            Ok(built) => {
                let outcomes = run(&built.path, device, programs.len())?;
                let mut findings = outcomes.iter().filter_map(|outcome| outcome.finding.as_ref());
                match findings.find(|finding| finding.failure == Failure::Build) {
                    Some(refusal) => refusal.clone(),
                    None => return Ok(outcomes),
                }
            }
            Err(finding) => finding,
        };
        if let [program] = programs {
            return Ok(vec![Outcome { seed: program.seed(), finding: Some(finding) }]);
        }
        let (first, second) = programs.split_at(programs.len() / 2);
        Ok([self.test(first, device, deadline)?, self.test(second, device, deadline)?].concat())
    }

    /// Builds kernels whose seeds agree on the checks. The inner error is the kernels' own, and the outer one is not.
    pub fn build(&self, programs: &[Program], device: &Device) -> Result<Result<Built, Finding>> {
        let checks = has_checks(programs[0].seed());
        self.warm_up(&device.target, checks)?;
        let seconds = 120 + 3 * programs.len();
        let built = self.compile(&hipr_fuzz::batch(programs), &device.target, checks, Some(seconds))?;
        Ok(built.map_err(|detail| Finding { failure: Failure::Build, detail, inputs: None }))
    }

    /// Builds an empty kernel, and with it `core` and hipr for the GPU. Neither their time nor their failure is then
    /// blamed on a random kernel.
    fn warm_up(&self, target: &str, checks: bool) -> Result<()> {
        let mut ready = self.ready.lock().expect("no worker panics with the lock");
        if ready.insert((target.to_owned(), checks)) {
            let source = "#[hipr::kernel] fn empty() {}";
            let (mut rustc, _folder) = self.rustc(source, target, checks, None)?;
            let output = rustc.args(["--crate-type=lib", "--emit=dep-info"]).output()?;
            ensure!(
                output.status.success(),
                "no kernel builds for {target}:\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        Ok(())
    }

    /// The inner error is what rustc said.
    fn compile(
        &self,
        batch: &str,
        target: &str,
        checks: bool,
        seconds: Option<usize>,
    ) -> Result<Result<Built, String>> {
        let (mut rustc, folder) = self.rustc(&format!("{batch}{MAIN}"), target, checks, seconds)?;
        let output = rustc.output().context("cannot run rustc under `timeout`")?;
        Ok(match output.status.code() {
            Some(0) => Ok(Built { path: folder.path().join("batch"), _folder: folder }),
            Some(TIMED_OUT) => Err("the compiler hung".to_owned()),
            _ => {
                let log = String::from_utf8_lossy(&output.stderr);
                Err(format!("{}\n({})", log.trim().chars().take(1500).collect::<String>(), output.status))
            }
        })
    }

    /// A command that builds `source` in a new folder, as Cargo would build a part of the runner's package.
    fn rustc(&self, source: &str, target: &str, checks: bool, seconds: Option<usize>) -> Result<(Command, TempDir)> {
        let folder = tempfile::tempdir_in(self.scratch.path())?;
        let file = folder.path().join("batch.rs");
        fs::write(&file, source)?;
        // Unlike a kill of rustc alone, `timeout` also ends the helper in which LLVM hangs. 0 is no limit.
        let mut rustc = Command::new("timeout");
        rustc.arg(seconds.unwrap_or(0).to_string()).arg(&self.rustc).arg(file).arg("--out-dir").arg(folder.path());
        rustc.args([
            "--edition=2024",
            "--cap-lints=allow",
            "--error-format=short",
            "-Cstrip=symbols",
            "-Ccodegen-units=1",
        ]);
        rustc.arg(format!("-Cdebug-assertions={checks}")).args(&self.libraries).current_dir(root());
        rustc.env("CARGO_MANIFEST_DIR", root().join("tests/fuzz/runner"));
        rustc.env("HIPR_TARGETS", target).env("HIPR_CACHE", &self.cache);
        Ok((rustc, folder))
    }
}

fn run(program: &Path, device: &Device, kernels: usize) -> Result<Vec<Outcome>> {
    let output = Command::new(program).arg(&device.name).output()?;
    ensure!(output.status.success(), "a batch failed on {}:\n{}", device.name, String::from_utf8_lossy(&output.stderr));
    let outcomes = serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<Vec<_>, _>>()?;
    ensure!(outcomes.len() == kernels, "a batch of {kernels} kernels reported on {}", outcomes.len());
    Ok(outcomes)
}
