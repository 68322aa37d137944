//! Compiles the user's kernels to bitcode, as the root of a crate of their own.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};

use crate::error::{Error, Result};
use crate::frontend::compare::cfg::{self, Cfgs};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::dependencies::{Crate, Dependencies};
use crate::frontend::host::Host;
use crate::process::feed;
use crate::request::{CRATE_NAME, MacroCrate, Request};
use crate::toolchain::Toolchain;
use crate::toolchain::sysroot::Sysroot;

/// One module as a crate of its own.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub toolchain: &'a Toolchain,
    pub dependencies: &'a Dependencies,
    pub request: &'a Request,
}

/// That crate, with what it is built against for one vendor.
pub(crate) struct Root<'a> {
    pub source: Source<'a>,
    pub sysroot: &'a Sysroot,
    pub cfgs: &'a Cfgs,
}

/// The flags that make the device crate the same program as the host's.
pub(crate) fn host_flags(host: &Host, request: &Request) -> Vec<String> {
    let mut flags = vec![format!("--edition={}", host.values("--edition").last().unwrap_or("2015"))];
    flags.extend(host.checks().flags());
    flags.extend(host.values("--cfg").filter(|cfg| *cfg != "test").map(|cfg| format!("--cfg={cfg}")));
    // Modules in their own files come by absolute paths, where the host's are relative.
    if let Some(folder) = env::current_dir().ok().filter(|_| request.path.is_relative()) {
        flags.push(format!("--remap-path-prefix={}=", folder.display()));
    }
    flags.extend(host.values("--remap-path-prefix").map(|remap| format!("--remap-path-prefix={remap}")));
    flags
}

impl Source<'_> {
    /// A rustc for the host's target and libraries, which awaits the source and the options that say what to write.
    pub fn for_host(&self) -> Result<Command> {
        let (host, mut rustc) = (Host::current(), self.rustc(|known| &known.host)?);
        rustc.args(host.target_flags()).args(host_flags(host, self.request));
        rustc.args(host.search_path().iter().map(|folder| format!("-Ldependency={}", folder.display())));
        rustc.args(host.externs().iter().map(|(name, library)| external(name, library)));
        Ok(rustc)
    }

    fn rustc(&self, library: impl Fn(&Crate) -> &PathBuf) -> Result<Command> {
        let mut rustc = self.toolchain.rustc();
        // This is how rustdoc gives its input a file's name, so that `file!()` and `include!` work as they do there.
        rustc.arg("-").env("UNSTABLE_RUSTDOC_TEST_PATH", &self.request.path).env("UNSTABLE_RUSTDOC_TEST_LINE", "0");
        rustc.args(["--crate-type=rlib", "--crate-name", CRATE_NAME, "--cap-lints=allow", "--error-format=json"]);
        for MacroCrate { name, file, place: (line, column) } in &self.request.macro_crates {
            let known = self.dependencies.crate_of(file).ok_or_else(|| Error {
                location: Some((self.request.path.clone(), *line, *column)),
                ..Error::new(
                    "this `$crate` leaves the module for a crate that is not compiled for the GPU; list the macro's \
                     crate in `device-dependencies`, or if it is this crate move the item inside the module",
                )
            })?;
            rustc.arg(external(name, library(known)));
        }
        Ok(rustc)
    }
}

impl Root<'_> {
    /// A rustc for the GPU, which awaits the request's source and the options that say what to write.
    pub fn for_gpu(&self) -> Result<Command> {
        let mut rustc = self.source.rustc(|known| &known.device)?;
        rustc.args(["--target", self.sysroot.vendor.triple()]).args(self.sysroot.flags());
        rustc.args(["-Zcrate-attr=no_std", "--cfg=hipr_device_root"]).args(cfg::flags(&self.cfgs.host_only));
        rustc.args(
            self.source.dependencies.search_path.iter().map(|folder| format!("-Ldependency={}", folder.display())),
        );
        rustc.args(self.source.dependencies.externs.iter().map(|(name, library)| external(name, library)));
        // These come last, to override the sysroot's.
        rustc.args(host_flags(Host::current(), self.source.request));
        Ok(rustc)
    }

    /// Gives rustc the source, and returns its log if it accepts that.
    pub fn run(&self, rustc: &mut Command) -> Result<String> {
        let output = feed(rustc, self.source.request.source.as_bytes())?;
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.success() { Ok(log) } else { Err(rejection(&log, self.sysroot)) }
    }

    /// Writes `bitcode`, and returns what rustc read besides the request.
    pub fn compile(&self, bitcode: &Path) -> Result<Inputs> {
        let (mut rustc, start) = (self.for_gpu()?, SystemTime::now());
        rustc.args(["--emit=dep-info,llvm-bc", "--out-dir"]).arg(bitcode.parent().unwrap_or(bitcode));
        cfg::check_log(&self.run(rustc.args(cfg::LINT_FLAGS))?, self.source.request)?;
        let (info, mut inputs) = (DepInfo::read(&bitcode.with_extension("d"))?, Inputs::default());
        // The request holds all that matters of the user's own file, whose host code may change freely.
        let files = info.files.into_iter().filter(|file| *file != self.source.request.path);
        files.filter_map(|file| file.canonicalize().ok()).for_each(|file| inputs.add_file(file));
        info.variables.into_iter().for_each(|name| inputs.add_variable(name));
        inputs.distrust_edits_since(start);
        Ok(inputs)
    }
}

fn external(name: &str, library: &Path) -> String {
    format!("--extern={name}={}", library.display())
}

/// The diagnostics in rustc's log.
pub(crate) fn diagnostics(log: &str) -> impl Iterator<Item = Diagnostic> {
    log.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// The place in the user's source that a span comes from: its own, or that of the outermost macro call.
pub(crate) fn origin(mut span: &DiagnosticSpan) -> (PathBuf, usize, usize) {
    // The macros that restore hygiene stand around the whole module.
    while let Some(expansion) = span.expansion.as_ref().filter(|it| !it.macro_decl_name.starts_with("__hipr")) {
        span = &expansion.span;
    }
    (span.file_name.clone().into(), span.line_start, span.column_start)
}

/// The first error in rustc's log.
fn rejection(log: &str, sysroot: &Sysroot) -> Error {
    let vendor = sysroot.vendor.name();
    let Some(error) = diagnostics(log).find(|diagnostic| diagnostic.level == DiagnosticLevel::Error) else {
        return Error::new(format!("rustc failed on the kernels for {vendor} GPUs:\n{}", log.trim()));
    };
    let span = error.spans.iter().find(|span| span.is_primary);
    let label = span.and_then(|span| span.label.as_ref()).map(|label| format!(": {label}")).unwrap_or_default();
    let is_about_a_name =
        error.code.as_ref().is_some_and(|code| ["E0412", "E0425", "E0432", "E0433"].contains(&&*code.code));
    let help = if is_about_a_name || error.message.starts_with("cannot find") {
        "\nDevice code sees `core`, `hipr`, its own #[hipr::module], and the crates listed in \
         `[package.metadata.hipr] device-dependencies`."
    } else {
        ""
    };
    Error {
        location: span.map(origin),
        rejected_by_rustc: true,
        ..Error::new(format!("{}{label} (in the build for {vendor} GPUs){help}", error.message))
    }
}
