//! The tests that need several MPI ranks.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cargo, root};

const INSTALL: &str = "on Debian, install libopenmpi-dev, openmpi-bin and libclang-dev";

fn is_installed() -> bool {
    Command::new("mpicc").arg("--version").output().is_ok_and(|output| output.status.success())
}

/// The flag that turns on the `mpi` features, where they can be built. All tasks pass it, and so share one build.
pub fn feature() -> Option<&'static str> {
    is_installed().then_some("--features=mpi")
}

/// Fails, for a task that cannot do without the `mpi` features.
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
        // The first rank solves the whole plate too, and compares the bits.
        mpirun(ranks, device, find("heat")?).args(["--mpi", "--size=97", "--steps=60"]).run()?;
    }
    Ok(())
}

fn mpirun(ranks: u32, device: &str, program: &Path) -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.current_dir(root()).arg("-n").arg(ranks.to_string()).arg(program).envs([
        ("HIPR_DEVICE", device),
        ("MPIEXEC_TIMEOUT", "300"),
        // Open MPI's defaults refuse a container's root user and more ranks than cores, and probe the network.
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
    ]);
    mpirun
}
