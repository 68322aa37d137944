//! The parts of the user's Rust toolchain that a device build uses.

pub(crate) mod check;
pub(crate) mod standard;
pub(crate) mod sysroot;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::process::{path_variable, run};

/// The variable that names a copy of the standard library's source, to use instead of the `rust-src` component.
pub(crate) const SOURCE_VARIABLE: &str = "HIPR_RUST_SRC";

/// Where the `rust-src` component puts the library's source.
const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// The minor versions of Rust 1 that hipr's tests have passed on.
const TESTED: RangeInclusive<u32> = 95..=98;

/// An installed Rust toolchain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toolchain {
    sysroot: PathBuf,
}

impl Toolchain {
    /// Returns the toolchain that this process belongs to if it is rustc or Clippy, and otherwise the toolchain of
    /// `RUSTC` or of the `rustc` on the `PATH`.
    pub fn find() -> Result<Self> {
        let program = env::current_exe().unwrap_or_default();
        if let Some(sysroot) = program.ancestors().nth(2).filter(|sysroot| sysroot.join("lib/rustlib").is_dir())
            && program.file_stem().is_some_and(|name| name == "rustc" || name == "clippy-driver")
        {
            return Ok(Self { sysroot: sysroot.to_owned() });
        }
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        Ok(Self { sysroot: run(rustc.args(["--print", "sysroot"]), "find the Rust toolchain")?.trim().into() })
    }

    /// The folder that the toolchain is installed in.
    pub fn sysroot(&self) -> &Path {
        &self.sysroot
    }

    /// Returns the toolchain's version of Rust, such as `1.95.0`.
    pub fn version(&self) -> Result<String> {
        let banner = run(self.rustc().arg("--version"), "ask for Rust's version")?;
        Ok(banner.split_whitespace().nth(1).unwrap_or_default().to_owned())
    }

    /// Whether hipr's tests have passed on a stable `version` of Rust, such as `1.95.0`. On any other, each build relies
    /// on its own checks of the toolchain.
    ///
    /// ```
    /// use hipr_compiler::Toolchain;
    ///
    /// assert!(Toolchain::is_tested("1.95.1"));
    /// assert!(!Toolchain::is_tested("1.95.0-nightly") && !Toolchain::is_tested("1.950.0"));
    /// ```
    pub fn is_tested(version: &str) -> bool {
        let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
        matches!(numbers.as_deref(), Ok([1, minor, _]) if TESTED.contains(minor))
    }

    /// Returns the folder in which to install conda-forge's `rust-src` so that builds find it. It is outside the
    /// toolchain, because a copy in there would make rustup refuse to install the real component later.
    pub fn rust_src_prefix(&self) -> Result<PathBuf> {
        let home = env::home_dir().ok_or_else(|| Error::new("there is no home folder to keep rust-src in"))?;
        Ok(home.join(".local/share/hipr").join(format!("rust-src-{}", self.version()?)))
    }

    /// Returns the folder that holds `core/src/lib.rs`. That is `HIPR_RUST_SRC` if it is set, and otherwise the
    /// `rust-src` component or the copy under [`rust_src_prefix`](Self::rust_src_prefix).
    pub fn rust_src(&self) -> Result<PathBuf> {
        let named = path_variable(SOURCE_VARIABLE);
        let library = named.clone().unwrap_or_else(|| self.sysroot.join(LIBRARY));
        let spare = || self.rust_src_prefix().ok().filter(|_| named.is_none()).map(|prefix| prefix.join(LIBRARY));
        let has_core = |library: &PathBuf| library.join("core/src/lib.rs").is_file();
        if let Some(library) = Some(library.clone()).filter(has_core).or_else(|| spare().filter(has_core)) {
            return Ok(std::path::absolute(&library).unwrap_or(library));
        }
        let library = library.display();
        Err(Error::new(match named {
            Some(_) => format!(
                "{SOURCE_VARIABLE} is {library}, which has no core/src/lib.rs: \
                 correct it, or unset it and run `rustup component add rust-src`"
            ),
            None => format!(
                "building kernels takes the source of Rust's `core`, which is not in {library}: \
                 run `rustup component add rust-src`, or set {SOURCE_VARIABLE} to the folder that holds core/src/lib.rs"
            ),
        }))
    }

    /// Returns the path of the toolchain's shared libLLVM.
    pub fn llvm(&self) -> Result<PathBuf> {
        hipr_target::llvm_library(&self.sysroot).ok_or_else(|| self.lacks("shared libLLVM"))
    }

    /// Returns the path of `rust-lld`, which links AMD code objects.
    pub fn linker(&self) -> Result<PathBuf> {
        let mut linkers = children(&self.sysroot.join("lib/rustlib")).map(|host| host.join("bin/rust-lld"));
        linkers.find(|linker| linker.is_file()).ok_or_else(|| self.lacks("rust-lld"))
    }

    /// The error for a toolchain that has no `part`.
    fn lacks(&self, part: &str) -> Error {
        Error::new(format!(
            "this host cannot build kernels for a GPU: the toolchain in {} has no {part}. \
             Use one that rustup installs on Linux, or set HIPR_TARGETS to nothing to build for the CPU device alone",
            self.sysroot.display()
        ))
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.sysroot.join("bin").join(name)
    }

    /// Returns the path of the Cargo that runs this build, or else of the toolchain's.
    pub(crate) fn cargo(&self) -> PathBuf {
        path_variable("CARGO").unwrap_or_else(|| self.program("cargo"))
    }

    /// Returns a command that runs the toolchain's rustc, with unstable features allowed in that process alone.
    pub(crate) fn rustc(&self) -> Command {
        let mut rustc = Command::new(self.program("rustc"));
        // The jobserver's file descriptors do not reach a child of the user's rustc, so the variables that name them
        // are removed.
        rustc.env("RUSTC_BOOTSTRAP", "1").env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS");
        rustc
    }
}

/// Returns the path of each file and folder in `folder`, or nothing if it cannot be read.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchain_without_llvm_is_an_unsupported_host() {
        let folder = tempfile::tempdir().unwrap();
        let message = Toolchain { sysroot: folder.path().to_owned() }.llvm().unwrap_err().message;
        assert!(message.contains("has no shared libLLVM") && message.contains("rustup"), "{message}");
    }
}
