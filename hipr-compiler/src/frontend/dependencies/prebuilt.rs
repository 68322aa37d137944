//! Spares the nested Cargo from building the derive macros of hipr's own dependencies again, and `syn` for them.
//!
//! Each such package is replaced by an empty one of the same name, version and features, which holds a copy of the
//! host's library. [`wrapper`](super::wrapper) puts that copy in the place of what rustc makes of the empty package. The
//! first project to need a copy supplies it, and later ones share it, so that they share what is built with it too.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value, toml};

use super::features;
use super::graph::{self, Package};
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, stamp};
use crate::error::{Context, Result};
use crate::toolchain::Toolchain;

/// The packages that are replaced.
pub(super) const PACKAGES: [&str; 2] = ["bytemuck_derive", "zerocopy-derive"];

/// The name of the copy of the host's library, in the folder of a replacement.
pub(super) const LIBRARY: &str = "hipr-prebuilt";

/// Returns the folder of the package that replaces `package`, which the host has built as `library`.
pub(super) fn replacement(cache: &Cache, toolchain: &Toolchain, package: &Package, library: &Path) -> Result<PathBuf> {
    let key = (stamp(&toolchain.program("rustc")), &package.folder, features::of_library(package, library)?);
    let folder = cache.folder(Kind::Dependencies, &key)?;
    let make = |folder: &Path| {
        let original = graph::read_toml(&package.folder.join("Cargo.toml"))?;
        let version = original.get("package").and_then(|package| package.get("version")?.as_str()).unwrap_or_default();
        let names = original.get("features").and_then(Value::as_table).into_iter().flat_map(Table::keys);
        let features = Table::from_iter(names.map(|name| (name.clone(), Value::Array(Vec::new()))));
        let name = package.name.as_str();
        let manifest = toml! {
            features = features
            [package]
            name = name
            version = version
            edition = "2024"
            [lib]
            path = "lib.rs"
            proc-macro = true
        };
        // `.cargo-ok` marks a package whose files never change.
        let files = [("Cargo.toml", manifest.to_string()), ("lib.rs", String::new()), (".cargo-ok", String::new())];
        for (name, text) in &files {
            fs::write(folder.join(name), text).context("write to", folder)?;
        }
        fs::copy(library, folder.join(LIBRARY)).context("copy", library)?;
        Checksums::of(files.iter().map(|(name, _)| *name).chain([LIBRARY]).map(|name| folder.join(name)))
    };
    cache.get(Kind::Dependencies, &key, |sums: &Checksums| sums.are_in(&folder) && sums.hold(), make)?;
    Ok(folder)
}
