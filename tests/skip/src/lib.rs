//! Reports the tests that cannot run on this machine.
//!
//! Rust's test harness counts a test that returns early as a pass, and hides what a passing test printed. These
//! functions write to the process's standard error, which the harness does not capture. They also append their line to
//! the file named by [`LOG_VARIABLE`], so that whoever runs several test programs can end with a count.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::{env, thread};

/// The environment variable that names a file to which each skip is appended, as one line.
pub const LOG_VARIABLE: &str = "HIPR_SKIP_LOG";

/// Reports that the calling test does not run, and why. The test should then return.
///
/// Call it on the test's own thread, since the thread's name is reported as the test's.
///
/// ```no_run
/// if std::env::var_os("ROCM_PATH").is_none() {
///     return hipr_skip::skip("ROCM_PATH is not set");
/// }
/// ```
pub fn skip(reason: impl Display) {
    report("skipped", &reason);
}

/// Reports that the calling test leaves out some of its checks, and why.
pub fn skip_part(reason: impl Display) {
    report("skipped part of", &reason);
}

/// Returns the count and the sorted list of the skips in `log`, which is the text of the file named by
/// [`LOG_VARIABLE`].
///
/// ```
/// assert_eq!(hipr_skip::summary("skipped b: why\nskipped a: why\n"), "skips: 2\n  skipped a: why\n  skipped b: why\n");
/// ```
pub fn summary(log: &str) -> String {
    let lines: BTreeSet<&str> = log.lines().collect();
    let list: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    format!("skips: {}\n{list}", lines.len())
}

/// Writes a skip to standard error and to the log, unless this process has already reported the same line.
fn report(verdict: &str, reason: &dyn Display) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let device = env::var("HIPR_DEVICE").map(|name| format!(" on {name}")).unwrap_or_default();
    let line = format!("{verdict} {}{device}: {reason}", caller_name()).replace('\n', " ") + "\n";
    if !REPORTED.lock().unwrap().insert(line.clone()) {
        return;
    }
    // Start with a newline, since the harness may be in the middle of a line of its own.
    io::stderr().write_all(format!("\n{line}").as_bytes()).expect("standard error is writable");
    if let Some(log) = env::var_os(LOG_VARIABLE) {
        // One write in append mode keeps the lines of concurrent programs whole.
        let written =
            File::options().create(true).append(true).open(&log).and_then(|mut f| f.write_all(line.as_bytes()));
        written.unwrap_or_else(|error| panic!("cannot append to {}, the {LOG_VARIABLE}: {error}", log.display()));
    }
}

/// Returns the name of the running test, or of the program if it has no test harness.
fn caller_name() -> String {
    match thread::current().name() {
        Some("main") | None => {
            let program = env::args_os().next().unwrap_or_default();
            Path::new(&program).file_name().unwrap_or_default().display().to_string()
        }
        Some(test) => test.to_owned(),
    }
}
