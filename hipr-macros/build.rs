//! Copies this build script's own executable into `OUT_DIR`, so that device builds can run it as their helper process.
//!
//! LLVM ends its process on errors, so it cannot run inside the user's rustc. A build script is the only executable
//! that stable Cargo builds for a dependency.

use std::{env, fs, io, path::PathBuf, process::ExitCode};

fn main() -> io::Result<ExitCode> {
    // Cargo gives a build script no arguments, so a run that has some is a run of the helper.
    if env::args_os().len() > 1 {
        return hipr_compiler::helper_main();
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR for build scripts"));
    let partial = folder.join("partial");
    let helper = folder.join("hipr-helper");
    // A rename can replace the helper even while an earlier copy of it is running.
    fs::copy(env::current_exe()?, &partial)?;
    fs::rename(&partial, &helper)?;
    println!("cargo::rustc-env=HIPR_HELPER={}", helper.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(ExitCode::SUCCESS)
}
