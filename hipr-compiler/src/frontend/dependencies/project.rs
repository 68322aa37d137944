//! Reads the manifest of the crate that holds the kernels, and finds the workspace that is building it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cargo_metadata::Metadata;
use toml::{Table, Value};

use super::graph;
use crate::error::{Context, Result};
use crate::frontend::host::Host;
use crate::process::invoker::Invoker;
use crate::process::run;
use crate::toolchain::{Toolchain, children};

/// The package that holds the kernels, in the build that it is part of.
pub(super) struct Project {
    pub package: cargo_metadata::Package,
    /// The root of the workspace that the user is building, whose lock file and patches are in force. The package need
    /// not be a member.
    pub workspace: PathBuf,
}

impl Project {
    /// Reads the package whose manifest is at `manifest_path`.
    pub fn read(toolchain: &Toolchain, host: &Host, manifest_path: &Path) -> Result<Self> {
        let folder = manifest_path.parent().unwrap_or(manifest_path);
        let temporary = tempfile::tempdir().context("write to", env::temp_dir())?;
        let is_unpacked = graph::is_downloaded(folder) && !is_in_repository(folder) || graph::is_vendored(folder);
        let read = if is_unpacked { detach(folder, temporary.path())? } else { manifest_path.to_owned() };
        let mut cargo = Invoker::current().cargo(toolchain.cargo(), "metadata", temporary.path())?;
        cargo.args(["--no-deps", "--format-version=1", "--manifest-path"]).arg(&read);
        let answer = run(&mut cargo, &format!("read {}", manifest_path.display()))?;
        let metadata: Metadata = serde_json::from_str(&answer).context("read the answer of", "cargo")?;
        let package = metadata.packages.into_iter().find(|package| package.manifest_path == read);
        let mut package = package.ok_or("it has no package").context("read", manifest_path)?;
        package.manifest_path = manifest_path.display().to_string().into();

        let own = if is_unpacked { folder.to_owned() } else { metadata.workspace_root.into() };
        // Cargo may have been started anywhere in its workspace, or outside it. The target folder is usually inside.
        let starts = [Some(Invoker::current().folder()), (!is_unpacked).then(|| own.clone()), host.search_path().pop()];
        let mut folders = starts.iter().flatten().flat_map(|start| start.ancestors());
        let workspace = folders.find(|folder| locks(folder, &package.name)).map_or(own, Path::to_owned);
        Ok(Self { package, workspace })
    }
}

/// Whether `folder` lies in a Git repository that Cargo checked out. Its manifest may then inherit from a workspace.
fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|folder| folder.join(".cargo-ok").exists() && folder.join(".git").exists())
}

/// Whether `folder` has a lock file that lists the package `name`.
fn locks(folder: &Path, name: &str) -> bool {
    let lock = graph::read_toml(&folder.join("Cargo.lock")).unwrap_or_default();
    let mut packages = lock.get("package").and_then(Value::as_array).into_iter().flatten();
    packages.any(|package| package.get("name").and_then(Value::as_str) == Some(name))
}

/// Makes `copy` a workspace of its own that holds the package in `folder`, and returns its manifest. Cargo refuses to
/// read a package that lies inside a workspace without being a member, as a vendored one does.
fn detach(folder: &Path, copy: &Path) -> Result<PathBuf> {
    let mut manifest = graph::read_toml(&folder.join("Cargo.toml"))?;
    manifest.insert("workspace".into(), Table::new().into());
    for file in children(folder).filter(|file| !file.ends_with("Cargo.toml")) {
        symlink(&file, copy.join(file.file_name().unwrap_or_default())).context("write to", copy)?;
    }
    let path = copy.join("Cargo.toml");
    fs::write(&path, manifest.to_string()).context("write", &path)?;
    Ok(path)
}
