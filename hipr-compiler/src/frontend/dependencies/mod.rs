//! Builds `hipr` and the device dependencies for one vendor, with a nested Cargo.
//!
//! [`Dependencies::get`] leads through the steps. [`graph`] finds the sources that the host build compiled, and
//! [`manifest`] writes a package that depends on those same sources. [`features`] gives each crate the features that it
//! has on the host. Cargo runs rustc through [`wrapper`]. Afterwards [`products`] checks that it reused no damaged file,
//! and [`products::keep`] puts the libraries where no later run touches them. If it failed, [`advice`] says what to do.

mod advice;
mod features;
mod graph;
mod listed;
mod manifest;
mod prebuilt;
mod products;
mod project;
mod units;
pub(crate) mod wrapper;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};
use hipr_target::Vendor;
use serde::{Deserialize, Serialize};

use self::advice::Failure;
pub(crate) use self::listed::Listed;
use self::manifest::{PROFILE, Plan};
use self::units::UnitGraph;
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, lock, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::host::Host;
use crate::process::invoker::{Invoker, is_cargos};
use crate::process::progress;
use crate::toolchain::Toolchain;
use crate::toolchain::standard::{self, Standard};
use crate::toolchain::sysroot::Sysroot;

/// The crates that kernels can use, built for one vendor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dependencies {
    /// The library of each crate in the kernels' extern prelude, by the name that the crate has there.
    pub externs: BTreeMap<String, PathBuf>,
    /// The rlib of every crate that was built for the GPU, for the helper to link.
    pub libraries: Vec<PathBuf>,
    /// The folders in which rustc finds the dependencies of dependencies.
    pub search_path: Vec<PathBuf>,
    /// The sources and manifests of the packages that a user can edit, and the variables that the build read.
    pub inputs: Inputs,
    /// A digest that changes whenever the code in the libraries may have changed.
    pub fingerprint: u64,
    /// Whether the libraries were built with `alloc` and `std` at hand, and so may depend on them.
    pub has_std: bool,
    /// The crates that both the host build and the device build have.
    pub crates: Vec<Crate>,
    /// Whether kernels can use a crate that is not one of those that hipr is made of.
    pub has_listed_crates: bool,
    /// The checksums of the library files that a module's build reads.
    checksums: Checksums,
    /// The [`stamp`] of each library of the host or the GPU that another build may replace or remove.
    stamps: Vec<(PathBuf, Option<u64>)>,
}

/// The libraries of one crate, as built for the host and for the GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Crate {
    pub host: PathBuf,
    pub device: PathBuf,
    /// The folder that relative paths in the host library's dep-info start from.
    base: PathBuf,
}

impl Dependencies {
    /// Returns the cache's record of the dependencies if it is up to date, without verifying the libraries' checksums.
    pub fn unchecked(cache: &Cache, sysroot: &Sysroot) -> Option<Self> {
        cache.peek(Kind::Dependencies, Self::key(sysroot, &Listed::default())).filter(Self::is_current)
    }

    fn key<'a>(sysroot: &'a Sysroot, more: &'a Listed) -> impl Hash {
        let host = Host::current();
        (sysroot, env::var_os("CARGO_MANIFEST_DIR"), host.externs(), host.features(), host.checks(), more)
    }

    /// Whether no library has been replaced and no input has changed since the dependencies were built.
    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, old)| stamp(path) == *old) && self.inputs.are_unchanged()
    }

    /// Returns the crate that has `file` among its sources.
    pub fn crate_of(&self, file: &Path) -> Option<&Crate> {
        let file = file.canonicalize().ok()?;
        self.crates.iter().find(|known| {
            let sources = DepInfo::of_library(&known.host).unwrap_or_default().files;
            sources.iter().any(|source| known.base.join(source).canonicalize().is_ok_and(|source| source == file))
        })
    }

    /// Returns the dependencies, after building them if they are missing, out of date or damaged. They are those
    /// that the host crate lists, and `more`.
    pub fn get(cache: &Cache, toolchain: &Toolchain, sysroot: &Sysroot, helper: &Path, more: &Listed) -> Result<Self> {
        let host = Host::current();
        let manifest = manifest_path()?;
        // Both vendors use one target folder, so that they share the build scripts and macros, which are built for the
        // host.
        let cargo_entry = cache.folder(Kind::Cargo, stamp(&toolchain.program("rustc")))?;
        let target_folder = cargo_entry.join("target");
        let is_fresh = |built: &Self| built.is_current() && built.checksums.hold();
        cache.get(Kind::Dependencies, Self::key(sysroot, more), is_fresh, |folder| {
            let start = SystemTime::now();
            let mut plan = Plan::new(cache, toolchain, host, &manifest, more)?;
            fs::write(folder.join("lib.rs"), "#![no_std]").context("write to", folder)?;

            let macros_folder = plan.macros.parent().unwrap_or(folder).to_owned();
            let lock_text = plan.lock.clone();
            let cargo = |manifest: String| {
                // The lock file fixes the versions that the host's libraries do not show, such as those of build
                // dependencies.
                for (name, text) in [("Cargo.toml", &manifest), ("Cargo.lock", &lock_text)] {
                    fs::write(folder.join(name), text).context("write to", folder)?;
                }
                let mut cargo = cargo(toolchain, sysroot, "build", &target_folder, folder)?;
                cargo.arg("--manifest-path").arg(folder.join("Cargo.toml"));
                cargo.args(["--profile", PROFILE, "--message-format=json", "-Zchecksum-freshness"]);
                cargo.env("RUSTC_WRAPPER", helper).env(wrapper::SEARCH_VARIABLE, &macros_folder);
                cargo.env(wrapper::STD_VARIABLE, standard::facade(sysroot));
                Ok(cargo)
            };
            let resolve = |manifest| UnitGraph::of(cargo(manifest)?);
            loop {
                let manifest = plan.manifest();
                if plan.features.settle(|| resolve(manifest))? {
                    break;
                }
            }
            let names = Vec::from_iter(plan.externs().map(|(name, _)| name.as_str())).join(", ");
            let what = format!("{names} for {} GPUs", sysroot.vendor.name());
            let build_with = |has_std: bool| {
                if has_std {
                    Standard::get(cache, toolchain, sysroot)?;
                }
                let lock = lock(&cargo_entry)?;
                Ok((has_std, progress::during(&what, || build(&mut cargo(plan.manifest())?))?, lock))
            };
            // hipr's own packages need `std` only with features that few projects ask for.
            let (has_std, artifacts, _lock) = match build_with(plan.has_other_packages)? {
                (false, Err(_), lock) => {
                    drop(lock);
                    build_with(true)?
                }
                outcome => outcome,
            };
            let mut artifacts = artifacts.map_err(|failure| failure.explain(&plan, sysroot.vendor, resolve))?;
            artifacts.retain(|artifact| !artifact.manifest_path.starts_with(folder));
            let mut built = Self::new(cache, &plan, &artifacts, sysroot, has_std)?;
            built.inputs.distrust_edits_since(start);
            Ok(built)
        })
    }

    /// Makes the record of a finished build from the `artifacts` that Cargo reported. The caller must have kept other
    /// runs of Cargo out of its target folder since.
    fn new(cache: &Cache, plan: &Plan, artifacts: &[Artifact], sysroot: &Sysroot, has_std: bool) -> Result<Self> {
        let built = Vec::from_iter(artifacts.iter().filter_map(|it| Some((it, library(it, sysroot)?))));
        // Cargo reports artifacts in no fixed order.
        let versions = BTreeSet::from_iter(built.iter().map(|(_, library)| stamp(library)));
        let folder = cache.folder(Kind::Dependencies, &versions)?;
        let mut externs = BTreeMap::new();
        let mut libraries = Vec::new();
        let mut inputs = Inputs::default();
        let mut stamped = [&plan.host_libraries[..], std::slice::from_ref(&plan.macros)].concat();
        inputs.add_variable(features::HOST_ONLY_VARIABLE.to_owned());
        inputs.add_file(plan.manifest_path.clone());
        inputs.add_file(plan.workspace.join("Cargo.toml"));
        let mut crates = Vec::new();
        let mut files = Vec::new();
        for (artifact, original) in built {
            if !original.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'-')) {
                let message =
                    "this Cargo does not keep its builds of a library apart: update hipr, or use an earlier Rust";
                return Err(message).context("use", &original);
            }
            for file in &artifact.filenames {
                files.push(products::keep(file.as_ref(), &folder)?);
            }
            let library = folder.join(original.file_name().unwrap_or_default());
            let package = artifact.manifest_path.as_std_path().parent().unwrap_or(&plan.workspace);
            for (name, _) in plan.externs().filter(|(_, direct)| direct.folder == package) {
                externs.insert(name.clone(), library.clone());
            }
            if let Some((own, host)) = plan.host_packages.iter().find(|(own, _)| own.folder == package) {
                let base = own.workspace.clone().unwrap_or_default();
                crates.push(Crate { host: host.clone(), device: library.clone(), base });
            }
            let info = DepInfo::of_library(&original)?;
            if !graph::is_downloaded(package) {
                inputs.add_file(artifact.manifest_path.clone().into());
                info.files.into_iter().for_each(|file| inputs.add_file(package.join(file)));
            }
            let variables = info.variables.into_iter().filter(|name| !is_cargos(name));
            variables.for_each(|name| inputs.add_variable(name));
            stamped.push(library.clone());
            libraries.extend(Some(library).filter(|_| !artifact.target.is_proc_macro()));
        }
        // The order of linking affects an image's bytes.
        libraries.sort();
        let search_path = Vec::from_iter(plan.macros.parent().map(Path::to_owned).into_iter().chain([folder]));
        let stamps = stamped.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        let fingerprint = digest((versions, stamp(&plan.macros), &externs));
        let checksums = Checksums::of(files)?;
        let has_listed_crates = plan.has_other_packages;
        Ok(Self {
            externs,
            libraries,
            search_path,
            inputs,
            fingerprint,
            has_std,
            crates,
            has_listed_crates,
            checksums,
            stamps,
        })
    }
}

/// Returns the path of the host crate's manifest.
fn manifest_path() -> Result<PathBuf> {
    let package = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    Ok(package.ok_or_else(|| Error::new("a crate with kernels must be built by Cargo"))?.join("Cargo.toml"))
}

/// Returns an artifact's rlib if it was built for the GPU, or its shared library if it is a procedural macro.
fn library(artifact: &Artifact, sysroot: &Sysroot) -> Option<PathBuf> {
    artifact.filenames.iter().map(PathBuf::from).find(|file| match file.extension() {
        Some(extension) if artifact.target.is_proc_macro() => extension == env::consts::DLL_EXTENSION,
        Some(extension) => extension == "rlib" && file.iter().any(|part| part == sysroot.target()),
        None => false,
    })
}

/// Returns a command that runs a Cargo subcommand, such as `clippy`, with the target and the flags of a device build
/// for `vendor`.
///
/// The command is offline, and builds in `target_folder`.
pub fn device_cargo(vendor: Vendor, subcommand: &str, target_folder: &Path) -> Result<Command> {
    let toolchain = Toolchain::find()?;
    let sysroot = Sysroot::get(&Cache::open(None)?, &toolchain, vendor)?;
    cargo(&toolchain, &sysroot, subcommand, target_folder, target_folder)
}

/// Returns a Cargo command that builds for the GPU. It inherits none of the host build's flags, wrappers or folders.
/// Its own configuration is written to `folder`.
fn cargo(
    toolchain: &Toolchain,
    sysroot: &Sysroot,
    subcommand: &str,
    target_folder: &Path,
    folder: &Path,
) -> Result<Command> {
    let mut cargo = Invoker::current().cargo(toolchain.cargo(), subcommand, folder)?;
    cargo.args(["--target", sysroot.target()]).envs([
        ("RUSTC", toolchain.program("rustc").as_os_str()),
        ("RUSTC_BOOTSTRAP", OsStr::new("1")),
        // This puts a hash in the name of a library that is also a `cdylib`, so that two projects cannot share a file.
        ("__CARGO_DEFAULT_LIB_METADATA", OsStr::new("hipr")),
        ("CARGO_INCREMENTAL", OsStr::new("0")),
        // Cargo would not notice damage to its cache of rustc's version and target information.
        ("CARGO_CACHE_RUSTC_INFO", OsStr::new("0")),
        ("CARGO_ENCODED_RUSTFLAGS", OsStr::new(&sysroot.flags().join("\x1f"))),
        // Unless both folders are set, the nested build can wait for a lock that the host build holds.
        ("CARGO_TARGET_DIR", target_folder.as_os_str()),
        ("CARGO_BUILD_BUILD_DIR", target_folder.as_os_str()),
    ]);
    Ok(cargo)
}

/// Runs Cargo until a run reuses no damaged file, and returns the artifacts of that run, or why it failed.
fn build(cargo: &mut Command) -> Result<Result<Vec<Artifact>, Failure>> {
    // Several runs may be needed, since one that fails on a damaged file does not get as far as the next.
    let built = (0..16).find_map(|_| attempt(cargo).transpose());
    built.unwrap_or_else(|| {
        Err(Error::new("files in hipr's cache keep changing after they are written: check its disk"))
    })
}

/// Runs Cargo once. Returns `None` if it reused a damaged file, whether or not it succeeded, after removing that file.
fn attempt(cargo: &mut Command) -> Result<Option<Result<Vec<Artifact>, Failure>>> {
    let output = cargo.output().context("run", cargo.get_program())?;
    let mut artifacts = Vec::new();
    let mut scripts = Vec::new();
    let mut diagnostic = None;
    for message in Message::parse_stream(&output.stdout[..]).flatten() {
        match message {
            Message::CompilerArtifact(artifact) => artifacts.push(artifact),
            Message::BuildScriptExecuted(script) => scripts.push(script),
            Message::CompilerMessage(message) if message.message.level == DiagnosticLevel::Error => {
                diagnostic = diagnostic.or(message.message.rendered);
            }
            _ => {}
        }
    }
    if products::remove_damaged(&artifacts, &scripts)? {
        return Ok(None);
    }
    let failure = || Failure { diagnostic, log: String::from_utf8_lossy(&output.stderr).into_owned() };
    Ok(Some(if output.status.success() { Ok(artifacts) } else { Err(failure()) }))
}
