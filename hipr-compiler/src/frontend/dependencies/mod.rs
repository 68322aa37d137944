//! Builds `hipr` and the device dependencies for one vendor, with a nested Cargo.
//!
//! [`Dependencies::get`] leads through the steps. [`graph`] finds the sources that the host build compiled, and
//! [`manifest`] writes a package that depends on those same sources. [`features`] gives each crate the features that it
//! has on the host. After Cargo has run, [`products`] checks that it reused no damaged file.

mod features;
mod graph;
mod manifest;
mod products;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};
use hipr_target::Vendor;
use manifest::{PROFILE, Plan};
use serde::{Deserialize, Serialize};

use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, lock, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::host::Host;
use crate::toolchain::Toolchain;
use crate::toolchain::sysroot::Sysroot;

/// The variable that holds the folder of the host's `hipr_macros` library. The helper, as the nested Cargo's
/// `RUSTC_WRAPPER`, adds that folder to rustc's search path. The folder differs between projects, so putting it in
/// Cargo's flags would stop them from sharing builds.
pub(crate) const SEARCH_VARIABLE: &str = "HIPR_MACROS_FOLDER";

/// The prefixes of Cargo's variables that say where packages come from, which the nested Cargo keeps. Cargo's other
/// variables describe the host build, and are removed.
const KEPT_VARIABLES: [&str; 3] = ["CARGO_HOME", "CARGO_REGISTR", "CARGO_SOURCE"];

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
    /// The crates that both the host build and the device build have.
    crates: Vec<Crate>,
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
        cache.peek(Kind::Dependencies, Self::key(sysroot)).filter(Self::is_current)
    }

    fn key(sysroot: &Sysroot) -> impl Hash {
        let host = Host::current();
        (sysroot, env::var_os("CARGO_MANIFEST_DIR"), host.externs(), host.features(), host.checks())
    }

    /// Whether no library has been replaced and no input has changed since the dependencies were built.
    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, old)| stamp(path) == *old) && self.inputs.are_unchanged()
    }

    /// Whether kernels can use any crate besides `hipr`.
    pub fn has_listed_crates(&self) -> bool {
        self.externs.len() > 1
    }

    /// Returns the crate that has `file` among its sources.
    pub fn crate_of(&self, file: &Path) -> Option<&Crate> {
        let file = file.canonicalize().ok()?;
        self.crates.iter().find(|known| {
            let sources = DepInfo::of_library(&known.host).unwrap_or_default().files;
            sources.iter().any(|source| known.base.join(source).canonicalize().is_ok_and(|source| source == file))
        })
    }

    /// Returns the dependencies, after building them if they are missing, out of date or damaged.
    pub fn get(cache: &Cache, toolchain: &Toolchain, sysroot: &Sysroot, helper: &Path) -> Result<Self> {
        let host = Host::current();
        let package = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
        let package = package.ok_or_else(|| Error::new("a crate with kernels must be built by Cargo"))?;
        // Both vendors use one target folder, so that they share the build scripts and macros, which are built for the
        // host.
        let cargo_entry = cache.folder(Kind::Cargo, stamp(&toolchain.program("rustc")))?;
        let target_folder = cargo_entry.join("target");
        let is_fresh = |built: &Self| built.is_current() && built.checksums.hold();
        cache.get(Kind::Dependencies, Self::key(sysroot), is_fresh, |folder| {
            let start = SystemTime::now();
            let manifest = package.join("Cargo.toml");
            let mut plan = Plan::new(toolchain, host, &manifest)?;
            fs::write(folder.join("lib.rs"), "#![no_std]").context("write to", folder)?;
            // The lock file fixes the versions that the host's libraries do not show, such as those of build
            // dependencies.
            fs::write(folder.join("Cargo.lock"), &plan.lock).context("write to", folder)?;

            let macros_folder = plan.macros.parent().unwrap_or(folder).to_owned();
            let cargo = || {
                let mut cargo = cargo(toolchain, sysroot, "build", &target_folder);
                // The user's Cargo configuration says where packages come from, and Cargo looks for it from its working
                // folder.
                cargo.current_dir(&package).arg("--manifest-path").arg(folder.join("Cargo.toml"));
                cargo.args(["--profile", PROFILE, "--message-format=json", "-Zchecksum-freshness"]);
                cargo.env("RUSTC_WRAPPER", helper).env(SEARCH_VARIABLE, &macros_folder);
                cargo
            };
            loop {
                fs::write(folder.join("Cargo.toml"), plan.manifest()).context("write to", folder)?;
                if plan.features.settle(cargo)? {
                    break;
                }
            }
            let _lock = lock(&cargo_entry)?;
            let mut artifacts = build(&mut cargo(), sysroot).map_err(|error| plan.features.explain(error))?;
            artifacts.retain(|artifact| !artifact.manifest_path.starts_with(folder));
            let mut built = Self::new(&plan, &artifacts, sysroot, manifest)?;
            built.inputs.distrust_edits_since(start);
            Ok(built)
        })
    }

    /// Makes the record of a finished build from the `artifacts` that Cargo reported. `manifest` is the host crate's.
    fn new(plan: &Plan, artifacts: &[Artifact], sysroot: &Sysroot, manifest: PathBuf) -> Result<Self> {
        let mut externs = BTreeMap::new();
        let mut libraries = Vec::new();
        let mut inputs = Inputs::default();
        let mut stamped = [&plan.host_libraries[..], std::slice::from_ref(&plan.macros)].concat();
        let mut search_path = Vec::from_iter(plan.macros.parent().map(Path::to_owned));
        inputs.add_variable(features::HOST_ONLY_VARIABLE.to_owned());
        inputs.add_file(manifest);
        inputs.add_file(plan.workspace.join("Cargo.toml"));
        let mut products = vec![(plan.macros.clone(), stamp(&plan.macros))];
        let mut crates = Vec::new();
        let mut files = Vec::new();
        for artifact in artifacts {
            let Some(library) = library(artifact, sysroot) else { continue };
            let package = artifact.manifest_path.as_std_path().parent().unwrap_or(&plan.workspace);
            for (name, _) in plan.externs().filter(|(_, direct)| direct.folder == package) {
                externs.insert(name.clone(), library.clone());
            }
            if let Some((own, host)) = plan.host_packages.iter().find(|(own, _)| own.folder == package) {
                let base = own.workspace.clone().unwrap_or_default();
                crates.push(Crate { host: host.clone(), device: library.clone(), base });
            }
            files.extend(artifact.filenames.iter().map(PathBuf::from));
            let info = DepInfo::of_library(&library)?;
            if !graph::is_downloaded(package) {
                inputs.add_file(artifact.manifest_path.clone().into());
                info.files.into_iter().for_each(|file| inputs.add_file(package.join(file)));
            }
            let variables = info.variables.into_iter().filter(|name| !is_cargos(name));
            variables.for_each(|name| inputs.add_variable(name));
            search_path.extend(library.parent().map(Path::to_owned));
            stamped.push(library.clone());
            products.push((library.clone(), stamp(&library)));
            libraries.extend(Some(library).filter(|_| !artifact.target.is_proc_macro()));
        }
        // Cargo reports artifacts in no fixed order, and the order of linking affects an image's bytes.
        libraries.sort();
        search_path.sort();
        search_path.dedup();
        products.sort();
        let stamps = stamped.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        let fingerprint = digest((products, &externs));
        let checksums = Checksums::of(files)?;
        Ok(Self { externs, libraries, search_path, inputs, fingerprint, crates, checksums, stamps })
    }
}

/// Returns an artifact's rlib if it was built for the GPU, or its shared library if it is a procedural macro.
fn library(artifact: &Artifact, sysroot: &Sysroot) -> Option<PathBuf> {
    artifact.filenames.iter().map(PathBuf::from).find(|file| match file.extension() {
        Some(extension) if artifact.target.is_proc_macro() => extension == env::consts::DLL_EXTENSION,
        Some(extension) => extension == "rlib" && file.iter().any(|part| part == sysroot.vendor.triple()),
        None => false,
    })
}

/// Whether an environment variable is one that Cargo reads or sets.
fn is_cargos(variable: &str) -> bool {
    variable.starts_with("CARGO") || variable == "OUT_DIR"
}

fn cargo_program(toolchain: &Toolchain) -> PathBuf {
    env::var_os("CARGO").map_or_else(|| toolchain.program("cargo"), PathBuf::from)
}

/// Returns a command that runs a Cargo subcommand, such as `clippy`, with the target and the flags of a device build
/// for `vendor`.
///
/// The command is offline, and builds in `target_folder`.
pub fn device_cargo(vendor: Vendor, subcommand: &str, target_folder: &Path) -> Result<Command> {
    let toolchain = Toolchain::find()?;
    let sysroot = Sysroot::get(&Cache::open(None)?, &toolchain, vendor)?;
    Ok(cargo(&toolchain, &sysroot, subcommand, target_folder))
}

/// Returns a Cargo command that builds for the GPU. It inherits none of the host build's flags, wrappers or folders.
fn cargo(toolchain: &Toolchain, sysroot: &Sysroot, subcommand: &str, target_folder: &Path) -> Command {
    let mut cargo = Command::new(cargo_program(toolchain));
    let is_hosts = |name: &str| is_cargos(name) && !KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept));
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_hosts)) {
        cargo.env_remove(name);
    }
    cargo.args([subcommand, "--offline", "--target", sysroot.vendor.triple()]).envs([
        ("RUSTC", toolchain.program("rustc").as_os_str()),
        ("RUSTC_BOOTSTRAP", OsStr::new("1")),
        // Unlike unset variables, empty ones override Cargo's configuration files.
        ("RUSTC_WRAPPER", OsStr::new("")),
        ("RUSTC_WORKSPACE_WRAPPER", OsStr::new("")),
        ("CARGO_INCREMENTAL", OsStr::new("0")),
        // Cargo would not notice damage to its cache of rustc's version and target information.
        ("CARGO_CACHE_RUSTC_INFO", OsStr::new("0")),
        ("CARGO_ENCODED_RUSTFLAGS", OsStr::new(&sysroot.flags().join("\x1f"))),
        // Unless both folders are set, the nested build can wait for a lock that the host build holds.
        ("CARGO_TARGET_DIR", target_folder.as_os_str()),
        ("CARGO_BUILD_BUILD_DIR", target_folder.as_os_str()),
    ]);
    cargo.env_remove("MAKEFLAGS");
    cargo
}

/// Runs Cargo until a run reuses no damaged file, and returns the artifacts of that run.
fn build(cargo: &mut Command, sysroot: &Sysroot) -> Result<Vec<Artifact>> {
    // Several runs may be needed, since one that fails on a damaged file does not get as far as the next.
    let built = (0..16).find_map(|_| attempt(cargo, sysroot).transpose());
    built.unwrap_or_else(|| {
        Err(Error::new("files in hipr's cache keep changing after they are written: check its disk"))
    })
}

/// Runs Cargo once. Returns `None` if it reused a damaged file, whether or not it succeeded, after removing that file.
fn attempt(cargo: &mut Command, sysroot: &Sysroot) -> Result<Option<Vec<Artifact>>> {
    let output = cargo.output().context("run", cargo.get_program())?;
    let mut artifacts = Vec::new();
    let mut scripts = Vec::new();
    let mut errors = String::new();
    for message in Message::parse_stream(&output.stdout[..]).flatten() {
        match message {
            Message::CompilerArtifact(artifact) => artifacts.push(artifact),
            Message::BuildScriptExecuted(script) => scripts.push(script),
            Message::CompilerMessage(message) if message.message.level == DiagnosticLevel::Error => {
                errors.extend(message.message.rendered.filter(|_| errors.len() < 4000));
            }
            _ => {}
        }
    }
    if products::remove_damaged(&artifacts, &scripts)? {
        return Ok(None);
    }
    if output.status.success() {
        return Ok(Some(artifacts));
    }
    let log = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(format!(
        "cannot build the device dependencies for {} GPUs, where `std` holds only `core` and the float methods:\n{errors}{}",
        sysroot.vendor.name(),
        log[log.find("error").unwrap_or(0)..].trim()
    )))
}
