//! Writes the manifest that the nested Cargo builds: that of an empty package which depends on `hipr` and the device
//! dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use toml::{Table, Value, toml};

use super::features::{Features, Names};
use super::graph::{self, Package};
use super::listed::{self, Asked, Listed};
use super::prebuilt;
use super::project::Project;
use crate::cache::{Cache, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::host::Host;
use crate::frontend::slice::crates;
use crate::toolchain::Toolchain;
use crate::toolchain::sysroot::NO_INLINING;

/// The Cargo profile of device builds. It has a name of its own so that a user's configuration is unlikely to affect
/// it.
pub(super) const PROFILE: &str = "hipr-device";

/// The packages that make up hipr's kernel side. None has a feature or a run-time check that changes a result. So they
/// get only the features that manifests ask for, not the host's, and most projects share one build of them.
const HIPRS_OWN: [&str; 11] = [
    "hipr",
    "hipr-kernels",
    "hipr-macros",
    "hipr-target",
    "bytemuck",
    "bytemuck_derive",
    "cfg-if",
    "half",
    "rand_core",
    "zerocopy",
    "zerocopy-derive",
];

/// What Cargo needs to build the device dependencies of the host crate.
pub(super) struct Plan {
    /// The manifest without its `[dependencies]`, which [`manifest`](Self::manifest()) adds.
    manifest: Table,
    /// The crates in the kernels' extern prelude, and the features that the host crate's manifest asks of them.
    direct: BTreeMap<String, (Package, Asked)>,
    pub features: Features,
    /// The text of the lock file: the user's own, less what [`unlock`] removes.
    pub lock: String,
    /// The host crate's manifest.
    pub manifest_path: PathBuf,
    /// The root of the workspace that the user is building.
    pub workspace: PathBuf,
    /// The host's libraries of the device dependencies. Cargo may rebuild one for a reason that hipr cannot see, so a
    /// change to any of them makes the device build out of date.
    pub host_libraries: Vec<PathBuf>,
    /// `hipr`, the device dependencies and every package that they depend on in the host build, each with its library
    /// there.
    pub host_packages: Vec<(Package, PathBuf)>,
    /// Whether any package is not one of [hipr's own](HIPRS_OWN), and so is likely to need `std`.
    pub has_other_packages: bool,
    /// The `hipr_macros` library that this process has loaded.
    pub macros: PathBuf,
}

impl Plan {
    /// Plans the build for the host crate whose manifest is at `manifest_path`, with `more` than it lists.
    pub fn new(cache: &Cache, toolchain: &Toolchain, host: &Host, manifest_path: &Path, more: &Listed) -> Result<Self> {
        let Project { package, workspace } = &Project::read(toolchain, host, manifest_path)?;
        let libraries = host.externs();
        let search_path = host.search_path();
        let hipr = libraries.values().find(|library| graph::is_crate(library, "hipr"));
        let hipr = hipr.ok_or_else(|| Error::new("a crate with kernels must have `hipr` among its dependencies"))?;
        let hipr_closure = graph::closure(toolchain, hipr, &search_path)?;
        let macros = hipr_closure.iter().find(|library| graph::is_crate(library, "hipr_macros"));
        let macros = macros.ok_or("it is not among its dependencies").context("find the macros of", hipr)?.clone();

        let mut direct = BTreeMap::from([("hipr".to_owned(), (Package::of(hipr)?, Asked::default()))]);
        let mut host_libraries = Vec::new();
        let mut users = BTreeSet::new();
        let more_crates = more.crates.iter().enumerate().filter_map(|(index, (stem, asked))| {
            Some((format!("hipr_library_{index}"), crates::library(stem)?, asked.clone()))
        });
        for (name, library, asked) in listed::device_dependencies(host, package)?.into_iter().chain(more_crates) {
            let package = Package::of(&library)?;
            // Cargo refuses to depend on one package under two names.
            match direct.values_mut().find(|(known, _)| *known == package) {
                Some((_, known)) => {
                    *known = Asked { default: known.default || asked.default, named: &known.named | &asked.named }
                }
                None => drop(direct.insert(name, (package, asked))),
            }
            users.extend(graph::closure(toolchain, &library, &search_path)?);
            host_libraries.push(library);
        }
        let packages = users.iter().chain(&hipr_closure).map(|library| Ok((Package::of(library)?, library.clone())));
        let host_packages = packages.collect::<Result<Vec<_>>>()?;
        let all: BTreeSet<_> = host_packages.iter().map(|(package, _)| package.clone()).collect();
        let users = host_packages[..users.len()].iter().filter(|(package, _)| !HIPRS_OWN.contains(&&*package.name));
        let host_only = &listed::host_only_features(package)? | &more.host_only;
        let features = Features::new(users.clone().cloned().collect(), host_only);
        let users: BTreeSet<_> = users.map(|(package, _)| package.clone()).collect();

        let mut manifest = toml! {
            cargo-features = ["profile-rustflags"]
            [package]
            name = "hipr-device-dependencies"
            edition = "2024"
            [lib]
            path = "lib.rs"
            [workspace]
        };
        let mut lock = graph::read_toml(&workspace.join("Cargo.lock")).unwrap_or_default();
        // Cargo also resolves `hipr-compiler`, which the macros depend on. No library lists it, and the user may have
        // patched it, so it gets a patch too.
        let mut patched: BTreeSet<_> = all.iter().cloned().chain(Package::compiler()).collect();
        for (package, library) in &host_packages {
            let is_listed = direct.values().any(|(listed, _)| listed == package);
            let is_fixed = graph::is_downloaded(&package.folder) || graph::is_vendored(&package.folder);
            if prebuilt::PACKAGES.contains(&&*package.name) && is_fixed && !is_listed && patched.remove(package) {
                let folder = prebuilt::replacement(cache, toolchain, package, library)?;
                patched.insert(Package { folder, ..package.clone() });
            }
        }
        manifest.insert("patch".into(), patches(&patched, &lock, workspace)?.into());
        unlock(&mut lock, &all);
        let profile = profile(host, &macros, &all, &users);
        manifest.insert("profile".into(), Table::from_iter([(PROFILE.to_owned(), profile.into())]).into());

        Ok(Self {
            manifest,
            direct,
            features,
            lock: lock.to_string(),
            manifest_path: manifest_path.to_owned(),
            workspace: workspace.clone(),
            has_other_packages: !users.is_empty(),
            host_libraries,
            host_packages,
            macros,
        })
    }

    /// The name and the package of each crate in the kernels' extern prelude.
    pub fn externs(&self) -> impl Iterator<Item = (&String, &Package)> {
        self.direct.iter().map(|(name, (package, _))| (name, package))
    }

    /// Returns the manifest's text. Each package in [`Features::wanted`] is made a direct dependency, since that is the
    /// only way to ask for its features.
    pub fn manifest(&self) -> String {
        let wanted = &self.features.wanted;
        let indirect = wanted.iter().filter(|(package, _)| !self.externs().any(|(_, direct)| direct == *package));
        let indirect = indirect
            .enumerate()
            .map(|(index, (package, wanted))| (format!("hipr-indirect-{index}"), dependency(package, false, wanted)));
        self.manifest_with(self.listed_dependencies(wanted).chain(indirect))
    }

    /// Returns the text of a manifest that depends only on the listed crates. Those in `wanted` have exactly those
    /// features.
    pub fn manifest_of_listed(&self, wanted: &BTreeMap<Package, Names>) -> String {
        self.manifest_with(self.listed_dependencies(wanted))
    }

    /// Returns the text of a manifest that depends only on `package`, with exactly these `features`.
    pub fn manifest_of_one(&self, package: &Package, features: &Names) -> String {
        self.manifest_with([("alone".to_owned(), dependency(package, false, features))].into_iter())
    }

    fn listed_dependencies(&self, wanted: &BTreeMap<Package, Names>) -> impl Iterator<Item = (String, Value)> {
        self.direct.iter().map(|(name, (package, asked))| match wanted.get(package) {
            Some(wanted) => (name.clone(), dependency(package, false, wanted)),
            None => (name.clone(), dependency(package, asked.default, &asked.named)),
        })
    }

    fn manifest_with(&self, dependencies: impl Iterator<Item = (String, Value)>) -> String {
        let mut manifest = self.manifest.clone();
        manifest.insert("dependencies".into(), Table::from_iter(dependencies).into());
        manifest.to_string()
    }
}

/// Returns a dependency on `package` with the `named` features, and its default ones if `default` is set.
fn dependency(package: &Package, default: bool, named: &Names) -> Value {
    let mut dependency = source(package);
    dependency.insert("default-features".into(), default.into());
    dependency.insert("features".into(), Vec::from_iter(named.iter().cloned()).into());
    dependency.into()
}

/// Returns a dependency on `package` by its path.
fn source(package: &Package) -> Table {
    let (name, path) = (package.name.as_str(), package.folder.display().to_string());
    toml! { package = name path = path }
}

/// Returns the `[patch]` table. It substitutes the host's copy of each of `packages`, whichever source another package
/// asks for it from.
fn patches(packages: &BTreeSet<Package>, lock: &Table, workspace: &Path) -> Result<Table> {
    let locked = lock.get("package").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let mut patches = BTreeMap::<&str, Table>::new();
    for (index, package) in packages.iter().enumerate() {
        let sources = locked.iter().filter(|locked| locked.get("name").and_then(Value::as_str) == Some(&package.name));
        let urls = sources.filter_map(|locked| patch_key(locked.get("source")?.as_str()?));
        for url in urls.chain(["crates-io"]) {
            // Cargo merges a patch in its configuration with one of the same key here, and refuses two under different keys.
            let is_first = packages.iter().take(index).all(|earlier| earlier.name != package.name);
            let key = if is_first { package.name.clone() } else { format!("patch-{index}") };
            patches.entry(url).or_default().insert(key, source(package).into());
        }
    }
    // The host's libraries do not show what macros and build scripts depend on, so the user's patches of other packages
    // are kept.
    let root = graph::read_toml(&workspace.join("Cargo.toml"))?;
    for (url, table) in root.get("patch").and_then(Value::as_table).into_iter().flatten() {
        for (key, patch) in table.as_table().into_iter().flatten() {
            let name = patch.get("package").and_then(Value::as_str).unwrap_or(key);
            let mut patch = patch.clone();
            if let Some(Value::String(path)) = patch.get_mut("path") {
                *path = workspace.join(&*path).display().to_string();
            }
            if !packages.iter().any(|package| package.name == name) {
                patches.entry(url).or_default().insert(key.clone(), patch);
            }
        }
    }
    Ok(patches.into_iter().map(|(url, table)| (url.to_owned(), table.into())).collect())
}

/// Removes `packages` from a lock file, except where they come from Git. A locked version from a registry would win
/// over a patch that has another version.
///
/// The rest of the lock file fixes the versions that the host's libraries do not show.
fn unlock(lock: &mut Table, packages: &BTreeSet<Package>) {
    if let Some(Value::Array(locked)) = lock.get_mut("package") {
        locked.retain(|locked| {
            let text = |key| locked.get(key).and_then(Value::as_str).unwrap_or_default();
            text("source").starts_with("git+") || !packages.iter().any(|package| package.name == text("name"))
        });
    }
}

/// Returns the key under which `[patch]` names a lock file's `source`, or `None` for crates.io.
fn patch_key(source: &str) -> Option<&str> {
    match source.split_once('+')? {
        ("git", url) => url.split(['?', '#']).next(),
        ("registry", url) => Some(url).filter(|url| !url.ends_with("/rust-lang/crates.io-index")),
        _ => Some(source),
    }
}

/// Returns the settings of [`PROFILE`]. Whatever varies between projects is set for single packages, so that the other
/// packages are built once for all projects.
///
/// `users` are the packages in `all` that come from the user's device dependencies. They get the host's run-time
/// checks.
fn profile(host: &Host, macros: &Path, all: &BTreeSet<Package>, users: &BTreeSet<Package>) -> Table {
    let checks = host.checks();
    let mut packages = Table::new();
    for package in all {
        let mut settings = Table::new();
        let mut flags = Vec::new();
        if package.name == "hipr" {
            // Cargo does not know that `hipr` depends on this library. Its stamp goes in the flags, so that a change to
            // it rebuilds `hipr`.
            flags.push(format!("--extern=hipr_macros={}", macros.display()));
            flags.push(format!("-Cmetadata={:x}", stamp(macros).unwrap_or_default()));
        } else if package.name == "half" {
            // `passes/half.rs` replaces the calls of its conversions.
            flags.extend(NO_INLINING.map(str::to_owned));
        } else if users.contains(package) {
            settings.insert("debug-assertions".into(), checks.debug_assertions.into());
            settings.insert("overflow-checks".into(), checks.overflow.into());
        } else if package.workspace.is_none() {
            continue;
        }
        flags.extend(package.workspace.iter().map(|root| format!("--remap-path-prefix={}=", root.display())));
        settings.insert("rustflags".into(), flags.into());
        packages.insert(package.name.clone(), settings.into());
    }
    toml! {
        inherits = "release"
        opt-level = 3
        debug = false
        debug-assertions = false
        overflow-checks = false
        incremental = false
        lto = false
        strip = false
        package = packages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_are_patched_by_their_urls() {
        assert_eq!(patch_key("git+file:///srv/physics?branch=main#0123abc"), Some("file:///srv/physics"));
        assert_eq!(patch_key("sparse+https://crates.example/index/"), Some("sparse+https://crates.example/index/"));
        assert_eq!(patch_key("registry+https://github.com/rust-lang/crates.io-index"), None);
    }
}
