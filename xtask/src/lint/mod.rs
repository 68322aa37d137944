//! `cargo xtask lint`: every check that reads the code without running it.

mod invariants;
mod links;
mod source;

use std::path::Path;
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
    cargo(["clippy", "--workspace", "--all-targets"]).args(mpi::feature()).args(["--", "--deny=warnings"]).run()?;
    cargo(["clippy", "--package=hipr-cli", "--no-default-features", "--", "--deny=warnings"]).run()?;
    let folder = &Path::new(&metadata()?.target_directory).join("device-clippy");
    // Creating each vendor's command builds that vendor's `core`, which uses only one thread. So the commands are
    // created in parallel.
    let commands = thread::scope(|scope| {
        Vendor::ALL.map(|vendor| scope.spawn(move || device_cargo(vendor, "clippy", folder))).map(join)
    });
    for clippy in commands {
        clippy?.current_dir(root()).args(["--package=hipr-kernels", "--", "--deny=warnings"]).run()?;
    }
    cargo(["doc", "--workspace", "--no-deps"]).args(mpi::feature()).env("RUSTDOCFLAGS", "--deny=warnings").run()
}
