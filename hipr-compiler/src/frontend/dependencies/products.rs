//! Guards what the nested Cargo has built: against damage, since Cargo never checks the content of its own files, and
//! against Cargo's next run.
//!
//! Each build product has a checksum file beside it, which is written when Cargo reports the product as new.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, BuildScript};

use crate::cache::{checksum, digest, publish, stamp};
use crate::error::{Context, Result};
use crate::frontend::dep_info::DepInfo;
use crate::toolchain::children;

/// The extension of the checksum files.
const EXTENSION: &str = "hipr-sum";

/// Records the checksums of the files that a run of Cargo made, and removes any that it reused and that no longer match
/// their checksums.
///
/// Returns whether it removed any. Cargo's next run builds those again, and everything that was built from them.
pub(super) fn remove_damaged(artifacts: &[Artifact], scripts: &[BuildScript]) -> Result<bool> {
    let mut damaged = Vec::new();
    for artifact in artifacts {
        let Some(first) = artifact.filenames.first().map(PathBuf::from) else { continue };
        let files = match first.parent() {
            // For a build script, Cargo reports only a link to the executable. The script has a folder to itself, so
            // all of that is checked.
            Some(folder) if artifact.target.is_custom_build() => files_in(folder),
            _ => artifact.filenames.iter().map(PathBuf::from).chain([DepInfo::path_of_library(&first)]).collect(),
        };
        if !check(&first.with_added_extension(EXTENSION), &files, 0, !artifact.fresh)? {
            damaged.extend(files);
        }
    }
    for folder in scripts.iter().filter_map(|script| script.out_dir.as_std_path().parent()) {
        let files = files_in(folder);
        // Cargo does not report whether it ran a build script, but it writes `invoked.timestamp` whenever it does.
        let runs = files.iter().filter(|file| file.ends_with("invoked.timestamp")).map(|file| stamp(file));
        let run = digest(Vec::from_iter(runs));
        if !check(&folder.join("run").with_extension(EXTENSION), &files, run, false)? {
            damaged.extend(files);
        }
    }
    damaged
        .iter()
        .filter(|file| file.exists())
        .try_for_each(|file| fs::remove_file(file).context("remove the damaged", file))?;
    Ok(!damaged.is_empty())
}

/// Gives one of Cargo's files a second name in `folder`, and returns that.
///
/// Whenever Cargo rebuilds a library it first removes the old file, which another crate's kernels may be about to link.
/// The second name outlives that. If it exists already, it is replaced atomically.
pub(super) fn keep(file: &Path, folder: &Path) -> Result<PathBuf> {
    let kept = folder.join(file.file_name().unwrap_or_default());
    let inode = |path: &Path| path.metadata().map(|it| (it.dev(), it.ino()));
    if inode(&kept).ok() != Some(inode(file).context("read", file)?) {
        let temporary = tempfile::tempdir_in(folder).context("write to", folder)?;
        let new = temporary.path().join("new");
        // Some file systems have no hard links.
        let made = fs::hard_link(file, &new).or_else(|_| fs::copy(file, &new).map(drop));
        made.and_then(|()| fs::rename(new, &kept)).context("write", &kept)?;
    }
    Ok(kept)
}

/// Returns whether `files` match the checksum in `sum_file`. If they are new, or `sum_file` is missing or from another
/// `run` of a build script, writes `sum_file` instead and returns true.
fn check(sum_file: &Path, files: &[PathBuf], run: u64, is_new: bool) -> Result<bool> {
    let sums = files.iter().map(|file| checksum::of_file(file).ok());
    let run = format!("{run:016x} ");
    let sums = format!("{:016x}", digest(Vec::from_iter(sums)));
    match fs::read_to_string(sum_file).ok().as_ref().and_then(|old| old.strip_prefix(&run)) {
        Some(old) if !is_new => Ok(old == sums),
        _ => publish(sum_file, (run + &sums).as_bytes()).map(|()| true),
    }
}

/// Returns the files in `folder` at any depth, sorted, except for the checksum files.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = children(folder);
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() && !path.is_symlink() { files_in(&path) } else { vec![path] }).collect();
    files.retain(|file| file.extension().is_none_or(|extension| extension != EXTENSION));
    files.sort();
    files
}
