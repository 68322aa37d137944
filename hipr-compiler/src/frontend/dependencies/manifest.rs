//! Writes the manifest that the nested Cargo builds: that of an empty package which depends on `hipr` and the device
//! dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cargo_metadata::{Dependency, DependencyKind};
use toml::{Table, Value, toml};

use super::features::{Features, HOST_ONLY, Names};
use super::graph::{self, Package};
use super::prebuilt;
use super::project::Project;
use crate::cache::{Cache, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::host::Host;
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
    /// Plans the build for the host crate whose manifest is at `manifest_path`.
    pub fn new(cache: &Cache, toolchain: &Toolchain, host: &Host, manifest_path: &Path) -> Result<Self> {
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
        for name in listed(package, "device-dependencies")? {
            // A listed crate that this build lacks is optional, is only for tests, or is the crate being built.
            let Some((extern_name, library, features)) = find(host, &libraries, package, name)? else { continue };
            direct.insert(extern_name.to_owned(), (Package::of(library)?, features));
            users.extend(graph::closure(toolchain, library, &search_path)?);
            host_libraries.push(library.clone());
        }
        let packages = users.iter().chain(&hipr_closure).map(|library| Ok((Package::of(library)?, library.clone())));
        let host_packages = packages.collect::<Result<Vec<_>>>()?;
        let all: BTreeSet<_> = host_packages.iter().map(|(package, _)| package.clone()).collect();
        let users = host_packages[..users.len()].iter().filter(|(package, _)| !HIPRS_OWN.contains(&&*package.name));
        let host_only = listed(package, HOST_ONLY)?.into_iter().map(str::to_owned).collect();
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

/// Returns the names in the list `key` of `[package.metadata.hipr]`.
fn listed<'a>(package: &'a cargo_metadata::Package, key: &str) -> Result<Vec<&'a str>> {
    let list = &package.metadata["hipr"][key];
    if list.is_null() {
        return Ok(Vec::new());
    }
    list.as_array()
        .and_then(|names| names.iter().map(|name| name.as_str()).collect())
        .ok_or_else(|| Error::new(format!("`{key}` in {} must be a list of names, not {list}", package.manifest_path)))
}

/// Returns the host crate's declarations of the dependency `name`. There may be one for tests, and one for each
/// platform.
fn declarations<'a>(package: &'a cargo_metadata::Package, name: &str) -> Result<Vec<&'a Dependency>> {
    let is_named = |dependency: &&Dependency| {
        dependency.kind != DependencyKind::Build
            && crate_name(dependency.rename.as_ref().unwrap_or(&dependency.name)) == crate_name(name)
    };
    let declarations: Vec<_> = package.dependencies.iter().filter(is_named).collect();
    if declarations.is_empty() {
        return Err(Error::new(format!(
            "`{name}` is in `device-dependencies` but is not a dependency in {}: \
             add it to [dependencies] too, since the host builds kernels for the CPU device",
            package.manifest_path
        )));
    }
    Ok(declarations)
}

/// Returns a device dependency's name in the extern prelude, the host's library of it, and the features that the host
/// crate asks of it. Returns `None` if the host's build does not have it.
fn find<'a>(
    host: &Host,
    libraries: &'a BTreeMap<&str, PathBuf>,
    package: &cargo_metadata::Package,
    name: &str,
) -> Result<Option<(&'a str, &'a PathBuf, Asked)>> {
    // A package may give its library a name other than its own.
    let of_package = |name: &str| {
        libraries.iter().find(|(_, library)| Package::of(library).is_ok_and(|package| package.name == name))
    };
    let (found, asked) = if crate_name(name) == crate_name(&package.name) {
        (
            of_package(&package.name),
            Asked { default: false, named: host.features().into_iter().map(str::to_owned).collect() },
        )
    } else {
        let declarations = declarations(package, name)?;
        let Dependency { name: package_name, rename, .. } = declarations[0];
        let found = libraries.get_key_value(crate_name(name).as_str());
        let found = found.or_else(|| of_package(package_name).filter(|_| rename.is_none()));
        let key = rename.as_ref().unwrap_or(package_name);
        (found, Asked::by(&declarations, key, &package.features, &host.features()))
    };
    Ok(found.map(|(name, library)| (*name, library, asked)))
}

fn crate_name(name: &str) -> String {
    name.replace('-', "_")
}

/// The features that the host crate itself asks of a dependency.
#[derive(Default)]
struct Asked {
    default: bool,
    named: Names,
}

impl Asked {
    /// Collects the features that `declarations` name, and those that the host crate's `enabled` features turn on
    /// through `key/feature` in its `[features]` table. A dev-dependency counts only if there is no normal one.
    fn by(declarations: &[&Dependency], key: &str, table: &BTreeMap<String, Vec<String>>, enabled: &[&str]) -> Self {
        let is_normal = |dependency: &Dependency| dependency.kind == DependencyKind::Normal;
        let has_normal = declarations.iter().any(|dependency| is_normal(dependency));
        let declarations = declarations.iter().filter(|dependency| is_normal(dependency) == has_normal);
        let implied = enabled.iter().filter_map(|feature| table.get(*feature)).flatten().filter_map(|value| {
            let (dependency, feature) = value.split_once('/')?;
            (dependency.trim_end_matches('?') == key).then(|| feature.to_owned())
        });
        Self {
            default: declarations.clone().any(|dependency| dependency.uses_default_features),
            named: declarations.flat_map(|dependency| dependency.features.iter().cloned()).chain(implied).collect(),
        }
    }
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
