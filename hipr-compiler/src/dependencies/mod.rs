//! Builds `hipr` and the device dependencies for one vendor, with a nested Cargo.

mod graph;
mod manifest;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Kind, digest, stamp};
use crate::dep_info::{DepInfo, Inputs};
use crate::error::{Context, Error, Result};
use crate::helper::SEARCH_VARIABLE;
use crate::host::Host;
use crate::sysroot::Sysroot;
use crate::{Toolchain, Vendor};
use manifest::{PROFILE, Plan};

/// Variables of Cargo's that say where packages come from. The rest describe the host build.
const KEPT_VARIABLES: [&str; 3] = ["CARGO_HOME", "CARGO_REGISTR", "CARGO_SOURCE"];

/// The crates that kernels can use, built for one vendor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dependencies {
    /// The extern prelude.
    pub externs: BTreeMap<String, PathBuf>,
    /// Every rlib.
    pub libraries: Vec<PathBuf>,
    pub search_path: Vec<PathBuf>,
    /// The sources and manifests of the packages that a user can edit.
    pub inputs: Inputs,
    /// Differs whenever the code in the libraries may.
    pub fingerprint: u64,
    /// Build products on both sides, which another build may replace or remove.
    stamps: Vec<(PathBuf, Option<u64>)>,
}

impl Dependencies {
    pub fn get(cache: &Cache, toolchain: &Toolchain, sysroot: &Sysroot, helper: &Path) -> Result<Self> {
        let host = Host::current();
        let package = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
        let package = package.ok_or_else(|| Error::new("a crate with kernels must be built by Cargo"))?;
        // Both vendors share the host's build scripts and macros.
        let target_folder = cache.folder(Kind::Cargo, stamp(&toolchain.program("rustc")))?;
        let key = (sysroot, &package, host.externs(), host.features(), host.checks());
        let is_fresh =
            |built: &Self| built.stamps.iter().all(|(path, old)| stamp(path) == *old) && built.inputs.are_unchanged();
        cache.get(Kind::Dependencies, key, is_fresh, |folder| {
            let (start, manifest) = (SystemTime::now(), package.join("Cargo.toml"));
            let plan = Plan::new(toolchain, host, &manifest)?;
            fs::write(folder.join("Cargo.toml"), &plan.manifest).context("write to", folder)?;
            fs::write(folder.join("lib.rs"), "#![no_std]").context("write to", folder)?;
            // It settles the versions that the host's libraries do not show, such as those of build dependencies.
            fs::write(folder.join("Cargo.lock"), &plan.lock).context("write to", folder)?;

            let mut cargo = cargo(toolchain, sysroot, "build", &target_folder);
            // The user's configuration says where packages come from, and Cargo finds it from its own folder.
            cargo.current_dir(&package).arg("--manifest-path").arg(folder.join("Cargo.toml"));
            cargo.args(["--profile", PROFILE, "--message-format=json", "-Zchecksum-freshness"]);
            cargo.env("RUSTC_WRAPPER", helper).env(SEARCH_VARIABLE, plan.macros.parent().unwrap_or(folder));
            let mut artifacts = build(&mut cargo, sysroot)?;
            artifacts.retain(|artifact| !artifact.manifest_path.starts_with(folder));
            let mut built = Self::new(&plan, &artifacts, sysroot, manifest)?;
            built.inputs.distrust_edits_since(start);
            Ok(built)
        })
    }

    fn new(plan: &Plan, artifacts: &[Artifact], sysroot: &Sysroot, manifest: PathBuf) -> Result<Self> {
        let (mut externs, mut libraries, mut inputs) = (BTreeMap::new(), Vec::new(), Inputs::default());
        let mut stamped = [&plan.host_libraries[..], std::slice::from_ref(&plan.macros)].concat();
        let mut search_path = Vec::from_iter(plan.macros.parent().map(Path::to_owned));
        inputs.add_file(manifest);
        inputs.add_file(plan.workspace.join("Cargo.toml"));
        let mut products = vec![(plan.macros.clone(), stamp(&plan.macros))];
        for artifact in artifacts {
            let Some(library) = library(artifact, sysroot) else { continue };
            let package = artifact.manifest_path.as_std_path().parent().unwrap_or(&plan.workspace);
            for (name, _) in plan.externs.iter().filter(|(_, folder)| *folder == package) {
                externs.insert(name.clone(), library.clone());
            }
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
        // Cargo reports in no fixed order, and the order of linking shows in an image.
        libraries.sort();
        search_path.sort();
        search_path.dedup();
        products.sort();
        let stamps = stamped.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        Ok(Self { fingerprint: digest((products, &externs)), externs, libraries, search_path, inputs, stamps })
    }
}

/// The file of a crate that was built for the GPU, or of a macro crate.
fn library(artifact: &Artifact, sysroot: &Sysroot) -> Option<PathBuf> {
    artifact.filenames.iter().map(PathBuf::from).find(|file| match file.extension() {
        Some(extension) if artifact.target.is_proc_macro() => extension == env::consts::DLL_EXTENSION,
        Some(extension) => extension == "rlib" && file.iter().any(|part| part == sysroot.vendor.dialect().triple),
        None => false,
    })
}

fn is_cargos(variable: &str) -> bool {
    variable.starts_with("CARGO") || variable == "OUT_DIR"
}

fn cargo_program(toolchain: &Toolchain) -> PathBuf {
    env::var_os("CARGO").map_or_else(|| toolchain.program("cargo"), PathBuf::from)
}

/// A Cargo command, such as `clippy`, that sees crates as a device build for `vendor` does.
///
/// It is offline, and builds in `target_folder`.
pub fn device_cargo(vendor: Vendor, subcommand: &str, target_folder: &Path) -> Result<Command> {
    let toolchain = Toolchain::find()?;
    let sysroot = Sysroot::get(&Cache::open(None)?, &toolchain, vendor)?;
    Ok(cargo(&toolchain, &sysroot, subcommand, target_folder))
}

/// A Cargo command for the GPU, which none of the host build's flags, wrappers or folders reach.
fn cargo(toolchain: &Toolchain, sysroot: &Sysroot, subcommand: &str, target_folder: &Path) -> Command {
    let mut cargo = Command::new(cargo_program(toolchain));
    let is_hosts = |name: &str| is_cargos(name) && !KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept));
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_hosts)) {
        cargo.env_remove(name);
    }
    cargo.args([subcommand, "--offline", "--target", sysroot.vendor.dialect().triple]).envs([
        ("RUSTC", toolchain.program("rustc").as_os_str()),
        ("RUSTC_BOOTSTRAP", OsStr::new("1")),
        // Unlike unset variables, empty ones override Cargo's configuration files.
        ("RUSTC_WRAPPER", OsStr::new("")),
        ("RUSTC_WORKSPACE_WRAPPER", OsStr::new("")),
        ("CARGO_INCREMENTAL", OsStr::new("0")),
        ("CARGO_ENCODED_RUSTFLAGS", OsStr::new(&sysroot.flags().join("\x1f"))),
        // With either left alone, the nested build can wait for a lock that the host build holds.
        ("CARGO_TARGET_DIR", target_folder.as_os_str()),
        ("CARGO_BUILD_BUILD_DIR", target_folder.as_os_str()),
    ]);
    cargo.env_remove("MAKEFLAGS");
    cargo
}

/// Runs Cargo, and returns what it built.
fn build(cargo: &mut Command, sysroot: &Sysroot) -> Result<Vec<Artifact>> {
    let output = cargo.output().context("run", cargo.get_program())?;
    let (mut artifacts, mut errors) = (Vec::new(), String::new());
    for message in Message::parse_stream(&output.stdout[..]).flatten() {
        match message {
            Message::CompilerArtifact(artifact) => artifacts.push(artifact),
            Message::CompilerMessage(message) if message.message.level == DiagnosticLevel::Error => {
                errors.extend(message.message.rendered.filter(|_| errors.len() < 4000));
            }
            _ => {}
        }
    }
    if output.status.success() {
        return Ok(artifacts);
    }
    let log = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(format!(
        "cannot build the device dependencies for {} GPUs, where `std` holds only `core` and the float methods:\n{errors}{}",
        sysroot.vendor.name(),
        log[log.find("error").unwrap_or(0)..].trim()
    )))
}
