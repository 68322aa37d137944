//! Installs the one thing that a device build needs beyond a stock toolchain: the source of `core`.

use std::process::Command;

use anyhow::{Result, anyhow};
use hipr_compiler::Toolchain;

use crate::shell::Run;

/// Makes sure that `rust-src` is installed. If it is missing, this tries rustup, and then conda-forge's package of the
/// same version.
pub fn rust_src() -> Result<()> {
    let toolchain = Toolchain::find()?;
    let Err(missing) = toolchain.rust_src() else { return Ok(()) };
    if std::env::var_os("HIPR_RUST_SRC").is_some() {
        return Err(missing.into());
    }
    let prefix = toolchain.rust_src_prefix()?;
    let package = format!("rust-src={}", toolchain.version()?);
    let mut rustup = Command::new("rustup");
    rustup.args(["component", "add", "rust-src"]);
    let conda = ["micromamba", "mamba", "conda"].map(|client| {
        let mut conda = Command::new(client);
        conda.args(["create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel=conda-forge"]);
        conda.arg("--prefix").arg(&prefix).arg(&package);
        conda
    });
    for mut installer in [rustup].into_iter().chain(conda) {
        match installer.run() {
            Ok(()) if toolchain.rust_src().is_ok() => return Ok(()),
            Ok(()) => eprintln!("that installed it for another toolchain"),
            Err(error) => eprintln!("{error:#}"),
        }
    }
    Err(anyhow!(missing).context("neither rustup nor a conda client could install rust-src"))
}
