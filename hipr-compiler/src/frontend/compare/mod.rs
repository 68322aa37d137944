//! Checks that the host and a GPU compile the same program, by asking rustc what it made of each.
//!
//! | Module | Compares | When |
//! |---|---|---|
//! | [`cfg`] | what each `cfg` in the module's expansion selects | the module is built |
//! | [`types`] | the definitions of the types that cross to a GPU | the module is built, if it has device dependencies |
//! | [`measures`] | what `size_of`, `align_of` and `offset_of!` give | the module is built |
//! | [`resolution`] | what each call and constant resolves to | also when the [outline](outline) of the host crate changes |
//! | [`isolation`] | the host's code for the module, alone and amid its crate | likewise |

pub(crate) mod cfg;
mod isolation;
mod measures;
mod mir;
mod outline;
mod resolution;
mod transcript;
mod types;

use std::hash::Hash;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;
use std::{env, fs, thread};

use cargo_metadata::diagnostic::DiagnosticLevel;
use outline::Outline;

use crate::cache::{Cache, Kind, digest, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::host::Host;
use crate::frontend::root::{self, Root, Source};
use crate::process::feed;
use crate::toolchain::Toolchain;

/// Set for the runs of rustc that this module starts, to `host` or `device`.
const VARIABLE: &str = "HIPR_COMPARING";

/// Flags for MIR that is as written, with whole paths.
const MIR_FLAGS: [&str; 4] = ["-Copt-level=0", "-Zmir-opt-level=0", "-Ztrim-diagnostic-paths=no", "-Zub-checks=no"];

/// Whether this process compiles code only so that the host's and a GPU's can be compared.
pub fn is_comparing() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// Whether this process compiles the host's code only so that it can be compared with a GPU's.
pub fn is_comparing_host() -> bool {
    env::var_os(VARIABLE).is_some_and(|side| side == "host")
}

/// Makes the comparisons that need only the module, and returns the part of its MIR that [`with_host`] needs.
pub(crate) fn alone(root: &Root<'_>, inputs: &Inputs, scratch: &Path) -> Result<String> {
    cfg::check_expansion(root, inputs)?;
    let read = |side: &str, extension: &str| {
        let path = scratch.join(side).join(crate::request::CRATE_NAME).with_extension(extension);
        fs::read_to_string(&path).context("read", path)
    };
    let describe = |mut rustc: Command, side: &str, kinds: &str| {
        rustc.env(VARIABLE, side).args(MIR_FLAGS).args([
            "-Zmir-include-spans=yes",
            "-Cdebuginfo=2",
            "-Ccodegen-units=1",
        ]);
        let folder = scratch.join(side);
        root.run(rustc.args(["-Cno-prepopulate-passes", "--emit", kinds, "--out-dir"]).arg(folder))
    };
    // Without device dependencies, every type has one definition, in which no `cfg` differs.
    let compares_types = root.source.dependencies.has_listed_crates();
    describe(root.for_gpu()?, "device", if compares_types { "mir,llvm-ir" } else { "mir" })?;
    if compares_types {
        describe(root.source.for_host()?, "host", "llvm-ir")?;
        types::compare(&read("host", "ll")?, &read("device", "ll")?, root.sysroot.vendor)?;
    }
    let code = mir::abridge(&read("device", "mir")?);
    measures::check(root, &code, scratch)?;
    Ok(code)
}

/// Checks a module's `code` against the host's build of it, amid the rest of its crate.
///
/// That takes a run of rustc over the whole crate, so it is done again only if the module's `version`, the crate's
/// outline or one of its libraries has changed.
pub(crate) fn with_host(
    cache: &Cache,
    source: &Source<'_>,
    version: u64,
    inputs: &Inputs,
    code: &str,
    has_kernels: bool,
) -> Result<()> {
    static OUTLINE: OnceLock<Result<u64>> = OnceLock::new();
    let (host, &Source { toolchain, request, .. }) = (Host::current(), source);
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
            (host_crate(toolchain, &arguments), alone.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        resolution::compare(&whole?.0, &alone?, code, request, has_kernels)?;
        Ok(outline)
    };
    cache.get(Kind::Comparisons, (key, version, ordinal(version)), |compared| *compared == outline, compare).map(drop)
}

/// What tells apart the versions of the libraries that the host's crate uses.
fn host_libraries() -> Vec<Option<u64>> {
    Host::current().externs().values().map(|library| stamp(library)).collect()
}

/// The host's MIR of a module alone. `settings` stands for all that this depends on besides the source and the libraries.
fn host_module(cache: &Cache, source: &Source<'_>, settings: impl Hash) -> Result<String> {
    let key = (settings, &source.request.path, &source.request.source, host_libraries());
    let make = |_: &Path| {
        let mut rustc = source.for_host()?;
        rustc.env(VARIABLE, "host").args(MIR_FLAGS).args(["-Zmir-include-spans=yes", "-Zunpretty=mir"]);
        let output = feed(&mut rustc, source.request.source.as_bytes())?;
        if !output.status.success() {
            return Err(not_compiled("the module alone", &output.stderr));
        }
        Ok(mir::without_comments(&String::from_utf8_lossy(&output.stdout)))
    };
    cache.get(Kind::Comparisons, key, |_| true, make)
}

/// The error for a run of rustc that failed on `what`, and wrote `log`.
fn not_compiled(what: &str, log: &[u8]) -> Error {
    let log = String::from_utf8_lossy(log);
    let first = root::diagnostics(&log).find(|diagnostic| diagnostic.level == DiagnosticLevel::Error);
    let cause = first.and_then(|error| error.rendered).unwrap_or_else(|| log.trim().to_owned());
    let message = format!("hipr cannot compile {what} for the host, to compare it with the GPU's code:\n{cause}");
    Error { rejected_by_rustc: true, ..Error::new(message) }
}

/// The MIR and the outline of the crate that this process is compiling.
fn host_crate(toolchain: &Toolchain, arguments: &[&str]) -> Result<&'static (Vec<mir::Body<'static>>, Outline)> {
    static CRATE: OnceLock<Result<(Vec<mir::Body<'static>>, Outline)>> = OnceLock::new();
    let found = CRATE.get_or_init(|| {
        let (start, scratch) = (SystemTime::now(), tempfile::tempdir().context("write to", env::temp_dir())?);
        let (mut rustc, dep_info) = (toolchain.rustc(), scratch.path().join("crate.d"));
        let checks = Host::current().checks();
        rustc.args(arguments).env(VARIABLE, "host").args(MIR_FLAGS).args(checks.flags());
        rustc.args(["-Zunpretty=mir", "--cap-lints=allow", "--error-format=json", "--out-dir"]).arg(scratch.path());
        let output = rustc.arg(format!("--emit=dep-info={}", dep_info.display())).output().context("run", "rustc")?;
        if !output.status.success() {
            return Err(not_compiled("this crate", &output.stderr));
        }
        let text = String::from_utf8(output.stdout).context("read the MIR from", "rustc")?.leak();
        Ok((mir::bodies(text), Outline::of(DepInfo::read(&dep_info)?, start)))
    });
    found.as_ref().map_err(Clone::clone)
}

/// How many modules of this version the process has met before. Those of one text may lie in several parts of a crate.
fn ordinal(version: u64) -> usize {
    static MET: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let mut met = MET.lock().unwrap_or_else(PoisonError::into_inner);
    met.push(version);
    met.iter().filter(|other| **other == version).count() - 1
}
