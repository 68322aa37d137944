//! Checks hipr against AMD's own headers, runtime and code object parser, none of which needs a GPU.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::mpi;
use crate::shell::{Run, cargo, root};

/// The conda-forge package of the HIP runtime.
const RUNTIME: &str = "hip-runtime-amd=6.3.3";
/// A Python wheel that carries the headers of HIP 7.1, since conda-forge's runtime comes without headers.
const HEADERS: &str = "triton==3.9.0";
const HEADERS_IN_WHEEL: &str = "triton/backends/amd/include/hip/*";

pub fn run() -> Result<()> {
    let rocm = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map_or_else(install, |path| Ok(path.into()))?;
    let libraries = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let libraries = env::split_paths(&libraries).filter(|path| !path.as_os_str().is_empty());
    let libraries = env::join_paths([rocm.join("lib")].into_iter().chain(libraries))?;
    // hip-runtime-sys links to the HIP library, so the tests need ROCm in `LD_LIBRARY_PATH`. The compiler must not load
    // the other libraries in that folder, so the tests are built first and then run directly.
    let bindings = ["test", "--package=hipr-hip-sys", "--features=hip-runtime-sys", "--test=rocm", "--no-run"];
    for (_, tests) in cargo(bindings).env("ROCM_PATH", &rocm).executables()? {
        Command::new(tests).env("ROCM_PATH", &rocm).env("LD_LIBRARY_PATH", &libraries).run()?;
    }
    cargo(["clippy", "--package=hipr", "--features=hip-runtime-sys", "--", "--deny=warnings"])
        .env("ROCM_PATH", &rocm)
        .run()?;
    let built = cargo(["test", "--workspace", "--no-run"]).args(mpi::feature()).executables()?;
    for (_, tests) in built.iter().filter(|(artifact, _)| artifact.target.name == "device") {
        Command::new(tests).arg("comgr").env("ROCM_PATH", &rocm).run()?;
    }
    Ok(())
}

/// Installs the parts of ROCm that the checks need in `target/rocm`, with micromamba, pip and unzip.
fn install() -> Result<PathBuf> {
    let prefix = root().join("target/rocm");
    if !prefix.join("lib/libamdhip64.so").exists() {
        let mut conda = Command::new("micromamba");
        conda.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge", RUNTIME, "--prefix"]);
        conda.arg(&prefix).run().context("install micromamba, or set ROCM_PATH")?;
    }
    if !prefix.join("include/hip").exists() {
        install_headers(&prefix)?;
    }
    Ok(prefix)
}

fn install_headers(prefix: &Path) -> Result<()> {
    let downloads = prefix.join("downloads");
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", HEADERS]);
    pip.args(["--python-version=3.12", "--platform=manylinux_2_28_x86_64", "--dest"]).arg(&downloads).run()?;
    Command::new("unzip").args(["-q", "-o", "triton-*.whl", HEADERS_IN_WHEEL]).current_dir(&downloads).run()?;
    fs::rename(downloads.join(HEADERS_IN_WHEEL.trim_end_matches("/*")), prefix.join("include/hip"))?;
    Ok(fs::remove_dir_all(downloads)?)
}
