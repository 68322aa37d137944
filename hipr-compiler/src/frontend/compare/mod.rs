//! Checks that the host and a GPU compile the same program, by asking rustc what it made of each.
//!
//! There are five checks. [`alone`] runs the first three when a module is compiled. [`with_host`] runs the last two
//! then, and again whenever the host crate's [outline](mod@outline) or one of its libraries changes.
//!
//! | Check | Compares |
//! |---|---|
//! | [`cfg`](mod@cfg) | What each `cfg` in the module's expansion selects |
//! | [`types`] | The definitions of the types that are passed to kernels, if there are device dependencies |
//! | [`measures`] | The values of `size_of`, `align_of` and `offset_of!` |
//! | [`resolution`] | What each call and constant resolves to |
//! | [`isolation`] | The host's code for the module when it is compiled alone, and when it is compiled in its crate |
//!
//! [`mir`] and [`transcript`] read the MIR that rustc prints, [`spelling`] compares its tokens, and [`generated`]
//! recognises the items that hipr's macros add. [`sliced`] applies the last two checks to a slice of a crate.

pub(crate) mod cfg;
mod generated;
mod isolation;
mod measures;
mod mir;
mod outline;
mod resolution;
mod sliced;
mod spelling;
mod transcript;
mod types;

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;
use std::{env, fs, thread};

use cargo_metadata::diagnostic::DiagnosticLevel;
use mir::ModuleMir;
use outline::Outline;
use spelling::Spelling;

use crate::cache::{Cache, Kind, digest, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::host::Host;
use crate::frontend::root::{self, Root, Source};
use crate::process::join;
use crate::request::{CRATE_NAME, Request};
use crate::toolchain::Toolchain;

/// The variable that tells the macros that a run of rustc is only for a comparison. Its value is `host` or `device`.
pub(crate) const VARIABLE: &str = "HIPR_COMPARING";

/// Flags that make rustc print MIR unoptimised, with full paths and no UB checks.
const MIR_FLAGS: [&str; 4] = ["-Copt-level=0", "-Zmir-opt-level=0", "-Ztrim-diagnostic-paths=no", "-Zub-checks=no"];

/// The MIR and the outline of the crate that this process is compiling.
static HOST_CRATE: OnceLock<Result<(Vec<mir::Body<'static>>, Outline)>> = OnceLock::new();

/// Whether this process compiles code only so that the host's and a GPU's can be compared.
pub fn is_comparing() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// Whether this process compiles the host's code only so that it can be compared with a GPU's.
pub fn is_comparing_host() -> bool {
    env::var_os(VARIABLE).is_some_and(|side| side == "host")
}

/// Runs the checks that need only the module: [`cfg`](mod@cfg), [`types`] and [`measures`]. rustc writes its files in
/// the folder `temporary`.
///
/// Returns the module's [abridged](mir::abridge) MIR for the GPU, which [`with_host`] needs.
pub(crate) fn alone(root: &Root<'_>, inputs: &Inputs, temporary: &Path) -> Result<String> {
    cfg::check_expansion(root, inputs)?;
    let read = |side: &str, extension: &str| {
        let path = temporary.join(side).join(CRATE_NAME).with_extension(extension);
        fs::read_to_string(&path).context("read", path)
    };
    let describe = |mut rustc: Command, side: &str, kinds: &str| {
        rustc.env(VARIABLE, side).args(MIR_FLAGS).args([
            "-Zmir-include-spans=yes",
            "-Cdebuginfo=2",
            "-Ccodegen-units=1",
        ]);
        root.run(rustc.args(["-Cno-prepopulate-passes", "--emit", kinds, "--out-dir"]).arg(temporary.join(side)))
    };
    // Without device dependencies, every type has one definition, in which no `cfg` differs.
    let compares_types = root.source.dependencies.has_listed_crates;
    describe(root.for_gpu()?, "device", if compares_types { "mir,llvm-ir" } else { "mir" })?;
    if compares_types {
        describe(root.source.for_host()?, "host", "llvm-ir")?;
        types::compare(&read("host", "ll")?, &read("device", "ll")?, root.sysroot.vendor)?;
    }
    let code = mir::abridge(&read("device", "mir")?);
    measures::check(root, &code, temporary)?;
    Ok(code)
}

/// Compares `code`, the MIR that [`alone`] returned, with the host's build of the module inside its crate.
///
/// That takes a run of rustc over the whole crate. So it is repeated only if the module's `version` has changed, which
/// is a digest of all that the module was built from, or if the crate's outline or one of its libraries has.
pub(crate) fn with_host(
    cache: &Cache,
    source: &Source<'_>,
    version: u64,
    inputs: &Inputs,
    code: &str,
    has_kernels: bool,
) -> Result<()> {
    static OUTLINE: OnceLock<Result<u64>> = OnceLock::new();
    let host = Host::current();
    let &Source { toolchain, request, .. } = source;
    let Some(arguments) = host.rerun() else { return Ok(()) };
    let key = digest((env::current_dir().ok(), &arguments));
    let outline = OUTLINE.get_or_init(|| {
        let make = |_: &Path| Ok(host_crate(toolchain, &arguments)?.1.clone());
        let outline = cache.get(Kind::Comparisons, key, Outline::is_current, make)?;
        Ok(digest((outline.digest(), host_libraries())))
    });
    let outline = outline.clone()?;
    let compare = |_: &Path| {
        let (whole, alone) = thread::scope(|scope| {
            let alone = scope.spawn(|| host_module(cache, source, (key, inputs)));
            (host_crate(toolchain, &arguments), join(alone))
        });
        match source.slice {
            Some(slice) => sliced::compare(&whole?.0, &alone?, code, slice)?,
            None => compare_mir(&whole?.0, &alone?, code, request, has_kernels)?,
        }
        Ok(outline)
    };
    cache.get(Kind::Comparisons, (key, version, ordinal(version)), |compared| *compared == outline, compare).map(drop)
}

/// Runs the [`resolution`] and [`isolation`] checks on each copy of the module in the host's crate.
///
/// `host` is the MIR of that whole crate. `alone` is the host's MIR of the module by itself, and `device` is the GPU's.
fn compare_mir(host: &[mir::Body<'_>], alone: &str, device: &str, request: &Request, has_kernels: bool) -> Result<()> {
    let (device, alone) = (mir::bodies(device), mir::bodies(alone));
    let defined = if request.module.is_empty() { String::new() } else { format!("{}::", request.module) };
    // Where a module is named by a keyword, rustc prints it with `r#`.
    let raw = defined.strip_suffix(&format!("{}::", request.name)).map(|outer| format!("{outer}r#{}::", request.name));
    let used = raw.filter(|raw| device.iter().any(|body| body.header.contains(raw))).unwrap_or(defined.clone());
    let alone = ModuleMir { bodies: &alone, defined: &defined, used: &used };
    let device = resolution::Module::of(ModuleMir { bodies: &device, ..alone });
    let copies = ModuleMir::find_all(host, &request.anchor);
    // Every kernel instance has statements, so finding none means that the MIR was misread.
    if copies.is_empty() || has_kernels && device.has_no_statements() {
        let message = "hipr cannot find this module in the MIR that rustc prints, and so cannot check that the host and \
                       a GPU compile it alike: update hipr, or use an earlier Rust";
        return Err(Error::new(message));
    }
    let has_paths = !request.module.is_empty();
    let (lenient, strict) =
        (Spelling::lenient(&request.source, has_paths), Spelling::strict(&request.source, has_paths));
    copies
        .into_iter()
        .try_for_each(|in_crate| {
            resolution::compare(&device, in_crate, lenient)?;
            isolation::compare(alone, in_crate, strict)
        })
        .map_err(|error| Error { is_beyond_module: true, ..error })
}

/// Returns the [`stamp`] of each library that the host's crate depends on directly.
fn host_libraries() -> Vec<Option<u64>> {
    Host::current().externs().values().map(|library| stamp(library)).collect()
}

/// Returns the host's MIR of a module that is compiled alone, from the cache if it is there. `settings` is part of the
/// key, and must cover everything that the MIR depends on besides the module's text and the libraries.
fn host_module(cache: &Cache, source: &Source<'_>, settings: impl Hash) -> Result<String> {
    let key = (settings, &source.request.path, &source.request.source, source.slice, host_libraries());
    let make = |_: &Path| {
        let mut rustc = source.for_host()?;
        rustc.env(VARIABLE, "host").args(MIR_FLAGS).args(["-Zmir-include-spans=yes", "-Zunpretty=mir"]);
        let output = source.run(&mut rustc, |log| not_compiled("the module alone", log))?;
        Ok(mir::without_comments(&String::from_utf8_lossy(&output.stdout)))
    };
    cache.get(Kind::Comparisons, key, |_| true, make)
}

/// Returns the error for a run of rustc that failed to compile `what` for the host, and wrote `log`.
pub(crate) fn not_compiled(what: &str, log: &str) -> Error {
    let first = root::diagnostics(log).find(|diagnostic| diagnostic.level == DiagnosticLevel::Error);
    let cause = first.and_then(|error| error.rendered).unwrap_or_else(|| log.trim().to_owned());
    let message = format!("hipr cannot compile {what} for the host, to compare it with the GPU's code:\n{cause}");
    Error { rejected_by_rustc: true, ..Error::new(message) }
}

/// Returns the MIR and the outline of the crate that this process is compiling. The first call runs rustc again with
/// `arguments`, and later calls share its result.
fn host_crate(toolchain: &Toolchain, arguments: &[&str]) -> Result<&'static (Vec<mir::Body<'static>>, Outline)> {
    let found = HOST_CRATE.get_or_init(|| {
        let start = SystemTime::now();
        let temporary = tempfile::tempdir().context("write to", env::temp_dir())?;
        let dep_info = temporary.path().join("crate.d");
        let mut rustc = whole_crate(toolchain, arguments, temporary.path());
        let text =
            output_of(rustc.arg("-Zunpretty=mir").arg(format!("--emit=dep-info={}", dep_info.display())))?.leak();
        Ok((mir::bodies(text), Outline::of(DepInfo::read(&dep_info)?, start)))
    });
    found.as_ref().map_err(Clone::clone)
}

/// Returns the name of each type that has a `Drop` in some `mir`, and where the `impl` is.
pub(crate) fn destructors(mir: &str) -> Vec<(String, (PathBuf, usize, usize))> {
    let bodies = mir::bodies(mir);
    let named = bodies
        .iter()
        .filter_map(|body| body.destructor(""))
        .filter_map(|(location, path)| Some((path.rsplit("::").next()?.to_owned(), mir::parse_location(location)?)));
    named.collect()
}

/// Spares [`host_crate`] its run of rustc, given the MIR and the dep-info of another that began at `start`.
pub(crate) fn share_host_crate(mir: &'static str, info: DepInfo, start: SystemTime) {
    HOST_CRATE.get_or_init(|| Ok((mir::bodies(mir), Outline::of(info, start))));
}

/// Returns a command that compiles the crate of this process again with `arguments`, for a comparison. The caller adds
/// the options that say what to write to `folder`.
pub(crate) fn whole_crate(toolchain: &Toolchain, arguments: &[&str], folder: &Path) -> Command {
    let mut rustc = toolchain.rustc();
    rustc.args(arguments).env(VARIABLE, "host").args(MIR_FLAGS).args(Host::current().checks().flags());
    rustc.args(["--cap-lints=allow", "--error-format=json", "--out-dir"]).arg(folder);
    rustc
}

/// Runs a command from [`whole_crate`], and returns what it prints.
pub(crate) fn output_of(rustc: &mut Command) -> Result<String> {
    let output = rustc.output().context("run", "rustc")?;
    if !output.status.success() {
        return Err(not_compiled("this crate", &String::from_utf8_lossy(&output.stderr)));
    }
    String::from_utf8(output.stdout).context("read the output of", "rustc")
}

/// Returns how many modules of this `version` the process has compared before. Modules with the same text may lie in
/// several parts of a crate, and each needs a comparison of its own.
fn ordinal(version: u64) -> usize {
    static MET: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let mut met = MET.lock().unwrap_or_else(PoisonError::into_inner);
    met.push(version);
    met.iter().filter(|other| **other == version).count() - 1
}
