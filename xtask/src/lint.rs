//! Everything that reads the code without running it.

use anyhow::Result;

use crate::shell::{Run, cargo};

pub fn run() -> Result<()> {
    cargo(["fmt", "--all", "--check"]).run()?;
    cargo(["clippy", "--workspace", "--all-targets", "--", "--deny=warnings"]).run()?;
    cargo(["doc", "--workspace", "--no-deps"]).env("RUSTDOCFLAGS", "--deny=warnings").run()
}
