//! Prints the failures that are still unreported when the process exits.

use super::output;
use super::queue::tracker;
use crate::runtime::common::fork;

/// Registers an `atexit` handler that prints the unreported failures of streams that are never dropped, such as one in
/// a `static`.
///
/// Call this after each driver has started. Exit handlers run in reverse order, so this one then runs before that
/// driver unmaps the panic records.
pub(crate) fn print_unreported_at_exit() {
    extern "C" fn print_all() {
        if !fork::is_child() {
            let errors = tracker().take_at_exit();
            errors.iter().for_each(output::print_unreported);
        }
    }
    // SAFETY: the handler does not unwind, and uses only statics that are never dropped.
    if unsafe { libc::atexit(print_all) } != 0 {
        tracing::warn!("failures that are unreported at exit will not be printed");
    }
}
