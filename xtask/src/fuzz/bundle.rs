//! Writes a fuzz bundle: a folder of built batches for a machine with a GPU and no Rust toolchain.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hipr_fuzz::Program;

use super::builder::Builder;
use super::device::Device;
use super::in_parallel;
use super::plan::Plan;

/// Builds the batches of `plan` into `folder`, with a `run.sh` that runs them. Fails at the end if any kernel did not
/// build.
pub fn write(folder: &Path, builder: &Builder, device: &Device, plan: Plan, jobs: usize) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let batches = in_parallel(jobs, plan, |batch| {
        pack(folder, builder, device, &batch.seeds.map(Program::generate).collect::<Vec<_>>())
    })?;
    let parts: Vec<_> = batches.into_iter().flatten().collect();
    let mut names = Vec::new();
    let mut unbuilt = Vec::new();
    let [mut kernels, mut bytes] = [0; 2];
    for part in parts {
        match part {
            Part::Packed { name, count } => {
                kernels += count;
                bytes += folder.join(format!("{name}.xz")).metadata()?.len();
                names.push(name);
            }
            Part::Unbuilt { seed } => unbuilt.push(seed),
        }
    }
    // The script lists its batches by name, so that it runs none that an earlier bundle left in the folder.
    let settings = format!("device={}\nkernels={kernels}\nbatches='{}'", device.name, names.join(" "));
    let script = folder.join("run.sh");
    fs::write(&script, include_str!("run.sh").replace("# SETTINGS", &settings))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    println!("wrote {kernels} kernels in {:.1} MB; on the GPU machine run {}", bytes as f64 / 1e6, script.display());
    ensure!(unbuilt.is_empty(), "the kernels of these seeds do not build, and were left out: {unbuilt:?}");
    Ok(())
}

/// What became of some of a batch's kernels.
enum Part {
    /// `count` kernels were built, and are in the file `NAME.xz`.
    Packed { name: String, count: u64 },
    /// The kernel of this seed failed to build.
    Unbuilt { seed: u64 },
}

/// Builds the kernels and writes them as one compressed executable. If the build fails, they are bisected, and written
/// as several executables without the kernels at fault.
fn pack(folder: &Path, builder: &Builder, device: &Device, programs: &[Program]) -> Result<Vec<Part>> {
    let seed = programs[0].seed();
    match builder.build(programs, device)? {
        Ok(built) => {
            let count = programs.len() as u64;
            let name = format!("seeds-{seed}-{}", seed + count);
            let packed = File::create(folder.join(format!("{name}.xz")))?;
            let status = Command::new("xz").args(["-1", "--stdout"]).arg(&built.path).stdout(packed).status();
            ensure!(status.context("cannot run xz")?.success(), "xz could not write {name}.xz");
            eprintln!("built {name}");
            Ok(vec![Part::Packed { name, count }])
        }
        Err(finding) if programs.len() == 1 => {
            eprintln!("seed {seed}: {finding}");
            super::findings::write(&programs[0], &finding, &device.name)?;
            Ok(vec![Part::Unbuilt { seed }])
        }
        Err(_) => {
            let (first, second) = programs.split_at(programs.len() / 2);
            let mut parts = pack(folder, builder, device, first)?;
            parts.extend(pack(folder, builder, device, second)?);
            Ok(parts)
        }
    }
}
