//! Builds and runs batches of kernels.
//!
//! Cargo builds hipr and the runner once. Each batch then takes one call of rustc, so many batches can be built in
//! parallel.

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

/// Creates and returns `target/fuzz`, the folder for findings and for work in progress.
pub fn folder() -> Result<PathBuf> {
    let folder = metadata()?.target_directory.join("fuzz").into_std_path_buf();
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// Compiles batches of random kernels against one build of hipr and the runner, and runs them.
pub struct Builder {
    rustc: PathBuf,
    /// The flags that tell rustc where hipr and the runner are.
    libraries: Vec<String>,
    /// The value of `HIPR_CACHE`.
    cache: PathBuf,
    /// The temporary folder in which batches are built.
    temporary: TempDir,
    /// The pairs of a target and a setting of [`has_checks`] for which [`warm_up`](Self::warm_up) has run.
    ready: Mutex<HashSet<(String, bool)>>,
}

/// The executable of a batch. The file is deleted when this is dropped.
pub struct Built {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Builder {
    /// Builds hipr and the runner with Cargo.
    pub fn new(needs_simulator: bool) -> Result<Self> {
        let mut build = cargo(["build", "--package=hipr-fuzz-runner"]);
        let artifacts = build.args(needs_simulator.then_some("--features=sim")).artifacts()?;
        let mut libraries = Vec::new();
        for name in ["hipr", "hipr_fuzz_runner"] {
            let files = artifacts.iter().filter(|built| built.target.name == name).flat_map(|built| &built.filenames);
            // The `.rmeta` file is in Cargo's `deps` folder. The `.rlib` beside it has the hash in its name that hipr
            // looks for.
            let metadata = files.into_iter().find(|file| file.extension() == Some("rmeta"));
            let metadata = metadata.with_context(|| format!("cargo did not build {name}"))?;
            libraries.push(format!("--extern={name}={}", metadata.with_extension("rlib")));
            libraries.push(format!("-Ldependency={}", metadata.parent().context("a library is in a folder")?));
        }
        let folder = folder()?;
        Ok(Self {
            rustc: Toolchain::find()?.sysroot().join("bin/rustc"),
            libraries,
            // The fuzzer has its own cache by default, since its images are never needed again and would evict useful
            // ones from the user's cache.
            cache: env::var_os("HIPR_CACHE")
                .filter(|path| !path.is_empty())
                .map_or(folder.join("cache"), PathBuf::from),
            temporary: tempfile::tempdir_in(folder)?,
            ready: Mutex::default(),
        })
    }

    /// Returns the path of a batch with no kernels, which is run to find out whether a device opens.
    pub fn probe(&self) -> Result<PathBuf> {
        let path = self.temporary.path().join("probe");
        if !path.exists() {
            let built = self.compile(&hipr_fuzz::batch(&[]), "", false, None)?.map_err(|log| anyhow!(log))?;
            fs::rename(&built.path, &path)?;
        }
        Ok(path)
    }

    /// Builds and runs kernels, and returns an outcome for each, in order. A kernel that is not reached by `deadline`
    /// gets an outcome with no finding.
    ///
    /// If the batch fails to build or load, it is bisected until the kernels at fault are found.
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

    /// Builds kernels as one batch. [`has_checks`] must be the same for all their seeds.
    ///
    /// The inner error means that the kernels failed to build. The outer error is a failure that is not their fault.
    pub fn build(&self, programs: &[Program], device: &Device) -> Result<Result<Built, Finding>> {
        let checks = has_checks(programs[0].seed());
        self.warm_up(&device.target, checks)?;
        let seconds = 120 + 3 * programs.len();
        let built = self.compile(&hipr_fuzz::batch(programs), &device.target, checks, Some(seconds))?;
        Ok(built.map_err(|detail| Finding { failure: Failure::Build, detail, inputs: None }))
    }

    /// Builds an empty kernel, once for each target and setting of `checks`, which also builds `core` and hipr for the
    /// GPU. The time that those take, or their failure, is then not blamed on a random kernel.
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

    /// Compiles the source of a batch into an executable, within `seconds` if that is given. The inner error is rustc's
    /// output, or says that rustc hung.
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

    /// Writes `source` to a new folder. Returns that folder, and a command that builds the source as if Cargo were
    /// building a part of the runner's package.
    fn rustc(&self, source: &str, target: &str, checks: bool, seconds: Option<usize>) -> Result<(Command, TempDir)> {
        let folder = tempfile::tempdir_in(self.temporary.path())?;
        let file = folder.path().join("batch.rs");
        fs::write(&file, source)?;
        // Killing rustc alone would leave the helper process running if LLVM hangs in it. `timeout` ends both, and
        // treats 0 as no limit.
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

/// Runs the executable of a batch on `device`, and returns the outcomes of its `kernels` kernels.
fn run(program: &Path, device: &Device, kernels: usize) -> Result<Vec<Outcome>> {
    let output = Command::new(program).arg(&device.name).output()?;
    ensure!(output.status.success(), "a batch failed on {}:\n{}", device.name, String::from_utf8_lossy(&output.stderr));
    let outcomes = serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<Vec<_>, _>>()?;
    ensure!(outcomes.len() == kernels, "a batch of {kernels} kernels reported on {}", outcomes.len());
    Ok(outcomes)
}
