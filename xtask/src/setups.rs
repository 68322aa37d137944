//! `cargo xtask setups`: runs the tests in `tests/setups`, which each build hipr anew.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::mpi;
use crate::shell::{Run, cargo, conda, root};

/// The conda-forge packages of the second toolchain.
const TOOLCHAIN: [&str; 2] = ["rust=1.96", "rust-src=1.96"];

/// The variable that gives the tests the folder of a second toolchain.
const VARIABLE: &str = "HIPR_TEST_TOOLCHAIN";

pub fn run() -> Result<()> {
    let skips = tempfile::NamedTempFile::new()?;
    let mut tests = cargo(["test", "--workspace", "--test=setups"]);
    let outcome = tests.args(mpi::feature()).envs([toolchain()?]).env(hipr_skip::LOG_VARIABLE, skips.path()).run();
    eprint!("{}", hipr_skip::summary(&fs::read_to_string(&skips)?));
    outcome
}

/// Returns the environment variable that gives the tests their second toolchain, after installing one if it is unset.
pub fn toolchain() -> Result<(&'static str, PathBuf)> {
    Ok((VARIABLE, env::var_os(VARIABLE).map_or_else(install, |folder| Ok(folder.into()))?))
}

/// Installs [`TOOLCHAIN`] in `target/toolchain`, with micromamba.
fn install() -> Result<PathBuf> {
    let prefix = root().join("target/toolchain");
    if !prefix.join("bin/rustc").exists() {
        conda(&TOOLCHAIN, &prefix).run().with_context(|| format!("install micromamba, or set {VARIABLE}"))?;
    }
    Ok(prefix)
}
