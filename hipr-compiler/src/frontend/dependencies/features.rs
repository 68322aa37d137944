//! Gives each crate of the device build the features that the host built it with.
//!
//! Any crate of the host's build can turn a feature on, as can the command line, so no manifest tells which are on.
//! Only Cargo's notes on that build do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde::Deserialize;

use super::graph::Package;
use crate::error::{Context, Error, Result};
use crate::process::run;
use crate::toolchain::children;

/// The key of `[package.metadata.hipr]` that lists, as `crate/feature`, the features that a GPU is to go without.
pub(super) const HOST_ONLY: &str = "host-only-features";

/// The variable that adds to that list, for a crate whose manifest is not the user's to edit.
pub(super) const HOST_ONLY_VARIABLE: &str = "HIPR_HOST_ONLY_FEATURES";

pub(super) type Names = BTreeSet<String>;

/// The features of the host's builds of the device dependencies, and of all that those depend on.
pub(super) struct Features {
    /// Each package, and the host's library of it.
    on_host: BTreeMap<Package, PathBuf>,
    host_only: Names,
    /// The features to ask for, of each package that the device build has been seen to use.
    pub wanted: BTreeMap<Package, Names>,
    /// Those of `wanted` that the host crate's own manifest does not lead to, as `crate/feature`.
    unasked: Names,
}

/// What `cargo build --unit-graph` prints.
#[derive(Deserialize)]
struct Graph {
    units: Vec<Unit>,
}

#[derive(Deserialize)]
struct Unit {
    target: cargo_metadata::Target,
    /// None for the building machine's own.
    platform: Option<String>,
    features: Names,
}

impl Features {
    pub fn new(on_host: BTreeMap<Package, PathBuf>, mut host_only: Names) -> Self {
        let more = env::var(HOST_ONLY_VARIABLE).unwrap_or_default();
        host_only.extend(more.split_terminator(',').map(|name| name.trim().to_owned()));
        Self { on_host, host_only, wanted: BTreeMap::new(), unasked: Names::new() }
    }

    /// Asks a `cargo build` what it would build, and returns whether that has the right features.
    ///
    /// If not, [`wanted`](Self::wanted) has grown. The host's build also has crates that only a host half uses, so a
    /// package is not wanted until the device build is seen to use it.
    pub fn settle(&mut self, cargo: impl FnOnce() -> Command) -> Result<bool> {
        if self.on_host.is_empty() {
            return Ok(true);
        }
        let graph = run(cargo().args(["--unit-graph", "-Zunstable-options"]), "resolve the device dependencies")?;
        let Graph { units } = serde_json::from_str(&graph).context("read the answer of", "cargo")?;
        let (known, mut extra) = (self.wanted.len(), None);
        for unit in units.iter().filter(|unit| !unit.target.is_custom_build()) {
            let is_used = unit.platform.is_some() || unit.target.is_proc_macro();
            let root = unit.target.src_path.canonicalize().ok().filter(|_| is_used);
            let is_it = |package: &Package| root.is_some() && package.root.canonicalize().ok() == root;
            let Some((package, library)) = self.on_host.iter().find(|(package, _)| is_it(package)) else { continue };
            let on_host = &of_library(package, library)?;
            let name = |feature: &String| format!("{}/{feature}", package.name);
            extra = extra.or(unit.features.difference(on_host).next().map(name));
            if !self.wanted.contains_key(package) {
                let wanted: Names = on_host.iter().filter(|it| !self.host_only.contains(&name(it))).cloned().collect();
                self.unasked.extend(wanted.difference(&unit.features).map(name));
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

    /// Adds to the error of a build what to do if a feature is the cause.
    pub fn explain(&self, error: Error) -> Error {
        if self.unasked.is_empty() {
            return error;
        }
        Error::new(format!(
            "{error}\nA GPU gets the host's features, and other crates of this build turn on some that yours does not \
             ask for. List those that need an operating system, and change nothing that kernels use, in \
             {HOST_ONLY_VARIABLE} or under [package.metadata.hipr]:\n{HOST_ONLY} = {:?}",
            Vec::from_iter(self.host_only.union(&self.unasked))
        ))
    }
}

/// The features that Cargo built one of the host's libraries with.
fn of_library(package: &Package, library: &Path) -> Result<Names> {
    #[derive(Deserialize)]
    struct Notes {
        /// A list in JSON.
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
    let (folder, start) = (notes_folder(package, library).ok_or_else(unknown)?, Instant::now());
    // Cargo starts on a crate once its dependencies have their metadata, and writes their notes when they have their code.
    let mut patience = Duration::from_secs(600);
    loop {
        let is_notes = |file: &PathBuf| {
            file.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with("lib-") && name.ends_with(".json"))
        };
        let read =
            |file| serde_json::from_str(&serde_json::from_slice::<Notes>(&fs::read(file).ok()?).ok()?.features).ok();
        if let Some(features) = children(&folder).find(is_notes).and_then(read) {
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

/// The folder of Cargo's notes on a library, which it makes before it builds that.
fn notes_folder(package: &Package, library: &Path) -> Option<PathBuf> {
    let above = library.parent()?.parent()?;
    // In the newer layout, `build/NAME/HASH/` holds all that belongs to one build of a crate.
    if above.join("fingerprint").is_dir() {
        return Some(above.join("fingerprint"));
    }
    let all = above.join(".fingerprint");
    if let Some((_, hash)) = library.file_stem()?.to_str()?.split_once('-') {
        return Some(all.join(format!("{}-{hash}", package.name))).filter(|folder| folder.is_dir());
    }
    // A library that is also a `cdylib` has no hash in its name. It comes from the last build that began before it was
    // written.
    let modified = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    let is_of_library = |folder: &PathBuf| {
        let name = folder.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
        let is_note = |file: PathBuf| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"lib-"));
        name.is_some_and(|(name, _)| name == package.name) && children(folder).any(is_note)
    };
    let builds = children(&all)
        .filter(is_of_library)
        .filter_map(|folder| Some((modified(&folder.join("invoked.timestamp"))?, folder)));
    let written = modified(library)?;
    builds.filter(|(began, _)| *began <= written).max().map(|(_, folder)| folder)
}
