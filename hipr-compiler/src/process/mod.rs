//! Runs other programs, and reads this process's environment.

pub(crate) mod invoker;
pub(crate) mod progress;

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::thread::ScopedJoinHandle;

use crate::error::{Context, Error, Result};

/// Runs a command that must succeed, and returns its standard output. If it fails, the error starts "cannot `purpose`".
pub(crate) fn run(command: &mut Command, purpose: &str) -> Result<String> {
    let Output { status, stdout, stderr } = command.output().context("run", command.get_program())?;
    if !status.success() {
        return Err(Error::new(format!("cannot {purpose} ({status}):\n{}", String::from_utf8_lossy(&stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

/// Runs a command with `input` on its standard input, and returns its output and its status, whether or not it
/// succeeded.
pub(crate) fn feed(command: &mut Command, input: &[u8]) -> Result<Output> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("run", command.get_program())?;
    // rustc and the helper read all their input before they write, so this cannot deadlock. A failed write is ignored,
    // since a child that ends early says why in its own output.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    child.wait_with_output().context("run", command.get_program())
}

/// Waits for a thread, and returns its result or goes on with its panic.
pub(crate) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Returns the path in an environment variable. An empty variable counts as unset.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
