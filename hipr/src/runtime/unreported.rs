//! Prints the failures that no call is left to return: those of a stream that is dropped, or that is alive at exit.

use std::panic::catch_unwind;

use super::tracker::tracker;
use super::{Error, fork};

/// Prints a failure on standard error. The caller must not hold the tracker's lock.
pub(super) fn print(error: &Error) {
    // Only the macro reaches a test's captured output, and it panics on a closed pipe, which a `Drop` must not.
    _ = catch_unwind(|| eprintln!("hipr: nothing waited for work that failed: {error}"));
}

/// Has the failures of streams that are never dropped, such as one in a `static`, printed when the process exits.
///
/// Handlers run in reverse order. So this is called after each driver has started, to run before that driver unmaps the
/// records.
pub(super) fn print_at_exit() {
    extern "C" fn print_all() {
        if !fork::is_child() {
            let errors = tracker().take_at_exit();
            errors.iter().for_each(print);
        }
    }
    // SAFETY: the handler does not unwind, and uses only statics that are never dropped.
    if unsafe { libc::atexit(print_all) } != 0 {
        tracing::warn!("failures that are unreported at exit will not be printed");
    }
}
