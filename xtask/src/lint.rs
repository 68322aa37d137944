//! Everything that reads the code without running it.

use anyhow::Result;

use crate::mpi;
use crate::shell::{Run, cargo};

pub fn run() -> Result<()> {
    cargo(["fmt", "--all", "--check"]).run()?;
    cargo(["clippy", "--workspace", "--all-targets"]).args(mpi::feature()).args(["--", "--deny=warnings"]).run()?;
    cargo(["doc", "--workspace", "--no-deps"]).args(mpi::feature()).env("RUSTDOCFLAGS", "--deny=warnings").run()
}
