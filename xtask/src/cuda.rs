//! Checks hipr's declarations of CUDA's driver interface against NVIDIA's own headers, which needs no GPU.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{Run, cargo, root};
use crate::{mpi, wheel};

/// NVIDIA's Python wheels with the headers of the oldest CUDA that hipr supports and of a recent one, each with the
/// folder in it that holds them.
const WHEELS: [(&str, &str); 2] = [
    ("nvidia-cuda-runtime-cu11==11.8.89", "nvidia/cuda_runtime/include"),
    ("nvidia-cuda-runtime==13.5.76", "nvidia/cu13/include"),
];

pub fn run() -> Result<()> {
    let installations = match env::var_os("CUDA_PATH").filter(|path| !path.is_empty()) {
        Some(path) => vec![path.into()],
        None => WHEELS.into_iter().map(install).collect::<Result<_>>()?,
    };
    let built = cargo(["test", "--workspace", "--no-run"]).args(mpi::feature()).executables()?;
    let unit_tests = built.iter().find(|(artifact, _)| artifact.target.name == "hipr" && artifact.target.is_lib());
    let (_, tests) = unit_tests.context("hipr has no unit tests")?;
    installations.iter().try_for_each(|cuda| Command::new(tests).arg("cuda::tests").env("CUDA_PATH", cuda).run())
}

/// Installs one wheel's headers under `target/cuda`, and returns the folder that holds their `include`.
fn install((requirement, headers): (&str, &str)) -> Result<PathBuf> {
    let prefix = root().join("target/cuda").join(requirement);
    wheel::extract(requirement, headers, &prefix.join("include"))?;
    Ok(prefix)
}
