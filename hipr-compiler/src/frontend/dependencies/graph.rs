//! Finds the exact sources that the host build compiled, starting from the libraries that rustc was given.
//!
//! A lock file is not enough for this: `cargo install` ignores it, and it records neither patches nor paths.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::DepInfo;
use crate::frontend::library::{crate_name, metadata, stem};
use crate::process::invoker::Invoker;
use crate::process::run;
use crate::toolchain::Toolchain;

/// A package that the host build compiled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Package {
    pub name: String,
    pub folder: PathBuf,
    /// The crate root of the package's library, such as `src/lib.rs`.
    pub root: PathBuf,
    /// If the host build named the package's files by relative paths, the folder that those start from.
    pub workspace: Option<PathBuf>,
}

impl Package {
    /// Returns the package `hipr-compiler` itself, unless its source has been moved since it was built.
    pub fn compiler() -> Option<Self> {
        let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
        let name = env!("CARGO_PKG_NAME").to_owned();
        let root = folder.join("src/lib.rs");
        folder.is_dir().then_some(Self { name, folder, root, workspace: None })
    }

    /// Returns the package that `library` was built from, which it finds through the library's dep-info.
    pub fn of(library: &Path) -> Result<Self> {
        let lost = || Error::new(format!("cannot find the source of {}: build with Cargo", library.display()));
        let root = DepInfo::of_library(library)?.files.into_iter().next().ok_or_else(lost)?;
        // For a member of a workspace, the path is relative to the workspace's root. Cargo runs rustc in that root, and
        // the target directory is usually inside it.
        let starts = [env::current_dir().unwrap_or_default(), library.to_owned(), Invoker::current().folder()];
        let base = starts.iter().flat_map(|start| start.ancestors()).find(|base| base.join(&root).is_file());
        let base = base.ok_or_else(lost)?;
        for folder in base.join(&root).ancestors().filter(|folder| folder.join("Cargo.toml").is_file()) {
            let manifest = read_toml(&folder.join("Cargo.toml"))?;
            if let Some(name) = manifest.get("package").and_then(|package| package.get("name")?.as_str()) {
                let workspace = root.is_relative().then(|| base.to_owned());
                return Ok(Self {
                    name: name.to_owned(),
                    folder: folder.to_owned(),
                    root: base.join(&root),
                    workspace,
                });
            }
        }
        Err(lost())
    }
}

/// Returns `library` and every library that it depends on, directly or not, except the toolchain's own.
pub(super) fn closure(toolchain: &Toolchain, library: &Path, search_path: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let listing = run(toolchain.rustc().arg("-Zls=root").arg(metadata(library)), "list the dependencies of a crate")?;
    let lines = listing.lines().skip_while(|line| !line.starts_with("=External Dependencies="));
    let found = lines.filter_map(|line| line.split(' ').nth(1)).filter_map(|stem| {
        let names = ["rmeta", "rlib", env::consts::DLL_EXTENSION].map(|extension| format!("lib{stem}.{extension}"));
        search_path.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|path| path.is_file())
    });
    Ok(found.chain([library.to_owned()]).collect())
}

/// Whether Cargo unpacked the package in `folder` from a registry or a Git repository. Such a package never changes.
pub(super) fn is_downloaded(folder: &Path) -> bool {
    folder.ancestors().any(|folder| folder.join(".cargo-ok").exists())
}

/// Whether `cargo vendor` copied the package in `folder`.
pub(super) fn is_vendored(folder: &Path) -> bool {
    folder.join(".cargo-checksum.json").exists()
}

/// Whether a library's crate has this name.
pub(super) fn is_crate(library: &Path, name: &str) -> bool {
    crate_name(&stem(library)) == name
}

pub(super) fn read_toml(path: &Path) -> Result<toml::Table> {
    fs::read_to_string(path).context("read", path)?.parse().context("read", path)
}
