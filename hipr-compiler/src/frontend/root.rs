//! Compiles one module to bitcode with the user's rustc, as the root of a crate of its own.
//!
//! [`Root::compile`] pipes the module's text to rustc, once for each vendor. hipr's macros run again in that rustc,
//! where each kernel instance exports its body and a descriptor of its parameters. No LLVM pass runs yet. The bitcode
//! goes next to [`helper::compile`](crate::helper::compile), which has the helper process link and optimise it.
//!
//! [`compare`](super::compare) also starts its runs of rustc on the module from [`Root::for_gpu`] and
//! [`Source::for_host`].

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};

use crate::error::{Error, Result};
use crate::frontend::compare::cfg::{self, Cfgs};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::dependencies::{Crate, Dependencies};
use crate::frontend::host::Host;
use crate::frontend::library::metadata;
use crate::frontend::slice::{self, Slice};
use crate::process::feed;
use crate::request::{CRATE_NAME, MacroCrate, Request};
use crate::toolchain::sysroot::Sysroot;
use crate::toolchain::{Toolchain, standard};

/// One module as a crate of its own, with the toolchain and the dependencies that compile it.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub toolchain: &'a Toolchain,
    pub dependencies: &'a Dependencies,
    pub request: &'a Request,
    /// If the request's source is the root of a slice, what else that is compiled with.
    pub slice: Option<&'a Slice>,
}

/// A module's [`Source`], with the sysroot and the `cfg`s that compile it for one vendor's GPUs.
#[derive(Clone, Copy)]
pub(crate) struct Root<'a> {
    pub source: Source<'a>,
    pub sysroot: &'a Sysroot,
    pub cfgs: &'a Cfgs,
    /// Whether the module has `std`, which must then have been built. Otherwise it is `no_std`.
    pub has_std: bool,
}

/// Returns the flags that make the module's crate the same program as the host's: its edition, its run-time checks, its
/// `cfg`s other than `test`, and its remapping of paths.
pub(crate) fn program_flags(host: &Host) -> Vec<String> {
    let mut flags = vec![format!("--edition={}", host.values("--edition").last().unwrap_or("2015"))];
    flags.extend(host.checks().flags());
    flags.extend(host.values("--cfg").filter(|cfg| *cfg != "test").map(|cfg| format!("--cfg={cfg}")));
    flags.extend(host.values("--remap-path-prefix").map(|remap| format!("--remap-path-prefix={remap}")));
    flags
}

/// Returns the [`program_flags`] for a module that is compiled alone.
pub(crate) fn host_flags(host: &Host, request: &Request) -> Vec<String> {
    // A file module is reached by an absolute path. Remapping gives it the relative one that the host has.
    let folder = env::current_dir().ok().filter(|_| request.path.is_relative());
    let remap = folder.map(|folder| format!("--remap-path-prefix={}=", folder.display()));
    remap.into_iter().chain(program_flags(host)).collect()
}

impl Source<'_> {
    /// Returns a rustc command that compiles the module alone for the host's target, against the host's libraries. The
    /// caller adds the options that say what to write, and passes the command to [`run`](Self::run) or
    /// [`feed`](Self::feed).
    pub fn for_host(&self) -> Result<Command> {
        self.for_host_as(CRATE_NAME)
    }

    /// Like [`for_host`](Self::for_host), for a crate called `name`.
    pub fn for_host_as(&self, name: &str) -> Result<Command> {
        let host = Host::current();
        let mut rustc = self.rustc(name, |known| &known.host)?;
        rustc.args(host.target_flags()).args(self.flags());
        rustc.args(host.search_path().iter().map(|folder| format!("-Ldependency={}", folder.display())));
        match self.slice {
            Some(slice) => rustc.args(slice.library_flags(0)),
            None => rustc.args(host.externs().iter().flat_map(|(name, library)| external(name, library))),
        };
        Ok(rustc)
    }

    /// Whether a library that the crate is linked with has `std`, so that the crate must have it too.
    pub fn links_std(&self) -> bool {
        self.dependencies.has_std || self.slice.is_some_and(|slice| slice.has_std)
    }

    /// The flags that make the crate the same program as the host's.
    pub fn flags(&self) -> Vec<String> {
        self.slice.map_or_else(|| host_flags(Host::current(), self.request), |slice| slice.flags.clone())
    }

    /// Runs `rustc` with the module's text on its standard input, and returns its output whether or not it succeeded.
    pub fn feed(&self, rustc: &mut Command) -> Result<Output> {
        feed(rustc, self.request.source.as_bytes())
    }

    /// Runs `rustc` on the module's text, and returns its output. If it fails, `error` makes an error from its log.
    pub fn run(&self, rustc: &mut Command, error: impl FnOnce(&str) -> Error) -> Result<Output> {
        let output = self.feed(rustc)?;
        if output.status.success() { Ok(output) } else { Err(error(&String::from_utf8_lossy(&output.stderr))) }
    }

    /// Returns the part of the rustc command that is the same for the host and a GPU. `library` chooses the host's or
    /// the GPU's build of each crate that a `$crate` refers to.
    fn rustc(&self, name: &str, library: impl Fn(&Crate) -> &PathBuf) -> Result<Command> {
        let mut rustc = self.toolchain.rustc();
        // These variables are how rustdoc gives standard input a file name. With them, `file!()` and `include!` work as
        // they do in the user's file.
        rustc.arg("-").env("UNSTABLE_RUSTDOC_TEST_PATH", &self.request.path).env("UNSTABLE_RUSTDOC_TEST_LINE", "0");
        rustc.args(["--crate-type=rlib", "--crate-name", name, "--cap-lints=allow", "--error-format=json"]);
        rustc.envs(self.slice.map(|_| (slice::VARIABLE, "1")));
        for (name, value) in self.slice.iter().flat_map(|slice| &slice.variables) {
            match value {
                Some(value) => rustc.env(name, value),
                None => rustc.env_remove(name),
            };
        }
        for MacroCrate { name, file, place: (line, column) } in &self.request.macro_crates {
            let known = self.dependencies.crate_of(file).ok_or_else(|| Error {
                location: Some((self.request.path.clone(), *line, *column)),
                ..Error::beyond_module("this `$crate` leaves the module for a crate that is not a device dependency")
            })?;
            rustc.args(external(name, library(known)));
        }
        Ok(rustc)
    }
}

impl Root<'_> {
    /// Returns a rustc command that compiles the module for the vendor's GPUs. The caller adds the options that say
    /// what to write, and passes the command to [`run`](Self::run).
    pub fn for_gpu(&self) -> Result<Command> {
        self.for_gpu_as(CRATE_NAME)
    }

    /// Like [`for_gpu`](Self::for_gpu), for a crate called `name`.
    pub fn for_gpu_as(&self, name: &str) -> Result<Command> {
        let mut rustc = self.source.rustc(name, |known| &known.device)?;
        rustc.args(["--target", self.sysroot.target()]).args(self.sysroot.flags());
        rustc.args((!self.has_std).then_some("-Zcrate-attr=no_std"));
        rustc.args(self.has_std.then(|| format!("--extern=std={}", standard::facade(self.sysroot).display())));
        rustc
            .args(self.source.slice.is_none().then_some("--cfg=hipr_device_root"))
            .args(cfg::flags(&self.cfgs.host_only));
        rustc.args(
            self.source.dependencies.search_path.iter().map(|folder| format!("-Ldependency={}", folder.display())),
        );
        match self.source.slice {
            Some(slice) => rustc.args(slice.library_flags(1)),
            None => rustc.args(self.source.dependencies.externs.iter().flat_map(|(name, it)| external(name, it))),
        };
        // The host's flags come last, so that they override the sysroot's.
        rustc.args(self.source.flags());
        Ok(rustc)
    }

    /// Fails with rustc's first error unless the module alone is valid Rust for the host, where it has `std`.
    pub fn check_for_host(&self) -> Result<()> {
        let mut rustc = self.source.for_host()?;
        self.run(rustc.env(super::compare::VARIABLE, "host").arg("-Zunpretty=mir")).map(drop)
    }

    /// Runs `rustc` on the module's text, and returns its log. If rustc rejects the module, returns its first error.
    pub fn run(&self, rustc: &mut Command) -> Result<String> {
        let output = self.source.run(rustc, |log| rejection(log, self.sysroot))?;
        Ok(String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// Compiles the module to the file `bitcode`, and returns the files and variables that rustc read besides the
    /// request. rustc also gets `flags`.
    pub fn compile(&self, bitcode: &Path, flags: &[&str]) -> Result<Inputs> {
        let mut rustc = self.for_gpu()?;
        rustc.args(flags);
        let start = SystemTime::now();
        rustc.args(["--emit=dep-info,llvm-bc", "--out-dir"]).arg(bitcode.parent().unwrap_or(bitcode));
        cfg::check_log(&self.run(rustc.args(cfg::LINT_FLAGS))?, self.source.request)?;
        let info = DepInfo::read(&bitcode.with_extension("d"))?;
        let mut inputs = Inputs::default();
        // The user's own file is not an input. The request holds the module's part of it, and an edit to the host code
        // around that must not rebuild the module.
        let files = info.files.into_iter().filter(|file| *file != self.source.request.path);
        files.filter_map(|file| file.canonicalize().ok()).for_each(|file| inputs.add_file(file));
        info.variables.into_iter().for_each(|name| inputs.add_variable(name));
        inputs.distrust_edits_since(start);
        Ok(inputs)
    }
}

/// Returns the flags that give rustc a library under `name`. Cargo may have put its metadata in a file of its own.
pub(crate) fn external(name: &str, library: &Path) -> Vec<String> {
    let metadata = Some(metadata(library)).filter(|file| file != library);
    [library].into_iter().chain(metadata.as_deref()).map(|file| format!("--extern={name}={}", file.display())).collect()
}

/// Parses the diagnostics in a log that rustc wrote with `--error-format=json`.
pub(crate) fn diagnostics(log: &str) -> impl Iterator<Item = Diagnostic> {
    log.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// Returns the file, line and column in the user's source that a span comes from. For a span inside a macro's
/// expansion, that is the outermost macro call.
pub(crate) fn origin(mut span: &DiagnosticSpan) -> (PathBuf, usize, usize) {
    // The `__hipr` macros that restore hygiene enclose the whole module, so their call says nothing about the location.
    while let Some(expansion) = span.expansion.as_ref().filter(|it| !it.macro_decl_name.starts_with("__hipr")) {
        span = &expansion.span;
    }
    (span.file_name.clone().into(), span.line_start, span.column_start)
}

/// Turns the first error in rustc's log into an [`Error`]. If a name was not found, it adds what device code can see.
fn rejection(log: &str, sysroot: &Sysroot) -> Error {
    let vendor = sysroot.vendor.name();
    let Some(error) = diagnostics(log).find(|diagnostic| diagnostic.level == DiagnosticLevel::Error) else {
        return Error::new(format!("rustc failed on the kernels for {vendor} GPUs:\n{}", log.trim()));
    };
    let span = error.spans.iter().find(|span| span.is_primary);
    let label = span.and_then(|span| span.label.as_ref()).filter(|label| !label.starts_with("not found in"));
    let label = label.map(|label| format!(": {label}")).unwrap_or_default();
    let is_about_a_name = (error.code.as_ref())
        .is_some_and(|code| ["E0277", "E0369", "E0412", "E0425", "E0432", "E0433", "E0599"].contains(&&*code.code));
    let help = if is_about_a_name || error.message.starts_with("cannot find") {
        "\nDevice code sees `std`, `hipr`, each `#[hipr::module]`, the items and `impl`s with `#[hipr::device]`, and the \
         crates listed in `[package.metadata.hipr] device-dependencies`, less their host halves. Mark what this needs, or \
         if only the host needs this, move it to an unmarked item: a type may have several `impl`s."
    } else {
        ""
    };
    let similar =
        error.children.iter().filter(|child| child.message.contains("similar")).find_map(|child| {
            Some(format!("; did you mean `{}`?", child.spans.first()?.suggested_replacement.as_ref()?))
        });
    let similar = similar.unwrap_or_default();
    Error {
        location: span.map(origin),
        rejected_by_rustc: true,
        is_beyond_module: true,
        ..Error::new(format!("{}{label} (in the build for {vendor} GPUs){similar}{help}", error.message))
    }
}
