//! One module of kernels, from source to images.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, thread};

use hipr_target::{Image, Target, Vendor};
use serde::{Deserialize, Serialize};

use crate::backend::selection;
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, publish, stamp, touch};
use crate::error::{Context, Result};
use crate::frontend::compare::cfg::Cfgs;
use crate::frontend::compare::{self};
use crate::frontend::dep_info::Inputs;
use crate::frontend::dependencies::Dependencies;
use crate::frontend::host::Host;
use crate::frontend::root::{self, Root, Source};
use crate::helper;
use crate::pipeline::{self, Job};
use crate::process::path_variable;
use crate::request::{Build, CRATE_NAME, ImageFile, Layouts, Request};
use crate::targets::{TARGETS_VARIABLE, selected_targets};
use crate::toolchain::check::check_options;
use crate::toolchain::sysroot::Sysroot;
use crate::toolchain::{SOURCE_VARIABLE, Toolchain};

/// The variable that names a folder for each module's optimised IR and assembly.
const DUMP_VARIABLE: &str = "HIPR_DUMP";

/// What one vendor's build of a module gave.
#[derive(Serialize, Deserialize)]
struct Record {
    images: Vec<ImageFile>,
    /// Those of the images.
    checksums: Checksums,
    layouts: Vec<Layouts>,
    inputs: Inputs,
    /// What [`compare::with_host`] needs to know of the module's code.
    code: String,
}

/// Compiles a module for every target.
pub fn build(request: &Request) -> Result<Build> {
    let targets = selected_targets()?;
    let mut inputs = Inputs::default();
    let (mut images, mut layouts) = (Vec::new(), Vec::new());
    if !targets.is_empty() {
        let toolchain = Toolchain::find()?;
        let beside_host = Host::current().search_path().first().map(|folder| folder.with_file_name("hipr"));
        let cache = Cache::open(beside_host)?;
        let (toolchain, cache) = (&toolchain, &cache);
        let records: Vec<_> = thread::scope(|scope| {
            let builds = targets.chunk_by(|a, b| a.vendor() == b.vendor());
            let builds: Vec<_> =
                builds.map(|targets| scope.spawn(|| for_vendor(cache, toolchain, targets, request))).collect();
            builds
                .into_iter()
                .map(|build| build.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        for record in records {
            let record = record?;
            images.extend(record.images);
            layouts.extend(record.layouts);
            inputs.extend(record.inputs);
        }
    }
    let variables = [TARGETS_VARIABLE, SOURCE_VARIABLE, DUMP_VARIABLE, selection::OFF_VARIABLE]
        .map(str::to_owned)
        .into_iter()
        .chain(inputs.variables.into_keys());
    let files = inputs.files.into_iter().filter_map(|(path, content)| content.and(Some(path)));
    Ok(Build { images, layouts, watched_files: files.collect(), watched_variables: variables.collect() })
}

fn for_vendor(cache: &Cache, toolchain: &Toolchain, targets: &[Target], request: &Request) -> Result<Record> {
    let vendor = targets[0].vendor();
    let (cfgs, workarounds_off) = (Cfgs::get(cache, toolchain, vendor)?, selection::switched_off()?);
    let host = Host::current();
    let settings = (targets, root::host_flags(host, request), cfgs, host.is_test(), &workarounds_off);
    let source = (env::current_dir().ok(), &request.path, &request.source, &request.macro_crates);
    let own_key = digest((settings, source));
    let dump = path_variable(DUMP_VARIABLE);
    if let Some(folder) = &dump {
        fs::create_dir_all(folder).context("make the folder in HIPR_DUMP,", folder)?;
    }
    let is_fresh = |record: &Record| {
        let is_kept = |image: &ImageFile| image.path.parent().is_some_and(|entry| touch(entry).is_ok());
        dump.is_none() && record.inputs.are_unchanged() && record.checksums.hold() && record.images.iter().all(is_kept)
    };

    // A module that is in the cache needs none of the libraries' files, so they are not read to check them.
    let cached = unchecked_libraries(cache, toolchain, vendor).and_then(|dependencies| {
        Some((cache.peek(Kind::Module, (dependencies.fingerprint, own_key)).filter(is_fresh)?, dependencies))
    });
    let (mut record, dependencies) = if let Some(cached) = cached {
        cached
    } else {
        let (sysroot, dependencies) = libraries(cache, toolchain, vendor, &request.helper)?;
        let root = Root { source: Source { toolchain, dependencies, request }, sysroot, cfgs };
        let make = |folder: &Path| {
            let scratch = tempfile::tempdir_in(folder).context("write to", folder)?;
            let job = Job {
                toolchain: toolchain.clone(),
                vendor,
                targets: targets.iter().map(|target| target.name.to_owned()).collect(),
                bitcode: scratch.path().join(CRATE_NAME).with_extension("bc"),
                libraries: dependencies.libraries.iter().cloned().chain(sysroot.libraries()).collect(),
                folder: scratch.path().to_owned(),
                dump: dump.as_ref().map(|folder| folder.join(&request.name)),
                only: None,
                workarounds_off: workarounds_off.clone(),
            };
            compile(cache, &root, &job, targets)
        };
        (cache.get(Kind::Module, (dependencies.fingerprint, own_key), is_fresh, make)?, dependencies)
    };
    let version = digest((dependencies.fingerprint, own_key, &record.inputs));
    let source = Source { toolchain, dependencies, request };
    compare::with_host(cache, &source, version, &record.inputs, &record.code, !record.layouts.is_empty())?;
    record.inputs.extend(dependencies.inputs.clone());
    Ok(record)
}

/// What the cache says of the device dependencies, if that is up to date. Their files may be damaged.
fn unchecked_libraries(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Option<&'static Dependencies> {
    // Every module of a crate has the same dependencies, so their sources are read once.
    static SHARED: [OnceLock<Option<Dependencies>>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
    let find = || Dependencies::unchecked(cache, &Sysroot::unchecked(cache, toolchain, vendor).ok()?);
    SHARED[vendor as usize].get_or_init(find).as_ref()
}

/// All that a module is built against, checked for damage and built again if need be.
fn libraries(
    cache: &Cache,
    toolchain: &Toolchain,
    vendor: Vendor,
    helper: &Path,
) -> Result<&'static (Sysroot, Dependencies)> {
    static SHARED: [OnceLock<Result<(Sysroot, Dependencies)>>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
    let shared = SHARED[vendor as usize].get_or_init(|| {
        let options: Vec<_> = pipeline::possible_options(vendor).collect();
        let key = (stamp(&toolchain.llvm()?), &options);
        cache.get(Kind::Checks, key, |()| true, |_| check_options(helper, toolchain, &options))?;
        let sysroot = Sysroot::get(cache, toolchain, vendor)?;
        Dependencies::get(cache, toolchain, &sysroot, helper).map(|dependencies| (sysroot, dependencies))
    });
    shared.as_ref().map_err(Clone::clone)
}

fn compile(cache: &Cache, root: &Root<'_>, job: &Job, targets: &[Target]) -> Result<Record> {
    let inputs = root.compile(&job.bitcode)?;
    let (layouts, code) = thread::scope(|scope| {
        let code = scope.spawn(|| compare::alone(root, &inputs, &job.folder));
        let layouts = helper::compile(&root.source.request.helper, job);
        (layouts, code.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (layouts, code) = (layouts?, code?);
    let images = targets.iter().map(|&target| {
        Ok(ImageFile { target: target.name.to_owned(), path: store(cache, target, &job.folder.join(target.name))? })
    });
    let images: Vec<_> = images.collect::<Result<_>>()?;
    let checksums = Checksums::of(images.iter().map(|image| image.path.clone()))?;
    Ok(Record { images, checksums, layouts, inputs, code })
}

/// Puts code in the cache behind its header, at a path that no other content ever has.
fn store(cache: &Cache, target: Target, code: &Path) -> Result<PathBuf> {
    let code = fs::read(code).context("read", code)?;
    let image = [&Image { target, code: &code }.header()[..], &code].concat();
    let path = cache.folder(Kind::Images, &image)?.join(target.name);
    publish(&path, &image)?;
    Ok(path)
}
