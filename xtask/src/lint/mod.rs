//! `cargo xtask lint`: every check that reads the code without running it.

mod invariants;
mod links;
mod source;

use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::Result;
use hipr_compiler::device_cargo;
use hipr_target::Vendor;

use crate::mpi;
use crate::shell::{Run, cargo, join, metadata, root};

pub fn run() -> Result<()> {
    invariants::check()?;
    links::check()?;
    cargo(["fmt", "--all", "--check"]).run()?;
    clippy(&["--all-targets"]).run()?;
    clippy(&["--test=setups"]).run()?;
    // This selects one package, since others in the workspace turn on hipr's optional features.
    cargo(["clippy", "--package=hipr-cli", "--no-default-features", "--", "--deny=warnings"]).run()?;
    let folder = &Path::new(&metadata()?.target_directory).join("device-clippy");
    // Creating each vendor's command builds that vendor's `core`, which uses only one thread. So the commands are
    // created in parallel.
    let commands = thread::scope(|scope| {
        Vendor::ALL.map(|vendor| scope.spawn(move || device_cargo(vendor, "clippy", folder))).map(join)
    });
    for command in commands {
        command?.current_dir(root()).args(["--package=hipr-kernels", "--", "--deny=warnings"]).run()?;
    }
    cargo(["doc", "--workspace", "--no-deps"]).args(mpi::feature()).env("RUSTDOCFLAGS", "--deny=warnings").run()
}

/// Returns a command that runs clippy with these `options`, and denies warnings.
///
/// It selects the whole workspace. With fewer packages the macros' dependencies would get other features, and the compiler
/// would be built again.
pub fn clippy(options: &[&str]) -> Command {
    let mut clippy = cargo(["clippy", "--workspace"]);
    clippy.args(options).args(mpi::feature()).args(["--", "--deny=warnings"]);
    clippy
}
