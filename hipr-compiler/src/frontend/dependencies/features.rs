//! Gives each crate of the device build the features that the host built it with.
//!
//! Any crate of the host's build can turn a feature on, as can the command line, so no manifest says which are on. Only
//! the fingerprint files that Cargo writes for the host's build do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde::Deserialize;

use super::graph::Package;
use super::units::UnitGraph;
use crate::error::{Error, Result};
use crate::toolchain::children;

/// The key of `[package.metadata.hipr]` that lists, as `crate/feature`, the features to leave off for a GPU.
pub(super) const HOST_ONLY: &str = "host-only-features";

/// The variable that adds to the list under [`HOST_ONLY`], for a crate whose manifest the user cannot edit.
pub(super) const HOST_ONLY_VARIABLE: &str = "HIPR_HOST_ONLY_FEATURES";

/// A set of features, by name.
pub(super) type Names = BTreeSet<String>;

/// Works out which features to ask for, for the device dependencies and everything that they depend on.
pub(super) struct Features {
    /// Each package, and the host's library of it.
    on_host: BTreeMap<Package, PathBuf>,
    /// The features to leave off for a GPU, as `crate/feature`.
    pub host_only: Names,
    /// The features to ask for, for each package that the device build has been seen to use.
    pub wanted: BTreeMap<Package, Names>,
}

impl Features {
    pub fn new(on_host: BTreeMap<Package, PathBuf>, mut host_only: Names) -> Self {
        let more = env::var(HOST_ONLY_VARIABLE).unwrap_or_default();
        host_only.extend(more.split_terminator(',').map(|name| name.trim().to_owned()));
        Self { on_host, host_only, wanted: BTreeMap::new() }
    }

    /// Returns whether every crate in the device build's `graph` has the right features.
    ///
    /// If not, [`wanted`](Self::wanted) has grown, and the caller must write the manifest again and repeat the call. A
    /// package is added only once the device build is seen to use it, because the host's build also has crates that
    /// only a dependency's host half uses. It is an error for a GPU to get a feature that the host lacks.
    pub fn settle(&mut self, graph: impl FnOnce() -> Result<UnitGraph>) -> Result<bool> {
        if self.on_host.is_empty() {
            return Ok(true);
        }
        let UnitGraph { units } = graph()?;
        let known = self.wanted.len();
        let mut extra = None;
        for unit in units.iter().filter(|unit| !unit.target.is_custom_build()) {
            let is_used = unit.platform.is_some() || unit.target.is_proc_macro();
            let found = self.on_host.iter().find(|(package, _)| is_used && unit.is_library_of(package));
            let Some((package, library)) = found else { continue };
            let on_host = &of_library(package, library)?;
            let name = |feature: &String| format!("{}/{feature}", package.name);
            extra = extra.or(unit.features.difference(on_host).next().map(name));
            if !self.wanted.contains_key(package) {
                let wanted: Names = on_host.iter().filter(|it| !self.host_only.contains(&name(it))).cloned().collect();
                self.wanted.insert(package.clone(), wanted);
            }
        }
        match extra {
            _ if self.wanted.len() > known => Ok(false),
            None => Ok(true),
            Some(feature) => Err(Error::new(format!(
                "the feature `{feature}` would be on for a GPU and is off for the host, so they would compile \
                 different programs: turn it on for both, under [dependencies]"
            ))),
        }
    }
}

/// Returns the features that Cargo built one of the host's libraries with, from the library's fingerprint file.
pub(super) fn of_library(package: &Package, library: &Path) -> Result<Names> {
    #[derive(Deserialize)]
    struct Fingerprint {
        /// The names of the features, as a JSON list inside a string.
        features: String,
    }

    let unknown = || {
        Error::new(format!(
            "cannot learn which features the host's build of `{}` has, which a GPU must have too: Cargo's notes on {} \
             are not where hipr knows them to be. Update hipr, or use an earlier Cargo",
            package.name,
            library.display()
        ))
    };
    let folder = fingerprint_folder(package, library).ok_or_else(unknown)?;
    let start = Instant::now();
    // Cargo pipelines builds: it starts on a crate once its dependencies have their metadata, but writes their
    // fingerprints only when they have their code. So the file may not be there yet.
    let mut patience = Duration::from_secs(600);
    loop {
        let is_fingerprint = |file: &PathBuf| {
            file.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with("lib-") && name.ends_with(".json"))
        };
        let read = |file| {
            serde_json::from_str(&serde_json::from_slice::<Fingerprint>(&fs::read(file).ok()?).ok()?.features).ok()
        };
        if let Some(features) = children(&folder).find(is_fingerprint).and_then(read) {
            return Ok(features);
        }
        if library.extension().is_none_or(|extension| extension != "rmeta") || library.with_extension("rlib").exists() {
            patience = patience.min(start.elapsed() + Duration::from_secs(10));
        }
        if start.elapsed() > patience {
            return Err(unknown());
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// Returns the folder of a library's fingerprint files, which Cargo makes before it builds the library.
fn fingerprint_folder(package: &Package, library: &Path) -> Option<PathBuf> {
    let above = library.parent()?.parent()?;
    // In Cargo's newer layout, `build/NAME/HASH/` holds everything that belongs to one build of a crate.
    if above.join("fingerprint").is_dir() {
        return Some(above.join("fingerprint"));
    }
    let all = above.join(".fingerprint");
    if let Some((_, hash)) = library.file_stem()?.to_str()?.split_once('-') {
        return Some(all.join(format!("{}-{hash}", package.name))).filter(|folder| folder.is_dir());
    }
    // A library that is also a `cdylib` has no hash in its name. Its folder is that of the last build that began before
    // the library was written.
    let modified = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    let is_of_library = |folder: &PathBuf| {
        let name = folder.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
        let is_fingerprint =
            |file: PathBuf| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"lib-"));
        name.is_some_and(|(name, _)| name == package.name) && children(folder).any(is_fingerprint)
    };
    let builds = children(&all)
        .filter(is_of_library)
        .filter_map(|folder| Some((modified(&folder.join("invoked.timestamp"))?, folder)));
    let written = modified(library)?;
    builds.filter(|(began, _)| *began <= written).max().map(|(_, folder)| folder)
}
