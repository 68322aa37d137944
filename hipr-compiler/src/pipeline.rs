//! The helper's work: it turns one vendor's unoptimised bitcode into the code of an image for each target.
//!
//! [`compile`] is the way in. It runs [`for_vendor`] once, to link the kernels and inline everything into their
//! entries, and then [`for_target`] for each target, in parallel, to optimise the result and generate code. The steps
//! that both vendors share are in [`passes`](crate::passes). The others are methods of [`Backend`](backend::Backend).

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
use crate::frontend::dependencies::Dependencies;
use crate::llvm::api::{self, Context, Module, TargetMachine};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{self, INSTCOMBINE, Linkage};
use crate::passes::entry::{self, ENTRY_PREFIX, Kernel, RUN_PREFIX};
use crate::passes::link::{self, Libraries};
use crate::passes::observe::{self, Observations};
use crate::passes::refusal::{self, Chains};
use crate::passes::{
    address, alignment, bounds, check, divergence, fuse, guard, half, latches, marker, matrix, panic, platform,
    shared_fill,
};
use crate::request::{CRATE_NAME, Layouts};
use crate::targets;
use crate::toolchain::Toolchain;
use crate::toolchain::sysroot::Sysroot;

/// The command-line options that LLVM gets for both vendors.
const OPTIONS: &[&CStr] = &[
    // With the default threshold, even a loop of 8 iterations over a tile is not unrolled. The tile's array must then
    // be on the stack.
    c"-unroll-threshold=2000",
    // Otherwise LLVM moves a local array to shared memory that the kernel did not ask for, and reads the dispatch
    // packet to index it.
    c"-disable-promote-alloca-to-lds",
    // Otherwise values that only a panic needs are hoisted, and computed before every loop.
    c"-disable-hoisting-to-hotter-blocks=all",
    // The entries already say which pointers do not alias. Turning each inlined function's own `noalias` attributes
    // into metadata, at every level of calls, takes most of the inliner's time.
    c"-enable-noalias-to-md-conversion=false",
    // Otherwise each bounds check of a loop's counter becomes a test for equality with a limit of its own, which has to be
    // worked out before the loop and kept in registers.
    c"-disable-lftr",
    // Loops of unknown length are left to `bounds`, which needs no division to unroll them and also takes out their checks.
    c"-unroll-runtime=false",
];

/// The stack size of each thread that runs LLVM, which recurses deeply on large functions.
const STACK_BYTES: usize = 64 << 20;

/// One run of the helper: a module to compile for some targets of one vendor.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub toolchain: Toolchain,
    #[serde(with = "SerdeVendor")]
    pub vendor: Vendor,
    /// The names of the targets to build. If there are none, the helper only lists the kernels.
    pub targets: Vec<String>,
    /// The names of more targets, which are built only if the kernels use matrix units.
    pub matrix_targets: Vec<String>,
    /// The unoptimised bitcode of the crate that holds the kernels.
    pub bitcode: PathBuf,
    /// The rlibs that the kernels are linked with: the device dependencies and the sysroot.
    pub libraries: Vec<PathBuf>,
    /// The folder that each target's code is written to, in a file with the target's name.
    pub folder: PathBuf,
    /// The stem of the paths that each target's optimised IR and assembly are written to, as `STEM.TARGET.ll` and
    /// `STEM.TARGET.s`.
    pub dump: Option<PathBuf>,
    /// If set, the symbol of the only kernel to build. It is used to find which kernel LLVM fails on.
    pub only: Option<String>,
    /// The names of the workarounds to leave out.
    pub workarounds_off: Vec<String>,
}

/// What the helper reports of a [`Job`] that it has done.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Compiled {
    /// The layouts of each kernel's parameters.
    pub layouts: Vec<Layouts>,
    /// The names of the targets whose code is in the job's folder.
    pub targets: Vec<String>,
}

/// A remote definition of [`Vendor`] for serde. `hipr-target` has no dependencies, so it cannot derive the traits
/// itself.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Vendor")]
enum SerdeVendor {
    Amd,
    Nvidia,
}

impl Job {
    /// A job with no targets, for the bitcode that rustc writes to `folder`.
    pub fn new(toolchain: &Toolchain, sysroot: &Sysroot, dependencies: &Dependencies, folder: &Path) -> Self {
        Self {
            toolchain: toolchain.clone(),
            vendor: sysroot.vendor,
            targets: Vec::new(),
            matrix_targets: Vec::new(),
            bitcode: folder.join(CRATE_NAME).with_extension("bc"),
            libraries: dependencies.libraries.iter().cloned().chain(sysroot.libraries()).collect(),
            folder: folder.to_owned(),
            dump: None,
            only: None,
            workarounds_off: Vec::new(),
        }
    }

    /// Returns the workarounds that are switched on for this job, in the order that they apply.
    pub fn workarounds(&self) -> impl Iterator<Item = &'static Workaround> {
        selection::active(self.vendor, &self.workarounds_off)
    }
}

/// Returns every option that a build for `vendor` may give LLVM, with all workarounds switched on.
pub(crate) fn possible_options(vendor: Vendor) -> impl Iterator<Item = &'static CStr> {
    let workarounds = selection::active(vendor, &[]).flat_map(Workaround::possible_options);
    OPTIONS.iter().chain(backend::of(vendor).options()).chain(workarounds).copied()
}

/// Has LLVM parse `options` and do nothing else, so that the toolchain check can see which of them it knows.
///
/// The library has the options of both back ends, whichever one is initialised.
pub(crate) fn try_options(library: &Path, options: &[CString]) -> Result<()> {
    api::open(library, Vendor::Amd)?;
    set_options(options.iter().map(CString::as_c_str));
    Ok(())
}

/// Opens LLVM for a job, and gives it the options that hold from the start.
fn open(job: &Job) -> Result<()> {
    api::open(&job.toolchain.llvm()?, job.vendor)?;
    api::InstallFatalErrorHandler(ir::fail);
    set_options(OPTIONS.iter().chain(backend::of(job.vendor).options()).copied());
    Ok(())
}

/// Does a job whose bitcode is a probe of the toolchain: links it as [`compile`] would, and returns what it comes to.
pub(crate) fn observe(job: &Job) -> Result<Observations> {
    open(job)?;
    on_thread("the probe", || {
        let module = Context::new().parse(&fs::read(&job.bitcode).context("read", &job.bitcode)?)?;
        link_libraries(job, module)?;
        link::strip(module, |name| name.starts_with(observe::PREFIX) || name == panic::REPORT);
        Ok(observe::observe(module))
    })
}

/// Does a job: writes each target's code to the job's folder.
pub(crate) fn compile(job: &Job) -> Result<Compiled> {
    open(job)?;
    let (kernels, entries, inlined) = on_thread(&format!("{} GPUs", job.vendor.name()), || {
        let module = Context::new().parse(&fs::read(&job.bitcode).context("read", &job.bitcode)?)?;
        let mut kernels = Kernel::all(module)?;
        kernels.retain(|kernel| job.only.as_ref().is_none_or(|only| *only == kernel.symbol));
        let entries = Kernel::with_compact_entries(&kernels);
        let inlined = if job.targets.is_empty() { Inlined::default() } else { for_vendor(job, module, &entries)? };
        set_options(job.workarounds().flat_map(|workaround| workaround.options_for(module)).copied());
        Ok((kernels, entries, inlined))
    })?;

    let more = job.matrix_targets.iter().filter(|_| inlined.uses_matrix_units);
    let names = Vec::from_iter(job.targets.iter().chain(more).cloned());
    let targets = names.iter().map(|name| targets::named(name)).collect::<Result<Vec<_>>>()?;
    // A generic target gets the code of the processor that has the same instructions, if that is built anyway.
    let is_copied = |target: &&Target| targets.iter().any(|other| target.same_code_as == Some(other.name));
    let queue = Mutex::new(targets.iter().filter(|target| !is_copied(target)));
    let work = || {
        let next = || queue.lock().expect("no worker panics with the lock").next();
        std::iter::from_fn(next).try_for_each(|&target| {
            let copy = targets.iter().copied().find(|other| other.same_code_as == Some(target.name));
            on_thread(target.name, || for_target(job, &inlined, &entries, target, copy))
        })
    };
    let workers = thread::available_parallelism().map_or(1, usize::from).min(targets.len());
    thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })?;

    let vendor = job.vendor.name();
    let layouts = |kernel: Kernel| Layouts {
        symbol: kernel.symbol,
        vendor: vendor.to_owned(),
        parameters: kernel.layouts,
        is_unlisted: kernel.is_unlisted,
    };
    Ok(Compiled { layouts: kernels.into_iter().map(layouts).collect(), targets: names })
}

/// Passes command-line options to LLVM. They hold for the whole process, so no other thread may be using LLVM.
fn set_options<'a>(options: impl IntoIterator<Item = &'a CStr>) {
    let arguments: Vec<_> = [c"hipr"].into_iter().chain(options).map(CStr::as_ptr).collect();
    api::ParseCommandLineOptions(arguments.len() as i32, arguments.as_ptr(), ptr::null());
}

/// Runs `work` on a new thread with a stack large enough for LLVM, and waits for it. LLVM's fatal errors show the
/// thread's `name`.
fn on_thread<T: Send>(name: &str, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.context("start a thread for", name)?.join().expect("a worker panicked")
    })
}

/// Links into `module` what it uses of the job's libraries, with hipr's replacements for some of their functions.
fn link_libraries(job: &Job, module: Module) -> Result<()> {
    // Redirecting a call declares a new function, so each redirection is followed by another round of linking.
    let mut libraries = Libraries::read(&job.libraries)?;
    libraries.link_into(module);
    panic::redirect(module);
    link::call_missing_operations(module);
    marker::declare_routines(module);
    libraries.link_into(module);
    // The functions that the last round added may panic too.
    panic::redirect(module);
    half::redirect(module);
    libraries.link_into(module);
    Ok(())
}

/// What [`for_vendor`] makes, and [`for_target`] starts from.
#[derive(Default)]
struct Inlined {
    bitcode: Vec<u8>,
    chains: Chains,
    /// Whether a kernel has code for matrix units, on any target.
    uses_matrix_units: bool,
}

/// Runs the steps that all of a vendor's targets share: linking, checking, and inlining everything into the entries.
fn for_vendor(job: &Job, module: Module, kernels: &[Kernel]) -> Result<Inlined> {
    let backend = backend::of(job.vendor);
    let is_run = |name: &str| kernels.iter().any(|kernel| name.strip_prefix(RUN_PREFIX) == Some(&kernel.symbol));
    let is_called_later = |name: &str| name == backend.panic_exit() || name == guard::GUARD || marker::is_routine(name);

    // 1. Link what the kernels use.
    link::strip(module, is_run);
    guard::declare(module);
    link_libraries(job, module)?;
    link::strip(module, |name| is_run(name) || is_called_later(name));

    // 2. Cut off what no kernel may reach. This must precede the inline IR, which holds hipr's own atomics.
    refusal::isolate(module);
    link::strip(module, |name| is_run(name) || is_called_later(name));
    let chains = Chains::find(module);

    // 3. Define the inline IR, mark every function for inlining, and write the entries.
    platform::define(module)?;
    platform::prepare(module);
    matrix::mark_convergent(module, Dialect::of(job.vendor));
    entry::define(module, kernels, job.vendor)?;
    link::strip(module, |name| name.starts_with(ENTRY_PREFIX) || is_called_later(name));

    // 4. Keep the vendor's panic exit out of line.
    panic::mark_noinline(module, backend.panic_exit());
    module.verify()?;

    // 5. Inline everything into the entries, and thread jumps straight away.
    //
    // A `for` loop gets each item through an `Option`. Unless the test of that `Option` is threaded before another pass
    // makes it a `select`, the loop has no trip count and is not unrolled. `jump-threading` does nothing for a GPU
    // target, so it is given no target machine. It copies no convergent call. Its analysis is invalidated afterwards,
    // or else it would be updated for every value that the inliner deletes later.
    let threading = "sroa,early-cse,jump-threading,invalidate<lazy-value-info>";
    let inlining = format!("cgscc(inline<only-mandatory>,function({threading})),globaldce");
    fuse::while_inlining(module, kernels, || module.run_passes(&inlining, None));
    entry::supply_to_entries(module, kernels, job.vendor);

    // 6. Let the workarounds prepare the module, and optimise it as far as is possible without a target.
    //
    // An `Option` of a reference can be threaded only once its test has been simplified. The level is O2 because O3
    // would unswitch loops, which copies them for their conditions.
    job.workarounds().for_each(|workaround| workaround.prepare(module));
    let threading = format!("sroa,early-cse,{INSTCOMBINE},lower-constant-intrinsics,jump-threading");
    module.run_passes(&format!("function({threading}),thinlto-pre-link<O2>"), None);
    latches::simplify(module);
    entry::supply_to_entries(module, kernels, job.vendor);
    address::restore_facts(module);
    let uses_matrix_units = matrix::is_used(module, Dialect::of(job.vendor));
    Ok(Inlined { bitcode: module.bitcode(), chains, uses_matrix_units })
}

/// Optimises a module for one target, and writes the target's code to the job's folder. It writes the same instructions
/// for the generic target `copy` too.
fn for_target(job: &Job, inlined: &Inlined, kernels: &[Kernel], target: Target, copy: Option<Target>) -> Result<()> {
    let module = Context::new().parse(&inlined.bitcode)?;
    let machine = TargetMachine::new(target.vendor().triple(), target.name, target.llvm_features)?;
    let backend = backend::of(target.vendor());

    // 1. Supply the target's features and wave size. In a module with barriers or collectives, fold those constants
    // now, since the analysis of divergence needs the results.
    platform::specialise(module, target);
    backend.before_optimising(module, target);
    if !marker::LANES.calls(module).is_empty() {
        module.run_passes(&format!("function(sccp,{INSTCOMBINE},simplifycfg)"), Some(machine));
    }

    // 2. Add the checks of collectives and the polls of loops, inline them, and optimise.
    divergence::insert_checks(module, kernels, target);
    module.run_passes("always-inline", Some(machine));
    entry::supply_to_entries(module, kernels, target.vendor());
    module.run_passes("default<O3>", Some(machine));
    if address::restore_facts(module) {
        module.run_passes(&format!("function({INSTCOMBINE},simplifycfg,sroa,{INSTCOMBINE})"), Some(machine));
    }

    // 3. Refuse what a GPU cannot do, and unbounded stacks. Then add the zero fills and the guards that the optimised code
    // needs. Last, unroll loops and merge checks, which would hide from those two passes what the code does.
    inlined.chains.check(module)?;
    check::stack(module, kernels)?;
    shared_fill::resolve(module, kernels, target.vendor());
    guard::insert(module, kernels)?;
    alignment::infer(module);
    bounds::optimise(module, kernels, target, machine);
    matrix::number_sites(module);

    // 4. Backend: give panics, barriers and fences the vendor's own form. The backend is called three times: before the
    // remaining launch values are supplied, before the last round of inlining, and after it.
    backend.after_optimising(module, target, machine, kernels)?;
    entry::supply_to_entries(module, kernels, target.vendor());
    entry::supply_to_callees(module, kernels)?;
    backend.before_last_inlining(module, target)?;
    module.run_passes(&format!("always-inline,function(lower-expect,sccp,{INSTCOMBINE}),globaldce"), Some(machine));
    backend.finish(module, machine, kernels)?;

    // 5. Apply the workarounds that change IR: the shared ones, and then the vendor's. The optimiser would undo many of
    // them, so it must not run again.
    let opaque = Opaque::new(module, target, machine);
    job.workarounds().try_for_each(|workaround| workaround.apply(&opaque))?;

    // 6. Name the symbols. Backend: generate the code, apply the workarounds that patch assembly, and write the result.
    name_symbols(module, kernels);
    module.verify()?;
    let codegen =
        Codegen { toolchain: &job.toolchain, target, copy, machine, workarounds: job.workarounds().collect() };
    if let Some(stem) = &job.dump {
        let dump = |extension: &str, text: String| {
            [target].iter().chain(&copy).try_for_each(|target| {
                let path = stem.with_extension(format!("{}.{extension}", target.name));
                fs::write(&path, &text).context("write", &path)
            })
        };
        // The IR comes first, since it is most wanted when code generation fails. That changes a module, so it gets a copy.
        dump("ll", module.text())?;
        dump("s", codegen.assembly(Context::new().parse(&module.bitcode())?)?)?;
    }
    backend.write_code(module, &codegen, &job.folder)
}

/// Renames each entry to its kernel's symbol, and each private global to a number. rustc's names depend on the paths of
/// the sources, which must not affect an image.
fn name_symbols(module: Module, kernels: &[Kernel]) {
    let is_private =
        |global: &api::Value| global.is_defined() && !global.has_linkage(Linkage::External) && !global.is_intrinsic();
    for (index, global) in module.global_values().filter(is_private).enumerate() {
        global.set_name(&format!("hipr${index}"));
    }
    for kernel in kernels {
        kernel.entry(module).set_name(&kernel.symbol);
    }
}
