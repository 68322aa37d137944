//! Notices damage in the nested Cargo's target folder, whose files Cargo itself trusts for ever.
//!
//! Each product has its checksum in a file beside it, written when Cargo reports it as new.

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, BuildScript};

use crate::cache::{checksum, digest, publish, stamp};
use crate::error::{Context, Result};
use crate::frontend::dep_info::DepInfo;
use crate::toolchain::children;

const EXTENSION: &str = "hipr-sum";

/// Notes the checksums of what a run of Cargo made, and removes what it reused that no longer has its own.
///
/// Returns whether it removed any. Cargo's next run builds those again, and all that it built from them.
pub(super) fn remove_damaged(artifacts: &[Artifact], scripts: &[BuildScript]) -> Result<bool> {
    let mut damaged = Vec::new();
    for artifact in artifacts {
        let Some(first) = artifact.filenames.first().map(PathBuf::from) else { continue };
        let files = match first.parent() {
            // Cargo reports a link to a build script, which has a folder to itself.
            Some(folder) if artifact.target.is_custom_build() => files_in(folder),
            _ => artifact.filenames.iter().map(PathBuf::from).chain([DepInfo::path_of_library(&first)]).collect(),
        };
        if !check(&first.with_added_extension(EXTENSION), &files, 0, !artifact.fresh)? {
            damaged.extend(files);
        }
    }
    for folder in scripts.iter().filter_map(|script| script.out_dir.as_std_path().parent()) {
        let files = files_in(folder);
        // Cargo does not report whether it ran a script, but it writes this file whenever it does.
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

/// Compares some files with a note of their checksums, or writes the note if they are new or from another `run`.
fn check(note: &Path, files: &[PathBuf], run: u64, is_new: bool) -> Result<bool> {
    let sums = files.iter().map(|file| checksum::of_file(file).ok());
    let (run, sums) = (format!("{run:016x} "), format!("{:016x}", digest(Vec::from_iter(sums))));
    match fs::read_to_string(note).ok().as_ref().and_then(|old| old.strip_prefix(&run)) {
        Some(old) if !is_new => Ok(old == sums),
        _ => publish(note, (run + &sums).as_bytes()).map(|()| true),
    }
}

/// The files within a folder, in order, but for notes of checksums.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = children(folder);
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() && !path.is_symlink() { files_in(&path) } else { vec![path] }).collect();
    files.retain(|file| file.extension().is_none_or(|extension| extension != EXTENSION));
    files.sort();
    files
}
