//! Builds one module of kernels, from its source to an image for each target.
//!
//! The macros call [`build`], which runs [`build_for_vendor`] on one thread for each vendor. That takes these
//! steps, and skips the first four if the cache has the module's images:
//!
//! 1. [`libraries`] builds `core` and the device dependencies and checks the toolchain, unless that is cached.
//! 2. [`Root::compile`] runs rustc on the module, to make unoptimised bitcode. Read [`frontend::root`](root) next.
//! 3. [`helper::compile`] has the helper process turn the bitcode into code for each target. Meanwhile
//!    [`compare::alone`] makes those comparisons with the host that need only the module.
//! 4. [`store`] puts each image in the cache, from where the macros embed it.
//! 5. [`compare::with_host`] checks the module against the host's build of the whole crate.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, thread};

use hipr_target::{Image, Target, Vendor};
use serde::{Deserialize, Serialize};

use crate::backend::selection;
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, publish, stamp, touch};
use crate::error::{Context, Result};
use crate::frontend::compare::{self, cfg::Cfgs};
use crate::frontend::dep_info::Inputs;
use crate::frontend::dependencies::Dependencies;
use crate::frontend::host::Host;
use crate::frontend::root::{self, Root, Source};
use crate::helper;
use crate::pipeline::{self, Job};
use crate::probe::Prober;
use crate::process::{path_variable, progress};
use crate::request::{Build, ImageFile, Layouts, Request};
use crate::targets::{OVERRIDE_VARIABLE, TARGETS_VARIABLE, selected_targets};
use crate::toolchain::check::check_options;
use crate::toolchain::standard::Standard;
use crate::toolchain::sysroot::Sysroot;
use crate::toolchain::{SOURCE_VARIABLE, Toolchain};

/// The variable that names a folder for each module's optimised IR and assembly.
const DUMP_VARIABLE: &str = "HIPR_DUMP";

/// The result of building a module for one vendor, as the cache records it.
#[derive(Serialize, Deserialize)]
struct Record {
    images: Vec<ImageFile>,
    /// The checksums of the image files.
    checksums: Checksums,
    layouts: Vec<Layouts>,
    /// The files and environment variables that the build read.
    inputs: Inputs,
    /// The module's abridged MIR for this vendor, which [`compare::with_host`] compares with the host's.
    code: String,
}

/// Compiles a module for each of the [selected targets](selected_targets), or finds its images in the cache.
pub fn build(request: &Request) -> Result<Build> {
    let targets = selected_targets()?;
    let mut inputs = Inputs::default();
    let mut images = Vec::new();
    let mut layouts = Vec::new();
    if !targets.is_empty() {
        let toolchain = Toolchain::find()?;
        let beside_host = Host::current().search_path().first().map(|folder| folder.with_file_name("hipr"));
        let cache = Cache::open(beside_host)?;
        let toolchain = &toolchain;
        let cache = &cache;
        let records: Vec<_> = thread::scope(|scope| {
            let builds = targets.chunk_by(|a, b| a.vendor() == b.vendor());
            let builds: Vec<_> =
                builds.map(|targets| scope.spawn(|| build_for_vendor(cache, toolchain, targets, request))).collect();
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
    let variables = [TARGETS_VARIABLE, OVERRIDE_VARIABLE, SOURCE_VARIABLE, DUMP_VARIABLE, selection::OFF_VARIABLE]
        .map(str::to_owned)
        .into_iter()
        .chain(inputs.variables.into_keys());
    let files = inputs.files.into_iter().filter_map(|(path, content)| content.and(Some(path)));
    Ok(Build { images, layouts, watched_files: files.collect(), watched_variables: variables.collect() })
}

/// Builds a module for `targets`, which all have the same vendor, and checks that the host compiles the same program.
fn build_for_vendor(cache: &Cache, toolchain: &Toolchain, targets: &[Target], request: &Request) -> Result<Record> {
    let vendor = targets[0].vendor();
    let cfgs = Cfgs::get(cache, toolchain, vendor)?;
    let workarounds_off = selection::switched_off()?;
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

    // A cached module needs none of the libraries' files, so this look-up does not spend time on their checksums.
    let cached = unchecked_libraries(cache, toolchain, vendor).and_then(|dependencies| {
        Some((cache.peek(Kind::Module, (dependencies.fingerprint, own_key)).filter(is_fresh)?, dependencies))
    });
    let (mut record, dependencies) = if let Some(cached) = cached {
        cached
    } else {
        let (sysroot, dependencies) = libraries(cache, toolchain, vendor, &request.helper)?;
        let root = Root { source: Source { toolchain, dependencies, request }, sysroot, cfgs, has_std: false };
        let make = |folder: &Path| {
            let temporary = tempfile::tempdir_in(folder).context("write to", folder)?;
            let job = Job {
                targets: targets.iter().map(|target| target.name.to_owned()).collect(),
                dump: dump.as_ref().map(|folder| folder.join(&request.name)),
                workarounds_off: workarounds_off.clone(),
                ..Job::new(toolchain, sysroot, dependencies, temporary.path())
            };
            compile(cache, root, job, targets)
        };
        (cache.get(Kind::Module, (dependencies.fingerprint, own_key), is_fresh, make)?, dependencies)
    };
    let version = digest((dependencies.fingerprint, own_key, &record.inputs));
    let source = Source { toolchain, dependencies, request };
    compare::with_host(cache, &source, version, &record.inputs, &record.code, !record.layouts.is_empty())?;
    record.inputs.extend(dependencies.inputs.clone());
    Ok(record)
}

/// Returns the cache's record of the device dependencies, if it is up to date. The libraries' checksums are not
/// verified, so their files may be damaged.
fn unchecked_libraries(cache: &Cache, toolchain: &Toolchain, vendor: Vendor) -> Option<&'static Dependencies> {
    // Every module of a crate has the same dependencies, so their sources are read once.
    static SHARED: [OnceLock<Option<Dependencies>>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
    let find = || Dependencies::unchecked(cache, &Sysroot::unchecked(cache, toolchain, vendor).ok()?);
    SHARED[vendor as usize].get_or_init(find).as_ref()
}

/// Returns the sysroot and the device dependencies that modules are built against, and builds any that are missing, out
/// of date or damaged. It also checks that LLVM knows hipr's options, and that `core` behaves as hipr expects. All this
/// is done once for each vendor in a process.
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
        let dependencies = Dependencies::get(cache, toolchain, &sysroot, helper)?;
        Prober { cache, toolchain, sysroot: &sysroot, dependencies: &dependencies, helper }.check_core()?;
        Ok((sysroot, dependencies))
    });
    shared.as_ref().map_err(Clone::clone)
}

/// Compiles a module that is not in the cache: to bitcode with rustc, and then to each target's code with the helper.
fn compile(cache: &Cache, root: Root<'_>, mut job: Job, targets: &[Target]) -> Result<Record> {
    let (root, inputs) = compile_root(cache, root, &mut job)?;
    let helper = &root.source.request.helper;
    let what = format!("the kernels of `{}` for {}", root.source.request.name, job.targets.join(", "));
    let (layouts, code) = thread::scope(|scope| {
        let code = scope.spawn(|| compare::alone(&root, &inputs, &job.folder));
        let layouts = progress::during(&what, || helper::compile(helper, &job));
        (layouts, code.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    // A list of calls lacks the functions that rustc has inlined, so it is made again without that.
    let layouts = layouts.map_err(|error| {
        let again =
            || root.compile(&job.bitcode, &["-Zinline-mir=no"]).ok().and_then(|_| helper::compile(helper, &job).err());
        error.lists_calls.then(again).flatten().unwrap_or(error)
    });
    let (layouts, code) = (layouts?, code?);
    let images = targets.iter().map(|&target| {
        Ok(ImageFile { target: target.name.to_owned(), path: store(cache, target, &job.folder.join(target.name))? })
    });
    let images: Vec<_> = images.collect::<Result<_>>()?;
    let checksums = Checksums::of(images.iter().map(|image| image.path.clone()))?;
    Ok(Record { images, checksums, layouts, inputs, code })
}

/// Compiles a module to `job`'s bitcode. Returns the `root` that worked, and what rustc read.
///
/// Most modules need only `core`, so `std` is built and added to the job only for one that fails without it.
fn compile_root<'a>(cache: &Cache, root: Root<'a>, job: &mut Job) -> Result<(Root<'a>, Inputs)> {
    let Source { toolchain, dependencies, request } = root.source;
    if !dependencies.has_std {
        match root.compile(&job.bitcode, &[]) {
            Err(error) if error.rejected_by_rustc => root.check_for_host()?,
            inputs => return Ok((root, inputs?)),
        }
    }
    static SHARED: [OnceLock<Result<Vec<PathBuf>>>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
    let libraries = SHARED[job.vendor as usize].get_or_init(|| {
        let standard = Standard::get(cache, toolchain, root.sysroot)?;
        Prober { cache, toolchain, sysroot: root.sysroot, dependencies, helper: &request.helper }
            .check_std(&standard)?;
        Ok(standard.libraries())
    });
    job.libraries.extend(libraries.clone()?);
    let root = Root { has_std: true, ..root };
    Ok((root, root.compile(&job.bitcode, &[])?))
}

/// Makes an image from the file `code` by adding its header, and returns the image's path in the cache. The path is
/// derived from the image's bytes, so it never holds anything else.
fn store(cache: &Cache, target: Target, code: &Path) -> Result<PathBuf> {
    let code = fs::read(code).context("read", code)?;
    let image = [&Image { target, code: &code }.header()[..], &code].concat();
    let path = cache.folder(Kind::Images, &image)?.join(target.name);
    publish(&path, &image)?;
    Ok(path)
}
