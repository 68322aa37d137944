//! The helper process: how the compiler starts it, and what it does.
//!
//! LLVM ends its process on errors, so it runs in the helper and not in the user's rustc. The executable is a copy of
//! the build script of `hipr-macros`, which calls [`helper_main`]. Its first argument chooses one of four jobs:
//!
//! | First argument | Job |
//! |---|---|
//! | [`LLVM_FLAG`] | Reads a [`Job`] from [`compile`], and passes it to [`pipeline::compile`]. Read [`pipeline`] next |
//! | [`OBSERVE_FLAG`] | Reads a [`Job`] from [`observe`], and passes it to [`pipeline::observe`] |
//! | [`OPTIONS_FLAG`] | Gives LLVM some options, to learn whether it knows them |
//! | The path of rustc | Acts as the nested Cargo's `RUSTC_WRAPPER`: see [`wrapper`] |

use std::ffi::CString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, io};

use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::frontend::dependencies::wrapper;
use crate::passes::observe::Observations;
use crate::pipeline::{self, Compiled, Job};
use crate::process::feed;
use crate::toolchain::check::OPTIONS_FLAG;

/// Makes the helper read a [`Job`] from standard input and write the result to standard output, both as JSON.
const LLVM_FLAG: &str = "--llvm";

/// Like [`LLVM_FLAG`], for a job whose bitcode is one of the probes of a toolchain.
const OBSERVE_FLAG: &str = "--observe";

/// The `main` of the helper process, which runs LLVM for a device build, or wraps rustc for the nested Cargo.
pub fn helper_main() -> io::Result<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let first = arguments.next().unwrap_or_default();
    if first == LLVM_FLAG || first == OBSERVE_FLAG {
        let job = serde_json::from_reader(io::stdin().lock())?;
        if first == LLVM_FLAG {
            serde_json::to_writer(io::stdout().lock(), &pipeline::compile(&job))?;
        } else {
            serde_json::to_writer(io::stdout().lock(), &pipeline::observe(&job))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    if first == OPTIONS_FLAG {
        let library = arguments.next().unwrap_or_default();
        let options =
            arguments.map(|option| CString::new(option.into_encoded_bytes())).collect::<Result<Vec<_>, _>>()?;
        pipeline::try_options(library.as_ref(), &options).map_err(io::Error::other)?;
        return Ok(ExitCode::SUCCESS);
    }
    wrapper::wrap(&first, &Vec::from_iter(arguments))
}

/// Runs `job`, whose bitcode is a probe, in a helper process. Returns what the probe's functions come to.
pub(crate) fn observe(helper: &Path, job: &Job) -> Result<Observations> {
    attempt(helper, OBSERVE_FLAG, job)?.map_err(Error::new)
}

/// Runs `job` in a helper process, which writes each target's code to the job's folder.
///
/// If LLVM ends the helper, this compiles the kernels one at a time, so that the error can name the kernel at fault.
pub(crate) fn compile(helper: &Path, job: &Job) -> Result<Compiled> {
    let log = match attempt(helper, LLVM_FLAG, job)? {
        Ok(compiled) => return Ok(compiled),
        Err(log) => log,
    };
    // A job with no targets only lists the kernels.
    let listed: Compiled = attempt(helper, LLVM_FLAG, &Job { targets: Vec::new(), ..job.clone() })?.unwrap_or_default();
    for symbol in listed.layouts.into_iter().map(|layouts| layouts.symbol) {
        if let Err(log) = attempt::<Compiled>(helper, LLVM_FLAG, &Job { only: Some(symbol.clone()), ..job.clone() })? {
            return Err(Error::in_kernel(&symbol, format!("cannot be compiled: {log}")));
        }
    }
    Err(Error::new(format!("the kernels cannot be compiled: {log}")))
}

/// Runs the helper once. The inner error means that LLVM ended the helper or crashed, and holds what was printed before
/// that. Every other failure, including an error that the helper returns, is the outer error.
fn attempt<T: DeserializeOwned>(helper: &Path, flag: &str, job: &Job) -> Result<Result<T, String>> {
    let input = serde_json::to_vec(job).context("write a job for", helper)?;
    let output = feed(Command::new(helper).arg(flag), &input)?;
    if output.status.success() {
        return serde_json::from_slice::<Result<_>>(&output.stdout).context("read the answer of", helper)?.map(Ok);
    }
    let log = String::from_utf8_lossy(&output.stderr);
    let log: String = log.trim().chars().take(2000).collect();
    if log.contains("Incorrect type in array initializer") {
        return Err(Error::new(format!(
            "rustc cannot compile a `#[used]` static for {} GPUs, and the module or a device dependency has one: put it \
             under `#[cfg(not(hipr_device))]`, or outside the module",
            job.vendor.name()
        )));
    }
    Ok(Err(if log.is_empty() { format!("LLVM crashed ({})", output.status) } else { log }))
}
