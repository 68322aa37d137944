//! The helper process, which runs LLVM and stands between the nested Cargo and rustc.

use std::env;
use std::ffi::{CStr, CString, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Output, Stdio};

use crate::error::{Context, Error, Result};
use crate::pipeline::{self, Job};
use crate::{Layouts, Toolchain};

/// The folder of the host's macro library. In the flags it would stop projects from sharing their builds.
pub(crate) const SEARCH_VARIABLE: &str = "HIPR_MACROS_FOLDER";

const LLVM_FLAG: &str = "--llvm";
const OPTIONS_FLAG: &str = "--llvm-options";

/// The helper's `main`.
pub fn helper_main() -> io::Result<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let first = arguments.next().unwrap_or_default();
    if first == LLVM_FLAG {
        let job = serde_json::from_reader(io::stdin().lock())?;
        serde_json::to_writer(io::stdout().lock(), &pipeline::compile(&job))?;
        return Ok(ExitCode::SUCCESS);
    }
    if first == OPTIONS_FLAG {
        let library = arguments.next().unwrap_or_default();
        let options =
            arguments.map(|option| CString::new(option.into_encoded_bytes())).collect::<Result<Vec<_>, _>>()?;
        pipeline::try_options(library.as_ref(), &options).map_err(io::Error::other)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut search = OsString::from("-Ldependency=");
    search.push(env::var_os(SEARCH_VARIABLE).unwrap_or_default());
    let status = Command::new(first).args(arguments).arg(search).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs a command with some text as its input.
pub(crate) fn feed(command: &mut Command, input: &[u8]) -> Result<Output> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("run", command.get_program())?;
    // Both rustc and the helper read all their input first, and say why if they end before that.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    child.wait_with_output().context("run", command.get_program())
}

/// Fails unless LLVM knows all of some options. It would ignore the others in silence, and a workaround would be lost.
pub(crate) fn check_options(helper: &Path, toolchain: &Toolchain, options: &[&CStr]) -> Result<()> {
    // LLVM does complain of a bad value for an option that it knows. No help text lists every option.
    let names = options.iter().map(|option| option.to_string_lossy().split('=').take(1).collect::<String>());
    let mut probe = Command::new(helper);
    probe.arg(OPTIONS_FLAG).arg(toolchain.llvm()?).args(names.clone().map(|name| name + "=?"));
    let output = feed(&mut probe, &[])?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(Error::new(format!("cannot try LLVM's options: {}", complaints.trim())));
    }
    match names.into_iter().find(|name| !complaints.contains(&format!("{name} option"))) {
        None => Ok(()),
        Some(name) => Err(Error::new(format!(
            "the LLVM of Rust {} has no option `{name}`, which hipr needs: update hipr, or use an earlier Rust",
            toolchain.version()?
        ))),
    }
}

/// Has the helper do a job. If LLVM fails, finds the kernel that it fails on.
pub(crate) fn compile(helper: &Path, job: &Job) -> Result<Vec<Layouts>> {
    let log = match attempt(helper, job)? {
        Ok(layouts) => return Ok(layouts),
        Err(log) => log,
    };
    let kernels = attempt(helper, &Job { targets: Vec::new(), ..job.clone() })?.unwrap_or_default();
    for symbol in kernels.into_iter().map(|layouts| layouts.symbol) {
        if let Err(log) = attempt(helper, &Job { only: Some(symbol.clone()), ..job.clone() })? {
            return Err(Error::in_kernel(&symbol, format!("cannot be compiled: {log}")));
        }
    }
    Err(Error::new(format!("the kernels cannot be compiled: {log}")))
}

/// The inner error is what the helper printed before LLVM ended it.
fn attempt(helper: &Path, job: &Job) -> Result<Result<Vec<Layouts>, String>> {
    let input = serde_json::to_vec(job).context("write a job for", helper)?;
    let output = feed(Command::new(helper).arg(LLVM_FLAG), &input)?;
    if output.status.success() {
        return serde_json::from_slice::<Result<_>>(&output.stdout).context("read the answer of", helper)?.map(Ok);
    }
    let log = String::from_utf8_lossy(&output.stderr);
    let log: String = log.trim().chars().take(2000).collect();
    Ok(Err(if log.is_empty() { format!("LLVM crashed ({})", output.status) } else { log }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_whose_bad_value_draws_no_complaint_is_missing() {
        let error = check_options(Path::new("true"), &Toolchain::find().unwrap(), &[c"-gone=false"]).unwrap_err();
        assert!(error.message.contains("has no option `-gone`"), "{}", error.message);
    }
}
