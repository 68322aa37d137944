//! The helper process, which runs LLVM and stands between the nested Cargo and rustc.

use std::ffi::{CString, OsString};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, io};

use crate::error::{Context, Error, Result};
use crate::frontend::dependencies::SEARCH_VARIABLE;
use crate::pipeline::{self, Job};
use crate::process::feed;
use crate::request::Layouts;
use crate::toolchain::check::OPTIONS_FLAG;

const LLVM_FLAG: &str = "--llvm";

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
