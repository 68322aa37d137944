//! Keeps a copy of this very executable, which device builds run as their helper process.
//!
//! LLVM ends its process on errors, so it cannot run inside the user's rustc, and a build script is
//! the only executable that stable Cargo builds for a dependency.

use std::{env, fs, io, path::PathBuf, process::ExitCode};

fn main() -> io::Result<ExitCode> {
    if env::args_os().len() > 1 {
        return hipr_compiler::helper_main();
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR for build scripts"));
    let (partial, helper) = (folder.join("partial"), folder.join("hipr-helper"));
    // Renaming works even while an earlier copy is running.
    fs::copy(env::current_exe()?, &partial)?;
    fs::rename(&partial, &helper)?;
    println!("cargo::rustc-env=HIPR_HELPER={}", helper.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(ExitCode::SUCCESS)
}
