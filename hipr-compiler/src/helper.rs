//! The helper process: how the compiler starts it, and what it does.
//!
//! LLVM ends its process on errors, so it runs in the helper and not in the user's rustc. The executable is a copy of
//! the build script of `hipr-macros`, which calls [`helper_main`]. Its first argument chooses one of three jobs:
//!
//! | First argument | Job |
//! |---|---|
//! | [`LLVM_FLAG`] | Reads a [`Job`] from [`compile`], and passes it to [`pipeline::compile`]. Read [`pipeline`] next |
//! | [`OPTIONS_FLAG`] | Gives LLVM some options, to learn whether it knows them |
//! | The path of rustc | Acts as the nested Cargo's `RUSTC_WRAPPER`, to add the folder in [`SEARCH_VARIABLE`] |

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

/// Makes the helper read a [`Job`] from standard input and write the result to standard output, both as JSON.
const LLVM_FLAG: &str = "--llvm";

/// The `main` of the helper process, which runs LLVM for a device build, or wraps rustc for the nested Cargo.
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

/// Runs `job` in a helper process, which writes each target's code to the job's folder. Returns the kernels' layouts.
///
/// If LLVM ends the helper, this compiles the kernels one at a time, so that the error can name the kernel at fault.
pub(crate) fn compile(helper: &Path, job: &Job) -> Result<Vec<Layouts>> {
    let log = match attempt(helper, job)? {
        Ok(layouts) => return Ok(layouts),
        Err(log) => log,
    };
    // A job with no targets only lists the kernels.
    let kernels = attempt(helper, &Job { targets: Vec::new(), ..job.clone() })?.unwrap_or_default();
    for symbol in kernels.into_iter().map(|layouts| layouts.symbol) {
        if let Err(log) = attempt(helper, &Job { only: Some(symbol.clone()), ..job.clone() })? {
            return Err(Error::in_kernel(&symbol, format!("cannot be compiled: {log}")));
        }
    }
    Err(Error::new(format!("the kernels cannot be compiled: {log}")))
}

/// Runs the helper once. The inner error means that LLVM ended the helper or crashed, and holds what was printed before
/// that. Every other failure, including an error that the helper returns, is the outer error.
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
