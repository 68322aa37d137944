//! Builds one module of kernels, from its source to an image for each target.
//!
//! The macros call [`build`], which runs [`build_for_vendor`] on one thread for each vendor. That takes these
//! steps, and skips the first four if the cache has the module's images:
//!
//! 1. [`libraries`] builds `core` and the device dependencies and checks the toolchain, unless that is cached.
//! 2. [`Root::compile`] runs rustc on the module, to make unoptimised bitcode. Read [`frontend::root`](crate::frontend::root) next.
//! 3. [`helper::compile`] has the helper process turn the bitcode into code for each target. Meanwhile
//!    [`compare::alone`] makes those comparisons with the host that need only the module.
//! 4. [`store`] puts each image in the cache, from where the macros embed it.
//! 5. [`compare::with_host`] checks the module against the host's build of the whole crate.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, fs, thread};

use hipr_target::{Image, Target, Vendor};
use serde::{Deserialize, Serialize};

use crate::backend::selection;
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, publish, stamp, touch};
use crate::error::{Context, Result};
use crate::frontend::compare::{self, cfg::Cfgs};
use crate::frontend::dep_info::Inputs;
use crate::frontend::dependencies::{Dependencies, Listed};
use crate::frontend::host::Host;
use crate::frontend::root::{Root, Source};
use crate::helper;
use crate::pipeline::{self, Compiled, Job};
use crate::probe::Prober;
use crate::process::{join, path_variable, progress};
use crate::request::{Build, ImageFile, Layouts, Request};
use crate::targets::{OVERRIDE_VARIABLE, TARGETS_VARIABLE, matrix_targets, named, selected_targets};
use crate::toolchain::check::check_options;
use crate::toolchain::standard::Standard;
use crate::toolchain::sysroot::Sysroot;
use crate::toolchain::{SOURCE_VARIABLE, Toolchain};

/// The variable that names a folder for each module's optimised IR and assembly.
const DUMP_VARIABLE: &str = "HIPR_DUMP";

/// The result of building a module for one vendor, as the cache records it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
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
///
/// Returns `None` if the module cannot be compiled alone, so that it is for [`build_joined`](crate::build_joined).
pub fn build(request: &Request) -> Result<Option<Build>> {
    let targets = selected_targets()?;
    if targets.is_empty() {
        return Ok(Some(Build::for_cpu()));
    }
    let (toolchain, cache) = (&Toolchain::find()?, &open_cache()?);
    // A module that rustc has rejected is not tried alone again, until it or the manifest changes.
    let manifest = path_variable("CARGO_MANIFEST_DIR").and_then(|folder| stamp(&folder.join("Cargo.toml")));
    let key = ("joined", &request.path, &request.source, Host::current().externs(), manifest);
    let is_all_in_key = request.path.is_file() && !request.source.contains("include");
    if cache.peek::<()>(Kind::Checks, &key).is_some() {
        return Ok(None);
    }
    match for_each_vendor(&targets, |targets| build_for_vendor(cache, toolchain, targets, request)) {
        Err(error) if error.is_beyond_module && error.rejected_by_rustc && is_all_in_key => {
            cache.get(Kind::Checks, &key, |()| true, |_| Ok(())).map(|()| None)
        }
        Err(error) if error.is_beyond_module => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(crate) fn open_cache() -> Result<Cache> {
    Cache::open(Host::current().search_path().first().map(|folder| folder.with_file_name("hipr")))
}

impl Build {
    /// A build with no images.
    pub(crate) fn for_cpu() -> Self {
        let variables = [TARGETS_VARIABLE, OVERRIDE_VARIABLE, SOURCE_VARIABLE, DUMP_VARIABLE, selection::OFF_VARIABLE];
        let watched_variables = variables.map(str::to_owned).into();
        Self {
            is_for_gpus: false,
            images: Vec::new(),
            layouts: Vec::new(),
            watched_files: Vec::new(),
            watched_variables,
        }
    }
}

/// Runs `build` on one thread for the `targets` of each vendor, and joins the results.
pub(crate) fn for_each_vendor(targets: &[Target], build: impl Fn(&[Target]) -> Result<Record> + Sync) -> Result<Build> {
    let records: Vec<_> = thread::scope(|scope| {
        let builds = targets.chunk_by(|a, b| a.vendor() == b.vendor());
        let builds: Vec<_> = builds.map(|targets| scope.spawn(|| build(targets))).collect();
        builds.into_iter().map(join).collect()
    });
    let mut build = Build { is_for_gpus: true, ..Build::for_cpu() };
    let mut inputs = Inputs::default();
    for record in records {
        let record = record?;
        build.images.extend(record.images);
        build.layouts.extend(record.layouts);
        inputs.extend(record.inputs);
    }
    build.watched_variables.extend(inputs.variables.into_keys());
    build.watched_files.extend(inputs.files.into_iter().filter_map(|(path, content)| content.and(Some(path))));
    Ok(build)
}

/// Builds a module for `targets`, which all have the same vendor, and checks that the host compiles the same program.
fn build_for_vendor(cache: &Cache, toolchain: &Toolchain, targets: &[Target], request: &Request) -> Result<Record> {
    let vendor = targets[0].vendor();
    let cfgs = Cfgs::get(cache, toolchain, vendor)?;
    // A cached module needs none of the libraries' files, so this look-up does not spend time on their checksums.
    if let Some(dependencies) = unchecked_libraries(cache, toolchain, vendor) {
        let source = Source { toolchain, dependencies, request, slice: None };
        let key = key(&source, cfgs, targets)?;
        if let Some(record) = cache.peek(Kind::Module, key).filter(Record::is_fresh) {
            return record.compared(cache, &source, key);
        }
    }
    let (sysroot, dependencies) = libraries(cache, toolchain, vendor, &request.helper, &Listed::default())?;
    let source = Source { toolchain, dependencies, request, slice: None };
    build_root(cache, Root { source, sysroot, cfgs, has_std: false }, targets)
}

/// Like [`build_for_vendor`], for a module or a slice whose libraries have been built.
pub(crate) fn build_root(cache: &Cache, root: Root<'_>, targets: &[Target]) -> Result<Record> {
    let Source { toolchain, dependencies, request, slice } = root.source;
    let key = key(&root.source, root.cfgs, targets)?;
    let make = |folder: &Path| {
        let temporary = tempfile::tempdir_in(folder).context("write to", folder)?;
        let dump = path_variable(DUMP_VARIABLE);
        if let Some(folder) = &dump {
            fs::create_dir_all(folder).context("make the folder in HIPR_DUMP,", folder)?;
            if slice.is_some() {
                let path = folder.join(format!("{}.rs", request.name));
                fs::write(&path, &request.source).context("write", path)?;
            }
        }
        let mut job = Job {
            targets: targets.iter().map(|target| target.name.to_owned()).collect(),
            matrix_targets: matrix_names(root.sysroot.vendor),
            dump: dump.map(|folder| folder.join(&request.name)),
            workarounds_off: selection::switched_off()?,
            ..Job::new(toolchain, root.sysroot, dependencies, temporary.path())
        };
        job.libraries.extend(slice.iter().flat_map(|slice| &slice.libraries).map(|[_, device]| device.clone()));
        compile(cache, root, job)
    };
    cache.get(Kind::Module, key, Record::is_fresh, make)?.compared(cache, &root.source, key)
}

/// Returns the names of a vendor's [matrix targets](matrix_targets).
fn matrix_names(vendor: Vendor) -> Vec<String> {
    matrix_targets().iter().filter(|target| target.vendor() == vendor).map(|target| target.name.to_owned()).collect()
}

/// Returns the cache's key for the record of a module.
fn key(source: &Source<'_>, cfgs: &Cfgs, targets: &[Target]) -> Result<u64> {
    let Source { dependencies, request, slice, .. } = source;
    let targets = (targets, matrix_names(targets[0].vendor()));
    let settings = (targets, source.flags(), cfgs, Host::current().is_test(), selection::switched_off()?);
    let libraries = Vec::from_iter(slice.iter().flat_map(|slice| &slice.libraries).map(|[_, device]| stamp(device)));
    let text = (env::current_dir().ok(), &request.path, &request.source, &request.macro_crates, slice);
    Ok(digest((dependencies.fingerprint, libraries, settings, text)))
}

impl Record {
    fn is_fresh(&self) -> bool {
        let is_kept = |image: &ImageFile| image.path.parent().is_some_and(|entry| touch(entry).is_ok());
        let is_dumped = path_variable(DUMP_VARIABLE).is_some();
        !is_dumped && self.inputs.are_unchanged() && self.checksums.hold() && self.images.iter().all(is_kept)
    }

    /// Compares the module that has this record and this `key` with the host's. Returns the record with all the inputs
    /// that Cargo must watch.
    fn compared(mut self, cache: &Cache, source: &Source<'_>, key: u64) -> Result<Self> {
        let version = digest((key, &self.inputs));
        compare::with_host(cache, source, version, &self.inputs, &self.code, !self.layouts.is_empty())?;
        self.inputs.files.retain(|file, _| !cache.holds(file));
        self.inputs.extend(source.dependencies.inputs.clone());
        Ok(self)
    }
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
/// is done once in a process for each vendor, and for each set of crates that are wanted besides the listed ones: `more`.
pub(crate) fn libraries(
    cache: &Cache,
    toolchain: &Toolchain,
    vendor: Vendor,
    helper: &Path,
    more: &Listed,
) -> Result<&'static (Sysroot, Dependencies)> {
    type Known = Vec<(Listed, &'static Result<(Sysroot, Dependencies)>)>;
    static SHARED: [Mutex<Known>; Vendor::ALL.len()] = [const { Mutex::new(Vec::new()) }; _];
    let build = || {
        let options: Vec<_> = pipeline::possible_options(vendor).collect();
        let key = (stamp(&toolchain.llvm()?), &options);
        cache.get(Kind::Checks, key, |()| true, |_| check_options(helper, toolchain, &options))?;
        let sysroot = Sysroot::get(cache, toolchain, vendor)?;
        let dependencies = Dependencies::get(cache, toolchain, &sysroot, helper, more)?;
        Prober { cache, toolchain, sysroot: &sysroot, dependencies: &dependencies, helper }.check_core()?;
        Ok((sysroot, dependencies))
    };
    let mut known = SHARED[vendor as usize].lock().unwrap_or_else(PoisonError::into_inner);
    let shared = known.iter().find(|(listed, _)| listed == more).map(|(_, shared)| *shared).unwrap_or_else(|| {
        known.push((more.clone(), Box::leak(Box::new(build()))));
        known[known.len() - 1].1
    });
    shared.as_ref().map_err(Clone::clone)
}

/// Compiles a module that is not in the cache: to bitcode with rustc, and then to each target's code with the helper.
fn compile(cache: &Cache, root: Root<'_>, mut job: Job) -> Result<Record> {
    let (root, inputs) = compile_root(cache, root, &mut job)?;
    let helper = &root.source.request.helper;
    let what = format!("the kernels of `{}` for {}", root.source.request.name, job.targets.join(", "));
    // A slice with no instances is compiled only to be compared.
    if root.source.slice.is_some() && !root.source.request.source.contains("::hipr::instantiate!") {
        let code = compare::alone(&root, &inputs, &job.folder)?;
        return Ok(Record { images: Vec::new(), checksums: Checksums::of([])?, layouts: Vec::new(), inputs, code });
    }
    let (compiled, code) = thread::scope(|scope| {
        let code = scope.spawn(|| compare::alone(&root, &inputs, &job.folder));
        let compiled = progress::during(&what, || helper::compile(helper, &job));
        (compiled, join(code))
    });
    // A list of calls lacks the functions that rustc has inlined, so it is made again without that.
    let compiled = compiled.map_err(|error| {
        let again =
            || root.compile(&job.bitcode, &["-Zinline-mir=no"]).ok().and_then(|_| helper::compile(helper, &job).err());
        error.lists_calls.then(again).flatten().unwrap_or(error)
    });
    let (Compiled { layouts, targets }, code) = (compiled?, code?);
    let images = targets
        .into_iter()
        .map(|target| Ok(ImageFile { path: store(cache, named(&target)?, &job.folder.join(&target))?, target }));
    let images: Vec<_> = images.collect::<Result<_>>()?;
    let checksums = Checksums::of(images.iter().map(|image| image.path.clone()))?;
    Ok(Record { images, checksums, layouts, inputs, code })
}

/// Compiles a module to `job`'s bitcode. Returns the `root` that worked, and what rustc read.
///
/// Most modules need only `core`, so `std` is built and added to the job only for one that fails without it.
fn compile_root<'a>(cache: &Cache, root: Root<'a>, job: &mut Job) -> Result<(Root<'a>, Inputs)> {
    if !root.source.links_std() {
        match root.compile(&job.bitcode, &[]) {
            Err(error) if error.rejected_by_rustc => root.check_for_host()?,
            inputs => return Ok((root, inputs?)),
        }
    }
    job.libraries.extend(standard_libraries(cache, &root)?);
    let root = Root { has_std: true, ..root };
    Ok((root, root.compile(&job.bitcode, &[])?))
}

/// Builds and checks `std` for the vendor of `root`, unless that is cached, and returns its libraries.
pub(crate) fn standard_libraries(cache: &Cache, root: &Root<'_>) -> Result<Vec<PathBuf>> {
    static SHARED: [OnceLock<Result<Vec<PathBuf>>>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
    let Source { toolchain, dependencies, request, .. } = root.source;
    let libraries = SHARED[root.sysroot.vendor as usize].get_or_init(|| {
        let standard = Standard::get(cache, toolchain, root.sysroot)?;
        Prober { cache, toolchain, sysroot: root.sysroot, dependencies, helper: &request.helper }
            .check_std(&standard)?;
        Ok(standard.libraries())
    });
    libraries.clone()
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
