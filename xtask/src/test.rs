//! `cargo xtask test`: runs every test once on the CPU device, and the device tests again on each other device.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Artifact;

use crate::shell::{Run, cargo, join, nice_cargo, root};
use crate::{mpi, setups};

/// The devices that the device tests always run on, besides the plain CPU device.
const DEVICES: [&str; 3] = ["cpu:wave64:checked", "sim:gfx942", "sim:gfx1100"];
/// The example that runs on the simulated devices too. No test builds hipr-algorithms for a GPU as it does, with no entry
/// in `device-dependencies`.
const SIMULATED_EXAMPLE: &str = "closures";
/// The targets that [`DEVICES`] need, and NVIDIA's. They build in about half the time of the default ones.
const TARGETS: &str = "gfx942,gfx1100,sm_70";

#[derive(clap::Args)]
pub struct Options {
    /// Also runs the device tests on this device, named as in `HIPR_DEVICE`. It may be repeated.
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// Also runs the tests of the tracker, the allocator and the views under valgrind, which must be installed.
    #[arg(long)]
    valgrind: bool,
    /// Also runs the tests of `cargo xtask setups`, at the same time as the others.
    #[arg(long)]
    setups: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let is_narrow = options.devices.is_empty() && std::env::var_os("HIPR_TARGETS").is_none();
    let targets = is_narrow.then_some(("HIPR_TARGETS", TARGETS));
    let toolchain = options.setups.then(setups::toolchain).transpose()?;
    let skips = tempfile::NamedTempFile::new()?;
    let on_cpu = |command: &mut Command| {
        command.envs(targets).envs(toolchain.clone()).envs(variables("cpu", skips.path())).run_aside()
    };
    let run_tests = |(artifact, tests): &(Artifact, PathBuf)| {
        let package = artifact.manifest_path.parent().context("a manifest has no folder")?;
        on_cpu(Command::new(tests).current_dir(package).env("CARGO_MANIFEST_DIR", package))
    };
    // The tests that build other crates take turns at Cargo's lock, and so keep one core busy for minutes. They start
    // first, and everything else is built with the time that they leave.
    let mut first = cargo(["test", "--workspace", "--no-run", "--test=build"]);
    first.args(options.setups.then_some("--test=setups")).args(mpi::feature()).envs(targets);
    let first = first.executables()?;
    let the_rest = || {
        let built = nice_cargo(["test", "--workspace", "--no-run"]).args(mpi::feature()).envs(targets).executables()?;
        let is_started = |path: &PathBuf| first.iter().any(|(_, started)| started == path);
        let tests = built.iter().filter(|(artifact, path)| artifact.profile.test && !is_started(path));
        thread::scope(|scope| {
            let again = scope.spawn(|| run_again(&built, options, skips.path()));
            let doctests = || on_cpu(cargo(["test", "--workspace", "--doc", "--no-fail-fast"]).args(mpi::feature()));
            all_of([all_of(tests.map(run_tests)), doctests(), join(again)])
        })
    };
    let outcome = thread::scope(|scope| {
        let started = Vec::from_iter(first.iter().map(|tests| scope.spawn(|| run_tests(tests))));
        all_of([the_rest()].into_iter().chain(started.into_iter().map(join)))
    });
    eprint!("{}", hipr_skip::summary(&fs::read_to_string(&skips)?));
    outcome
}

/// Takes every outcome, even after a failure, and fails with all the errors if there are any.
fn all_of(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let errors = Vec::from_iter(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")));
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}

/// Returns the environment variables that make a test program run on `device` and append its skips to the file `skips`.
fn variables<'a>(device: &'a str, skips: &'a Path) -> [(&'static str, &'a OsStr); 2] {
    [("HIPR_DEVICE", device.as_ref()), (hipr_skip::LOG_VARIABLE, skips.as_ref())]
}

/// Reruns programs that are already built: the examples under the checker, the device tests on the other devices, and,
/// if `--valgrind` is given, some of the device tests under valgrind.
fn run_again(built: &[(Artifact, PathBuf)], options: &Options, skips: &Path) -> Result<()> {
    for (artifact, example) in built.iter().filter(|(artifact, _)| artifact.target.is_example()) {
        let simulated = DEVICES.into_iter().filter(|_| artifact.target.name == SIMULATED_EXAMPLE);
        for device in simulated.filter(|device| device.starts_with("sim")).chain(["cpu:checked"]) {
            Command::new(example).current_dir(root()).envs(variables(device, skips)).run_aside()?;
        }
    }
    for device in DEVICES.into_iter().chain(options.devices.iter().map(String::as_str)) {
        for (_, tests) in built.iter().filter(|(artifact, _)| artifact.target.name == "device") {
            // The simulator's own tests create their own machines whatever the device, so they are not run again.
            let mut tests = Command::new(tests);
            tests
                .current_dir(root())
                .args(["--quiet", "--skip=simulator::"])
                .envs(variables(device, skips))
                .run_aside()?;
        }
    }
    let suite = built.iter().find(|(artifact, _)| artifact.target.src_path == root().join("tests/device/main.rs"));
    if let Some((_, tests)) = suite.filter(|_| options.valgrind) {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--quiet", "--error-exitcode=1", "--leak-check=full"]);
        valgrind.args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]);
        valgrind.arg(tests).args(["--quiet", "runtime::", "views::", "--skip=footprint"]);
        // These load the simulator whatever the device. It loads libLLVM, whose own allocation valgrind objects to.
        valgrind.args(["--skip=choice::simulated", "--skip=current::on_simulated"]);
        valgrind.current_dir(root()).envs(variables("cpu", skips)).run_aside()?;
    }
    Ok(())
}
