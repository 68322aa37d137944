//! Compiles the user's kernels to bitcode, as the root of a crate of their own.

use std::env;
use std::path::Path;
use std::time::SystemTime;

use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};

use crate::dep_info::{DepInfo, Inputs};
use crate::dependencies::Dependencies;
use crate::error::{Error, Result};
use crate::helper::feed;
use crate::host::Host;
use crate::sysroot::Sysroot;
use crate::{Request, Toolchain};

/// The flags that make the device crate the same program as the host's.
pub(crate) fn host_flags(host: &Host, request: &Request) -> Vec<String> {
    let checks = host.checks();
    let mut flags = vec![
        format!("--edition={}", host.values("--edition").last().unwrap_or("2015")),
        format!("-Cdebug-assertions={}", checks.debug_assertions),
        format!("-Coverflow-checks={}", checks.overflow),
    ];
    flags.extend(host.features().iter().map(|feature| format!("--cfg=feature=\"{feature}\"")));
    // Modules in their own files come by absolute paths, where the host's are relative.
    if let Some(folder) = env::current_dir().ok().filter(|_| request.path.is_relative()) {
        flags.push(format!("--remap-path-prefix={}=", folder.display()));
    }
    flags.extend(host.values("--remap-path-prefix").map(|remap| format!("--remap-path-prefix={remap}")));
    flags
}

/// Writes `bitcode`, and returns what rustc read besides the request.
pub(crate) fn compile(
    toolchain: &Toolchain,
    sysroot: &Sysroot,
    dependencies: &Dependencies,
    request: &Request,
    bitcode: &Path,
) -> Result<Inputs> {
    let mut rustc = toolchain.rustc();
    // This is how rustdoc gives its input a file's name, so that `file!()` and `include!` work as they do there.
    rustc.arg("-").env("UNSTABLE_RUSTDOC_TEST_PATH", &request.path).env("UNSTABLE_RUSTDOC_TEST_LINE", "0");
    rustc.args(["--target", sysroot.vendor.dialect().triple]).args(sysroot.flags());
    rustc.args(["--crate-type=rlib", "--crate-name=kernels", "-Zcrate-attr=no_std", "--cfg=hipr_device_root"]);
    rustc.args(["--cap-lints=allow", "--error-format=json", "--emit=dep-info,llvm-bc", "--out-dir"]);
    rustc.arg(bitcode.parent().unwrap_or(bitcode)).args(host_flags(Host::current(), request));
    rustc.args(dependencies.search_path.iter().map(|folder| format!("-Ldependency={}", folder.display())));
    rustc.args(dependencies.externs.iter().map(|(name, library)| format!("--extern={name}={}", library.display())));
    let start = SystemTime::now();
    let output = feed(&mut rustc, request.source.as_bytes())?;
    if !output.status.success() {
        return Err(rejection(&String::from_utf8_lossy(&output.stderr), sysroot));
    }
    let (info, mut inputs) = (DepInfo::read(&bitcode.with_extension("d"))?, Inputs::default());
    // The request holds all that matters of the user's own file, whose host code may change freely.
    let files = info.files.into_iter().filter(|file| *file != request.path);
    files.filter_map(|file| file.canonicalize().ok()).for_each(|file| inputs.add_file(file));
    info.variables.into_iter().for_each(|name| inputs.add_variable(name));
    inputs.distrust_edits_since(start);
    Ok(inputs)
}

/// The first error in rustc's log.
fn rejection(log: &str, sysroot: &Sysroot) -> Error {
    let vendor = sysroot.vendor.name();
    let mut diagnostics = log.lines().filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok());
    let Some(error) = diagnostics.find(|diagnostic| diagnostic.level == DiagnosticLevel::Error) else {
        return Error::new(format!("rustc failed on the kernels for {vendor} GPUs:\n{}", log.trim()));
    };
    let mut span = error.spans.iter().find(|span| span.is_primary);
    let label = span.and_then(|span| span.label.as_ref()).map(|label| format!(": {label}")).unwrap_or_default();
    while let Some(expansion) = span.and_then(|span| span.expansion.as_ref()) {
        span = Some(&expansion.span);
    }
    let is_about_a_name = error.code.is_some_and(|code| ["E0412", "E0425", "E0432", "E0433"].contains(&&*code.code));
    let help = if is_about_a_name || error.message.starts_with("cannot find") {
        "\nDevice code sees `core`, `hipr`, its own #[hipr::module], and the crates listed in \
         `[package.metadata.hipr] device-dependencies`."
    } else {
        ""
    };
    Error {
        location: span.map(|span| (span.file_name.clone().into(), span.line_start, span.column_start)),
        rejected_by_rustc: true,
        ..Error::new(format!("{}{label} (in the build for {vendor} GPUs){help}", error.message))
    }
}
