//! The helper's work: from one vendor's unoptimised bitcode to an image for each target.

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, ptr, thread};

use hipr_target::{Target, Vendor};
use serde::{Deserialize, Serialize};

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::backend::{self, Codegen, selection};
use crate::error::{Context as _, Result};
use crate::llvm::api::{self, Context, Machine, Module};
use crate::llvm::ir::{self, Linkage};
use crate::passes::entry::{self, ENTRY_PREFIX, Kernel, RUN_PREFIX};
use crate::passes::link::{self, Libraries};
use crate::passes::{address, check, divergence, guard, half, marker, panic, platform, shared_fill};
use crate::request::Layouts;
use crate::targets;
use crate::toolchain::Toolchain;

const OPTIONS: &[&CStr] = &[
    // The default leaves rolled even an 8-step loop over a tile, whose array must then be on the stack.
    c"-unroll-threshold=2000",
    // A local array would take shared memory that the kernel did not ask for, and read the dispatch packet.
    c"-disable-promote-alloca-to-lds",
    // What only a panic needs must not be worked out before every loop.
    c"-disable-hoisting-to-hotter-blocks=all",
    // Entries say what does not alias. Copying each helper's own claims at every level takes most of the inliner's time.
    c"-enable-noalias-to-md-conversion=false",
];

/// By default this pass fails unless one round was enough, which is meant for LLVM's own tests.
const INSTCOMBINE: &str = "instcombine<no-verify-fixpoint>";

/// LLVM recurses deeply on large functions.
const STACK_BYTES: usize = 64 << 20;

/// What the helper is asked to do.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub toolchain: Toolchain,
    #[serde(with = "SerdeVendor")]
    pub vendor: Vendor,
    /// With none, the helper only lists the kernels.
    pub targets: Vec<String>,
    /// The kernels' crate.
    pub bitcode: PathBuf,
    pub libraries: Vec<PathBuf>,
    /// Where each image goes, under its target's name.
    pub folder: PathBuf,
    /// Where to write each target's optimised IR and assembly, less the target's name and the extension.
    pub dump: Option<PathBuf>,
    /// The one kernel to build, in the search for the one that LLVM fails on.
    pub only: Option<String>,
    /// The names of the workarounds to leave out.
    pub workarounds_off: Vec<String>,
}

/// Lets serde write a [`Vendor`], whose crate has no dependencies.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Vendor")]
enum SerdeVendor {
    Amd,
    Nvidia,
}

impl Job {
    /// The workarounds of this job, in the order that they apply.
    pub fn workarounds(&self) -> impl Iterator<Item = &'static Workaround> {
        selection::active(self.vendor, &self.workarounds_off)
    }
}

/// Every option that LLVM may be given for a vendor.
pub(crate) fn possible_options(vendor: Vendor) -> impl Iterator<Item = &'static CStr> {
    let workarounds = selection::active(vendor, &[]).flat_map(Workaround::possible_options);
    OPTIONS.iter().chain(backend::of(vendor).options()).chain(workarounds).copied()
}

/// Gives LLVM options and no work. The library has both back ends' options, whichever is started.
pub(crate) fn try_options(library: &Path, options: &[CString]) -> Result<()> {
    api::open(library, Vendor::Amd)?;
    set_options(options.iter().map(CString::as_c_str));
    Ok(())
}

pub(crate) fn compile(job: &Job) -> Result<Vec<Layouts>> {
    api::open(&job.toolchain.llvm()?, job.vendor)?;
    api::InstallFatalErrorHandler(ir::fail);
    set_options(OPTIONS.iter().chain(backend::of(job.vendor).options()).copied());

    let (kernels, bitcode) = on_thread(&format!("{} GPUs", job.vendor.name()), || {
        let module = Context::new().parse(&fs::read(&job.bitcode).context("read", &job.bitcode)?)?;
        let mut kernels = Kernel::all(module)?;
        kernels.retain(|kernel| job.only.as_ref().is_none_or(|only| *only == kernel.symbol));
        let bitcode = if job.targets.is_empty() { Vec::new() } else { for_vendor(job, module, &kernels)? };
        set_options(job.workarounds().flat_map(|workaround| workaround.options_for(module)).copied());
        Ok((kernels, bitcode))
    })?;

    let queue = Mutex::new(job.targets.iter());
    let work = || {
        let next = || queue.lock().expect("no worker panics with the lock").next();
        std::iter::from_fn(next)
            .try_for_each(|name| on_thread(name, || for_target(job, &bitcode, &kernels, targets::named(name)?)))
    };
    let workers = thread::available_parallelism().map_or(1, usize::from).min(job.targets.len());
    thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;

    let vendor = job.vendor.name();
    let layouts =
        |kernel: Kernel| Layouts { symbol: kernel.symbol, vendor: vendor.to_owned(), parameters: kernel.layouts };
    Ok(kernels.into_iter().map(layouts).collect())
}

/// Options hold for the whole process, so no other thread may be using LLVM.
fn set_options<'a>(options: impl IntoIterator<Item = &'a CStr>) {
    let words: Vec<_> = [c"hipr"].into_iter().chain(options).map(CStr::as_ptr).collect();
    api::ParseCommandLineOptions(words.len() as i32, words.as_ptr(), ptr::null());
}

/// Runs LLVM on a large stack, on a thread whose name its fatal errors show.
fn on_thread<T: Send>(name: &str, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.context("start a thread for", name)?.join().expect("a worker panicked")
    })
}

/// All that a vendor's targets have in common: linking, checking, and inlining everything into the entries.
fn for_vendor(job: &Job, module: Module, kernels: &[Kernel]) -> Result<Vec<u8>> {
    let backend = backend::of(job.vendor);
    let is_run = |name: &str| kernels.iter().any(|kernel| name.strip_prefix(RUN_PREFIX) == Some(&kernel.symbol));
    let is_called_later = |name: &str| name == backend.panic_exit() || name == guard::GUARD || marker::is_routine(name);
    let mut libraries = Libraries::read(&job.libraries)?;
    link::strip(module, is_run);
    guard::declare(module);
    libraries.link_into(module);
    panic::redirect(module);
    link::call_missing_operations(module);
    marker::declare_routines(module);
    libraries.link_into(module);
    // What was linked for the first time just now may panic too.
    panic::redirect(module);
    half::redirect(module);
    libraries.link_into(module);
    link::strip(module, |name| is_run(name) || is_called_later(name));
    check::shared_state(module)?;

    platform::define(module)?;
    platform::prepare(module);
    entry::define(module, kernels, job.vendor)?;
    link::strip(module, |name| name.starts_with(ENTRY_PREFIX) || is_called_later(name));
    panic::keep_apart(module, backend.panic_exit());
    backend.after_linking(module);
    module.verify()?;

    // `for` gets each item through an `Option`. Unless that test is threaded before anything makes it a `select`, the
    // loop has no trip count and is not unrolled. Given a GPU the pass does nothing, so it is given no machine. It
    // copies no convergent call.
    // Left in place, its analysis would be updated for every value that the inliner deletes later.
    let thread = "sroa,early-cse,jump-threading,invalidate<lazy-value-info>";
    module.run(&format!("cgscc(inline<only-mandatory>,function({thread})),globaldce"), None);
    entry::supply_to_entries(module, kernels, job.vendor);
    job.workarounds().for_each(|workaround| workaround.prepare(module));
    // Some tests can be threaded only once their iterator has left memory. O3 would copy loops for their conditions.
    module.run("thinlto-pre-link<O2>", None);
    entry::supply_to_entries(module, kernels, job.vendor);
    address::restore_facts(module);
    Ok(module.bitcode())
}

fn for_target(job: &Job, bitcode: &[u8], kernels: &[Kernel], target: Target) -> Result<()> {
    let module = Context::new().parse(bitcode)?;
    let machine = Machine::new(target.vendor().triple(), target.name, target.llvm_features)?;
    let backend = backend::of(target.vendor());
    platform::specialise(module, target);
    if !marker::LANES.calls(module).is_empty() {
        module.run(&format!("function(sccp,{INSTCOMBINE},simplifycfg)"), Some(machine));
    }
    divergence::insert_checks(module, kernels, target);
    module.run("always-inline", Some(machine));
    entry::supply_to_entries(module, kernels, target.vendor());
    module.run("default<O3>", Some(machine));
    if address::restore_facts(module) {
        module.run(&format!("function({INSTCOMBINE},simplifycfg,sroa,{INSTCOMBINE})"), Some(machine));
    }
    check::definitions(module)?;
    check::stack(module, kernels)?;
    shared_fill::resolve(module, kernels, target.vendor());
    guard::insert(module, kernels)?;

    backend.after_optimising(module, machine)?;
    entry::supply_to_entries(module, kernels, target.vendor());
    entry::supply_to_callees(module, kernels)?;
    backend.before_last_inlining(module, target)?;
    module.run(&format!("always-inline,function(lower-expect,sccp,{INSTCOMBINE}),globaldce"), Some(machine));
    backend.finish(module, machine, kernels)?;
    let opaque = Opaque::new(module, target, machine);
    job.workarounds().try_for_each(|workaround| workaround.apply(&opaque))?;
    name_symbols(module, kernels);
    module.verify()?;
    let codegen = Codegen { toolchain: &job.toolchain, target, machine, workarounds: job.workarounds().collect() };
    if let Some(stem) = &job.dump {
        // Generating code changes a module, so the assembly comes from a copy.
        let assembly = codegen.assembly(Context::new().parse(&module.bitcode())?)?;
        for (extension, text) in [("ll", module.text()), ("s", assembly)] {
            let path = stem.with_extension(format!("{}.{extension}", target.name));
            fs::write(&path, text).context("write", &path)?;
        }
    }
    backend.write_code(module, &codegen, &job.folder.join(target.name))
}

/// Gives entries their symbols, and all else a number, since rustc's names vary with where the sources lie.
fn name_symbols(module: Module, kernels: &[Kernel]) {
    let is_private =
        |global: &api::Value| global.is_defined() && !global.has_linkage(Linkage::External) && !global.is_intrinsic();
    for (index, global) in module.globals().filter(is_private).enumerate() {
        global.rename(&format!("hipr${index}"));
    }
    for kernel in kernels {
        kernel.entry(module).rename(&kernel.symbol);
    }
}
