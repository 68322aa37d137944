//! Runs the tests that need several MPI ranks.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cargo, root};

const INSTALL: &str = "on Debian, install libopenmpi-dev, openmpi-bin and libclang-dev";

fn is_installed() -> bool {
    Command::new("mpicc").arg("--version").output().is_ok_and(|output| output.status.success())
}

/// Returns Cargo's flag for the `mpi` features, if MPI is installed. All the tasks pass this flag, so that they share
/// one build.
pub fn feature() -> Option<&'static str> {
    is_installed().then_some("--features=mpi")
}

/// Fails unless MPI is installed, for a task that needs the `mpi` features.
pub fn require() -> Result<()> {
    ensure!(is_installed(), "this needs MPI, and there is no mpicc: {INSTALL}");
    Ok(())
}

pub fn run() -> Result<()> {
    require()?;
    let built = cargo(["build", "--workspace", "--example=heat", "--test=mpi"]).args(feature()).executables()?;
    let find = |name: &str| {
        let found = built.iter().find(|(artifact, _)| artifact.target.name == name);
        found.map(|(_, path)| path).with_context(|| format!("cargo did not build {name}"))
    };
    for (ranks, device) in [(2, "cpu"), (4, "cpu"), (2, "sim:gfx1100"), (4, "sim:gfx942")] {
        mpirun(ranks, device, find("mpi")?).run()?;
        // In the heat example, the first MPI rank also solves the whole plate, and compares the two results bit for
        // bit.
        mpirun(ranks, device, find("heat")?).args(["--mpi", "--size=97", "--steps=60"]).run()?;
    }
    Ok(())
}

fn mpirun(ranks: u32, device: &str, program: &Path) -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.current_dir(root()).arg("-n").arg(ranks.to_string()).arg(program).envs([
        ("HIPR_DEVICE", device),
        ("MPIEXEC_TIMEOUT", "300"),
        // By default Open MPI refuses to run as a container's root user or with more MPI ranks than cores, and it
        // probes the network. These settings turn all that off.
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
    ]);
    mpirun
}
