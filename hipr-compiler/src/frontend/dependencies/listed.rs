//! Reads which crates a manifest lists as device dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use cargo_metadata::{Dependency, DependencyKind};
use serde::{Deserialize, Serialize};

use super::features::{HOST_ONLY, Names};
use super::graph::Package;
use super::project::Project;
use crate::error::{Error, Result};
use crate::frontend::host::Host;
use crate::frontend::library::stem;
use crate::toolchain::Toolchain;

/// The device dependencies of one or more libraries, which a crate that builds their kernels needs too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Listed {
    /// The [`stem`] of the host's library of each, and the features that are asked of it.
    pub(super) crates: BTreeSet<(String, Asked)>,
    /// The features to leave off for a GPU.
    pub(super) host_only: Names,
}

impl Listed {
    /// Reads the lists of the crate that this process is compiling.
    pub fn get(toolchain: &Toolchain) -> Result<Self> {
        let host = Host::current();
        let Project { package, .. } = &Project::read(toolchain, host, &super::manifest_path()?)?;
        let crates = device_dependencies(host, package)?.into_iter().map(|(_, library, asked)| (stem(&library), asked));
        Ok(Self { crates: crates.collect(), host_only: host_only_features(package)? })
    }
}

impl<'a> FromIterator<&'a Listed> for Listed {
    fn from_iter<I: IntoIterator<Item = &'a Listed>>(lists: I) -> Self {
        lists.into_iter().fold(Self::default(), |all, list| Self {
            crates: &all.crates | &list.crates,
            host_only: &all.host_only | &list.host_only,
        })
    }
}

/// Returns each device dependency of `package`: its name in the extern prelude, the host's library of it, and the
/// features that are asked of it.
///
/// A listed crate that this build lacks is optional, is only for tests, or is the crate being built. It is left out.
pub(super) fn device_dependencies(
    host: &Host,
    package: &cargo_metadata::Package,
) -> Result<Vec<(String, PathBuf, Asked)>> {
    let libraries = host.externs();
    let found = listed(package, "device-dependencies")?.into_iter().map(|name| find(host, &libraries, package, name));
    let found = found.collect::<Result<Vec<_>>>()?.into_iter().flatten();
    Ok(found.map(|(name, library, asked)| (name.to_owned(), library.clone(), asked)).collect())
}

/// Returns the features that `package` says to leave off for a GPU.
pub(super) fn host_only_features(package: &cargo_metadata::Package) -> Result<Names> {
    Ok(listed(package, HOST_ONLY)?.into_iter().map(str::to_owned).collect())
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
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Asked {
    pub default: bool,
    pub named: Names,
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
