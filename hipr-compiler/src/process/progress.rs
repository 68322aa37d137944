//! Tells the user what a long step of a device build is doing.
//!
//! Cargo would keep whatever a macro prints, and print it again in every later build. So the line goes straight to
//! Cargo's own standard error.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use super::invoker::Invoker;

/// A step that ends sooner than this is not mentioned.
const PATIENCE: Duration = Duration::from_secs(1);

/// Runs `step`, and says that `what` is being compiled if that takes a while.
pub(crate) fn during<T>(what: &str, step: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || (ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)).then(|| announce(what)));
        let _running = running;
        step()
    })
}

/// Prints one line in the style of Cargo's own. Returns `None` if there is nowhere to print it.
fn announce(what: &str) -> Option<()> {
    let mut out = File::options().append(true).open(Invoker::current().standard_error()?).ok()?;
    let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("CARGO_TERM_COLOR").is_some_and(|value| value == "never");
    let line = match out.is_terminal() {
        // This first erases Cargo's progress bar.
        true if is_plain => format!("\r\x1b[K   Compiling {what}\n"),
        true => format!("\r\x1b[K\x1b[1;32m   Compiling\x1b[0m {what}\n"),
        false if out.metadata().ok()?.file_type().is_fifo() => format!("   Compiling {what}\n"),
        // In a regular file Cargo has a position of its own, and would write over the line.
        false => return None,
    };
    out.write_all(line.as_bytes()).ok()
}
