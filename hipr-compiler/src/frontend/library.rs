//! The names and files of the libraries that Cargo gives rustc.

use std::path::{Path, PathBuf};

/// Returns the part of a library's file name that names its crate and its build: `glam-1f2e` for `libglam-1f2e.rlib`.
pub(crate) fn stem(library: &Path) -> String {
    let name = library.file_stem().unwrap_or_default().to_string_lossy();
    name.strip_prefix("lib").unwrap_or(&name).to_owned()
}

/// Returns the name of the crate whose library has this [`stem`].
pub(crate) fn crate_name(stem: &str) -> &str {
    stem.split('-').next().unwrap_or(stem)
}

/// Returns the file that has a library's metadata. That is the library itself, unless Cargo has put it in another.
pub(crate) fn metadata(library: &Path) -> PathBuf {
    Some(library.with_extension("rmeta")).filter(|file| file.is_file()).unwrap_or_else(|| library.to_owned())
}
