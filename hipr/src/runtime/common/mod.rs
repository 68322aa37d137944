//! What every layer of the runtime uses: errors, locks, sets of byte ranges, and the check for a `fork`.

mod error;
pub(crate) mod fork;
pub(crate) mod ranges;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, Result};
pub(crate) use error::{refuse, require_within_limit};

/// Locks a mutex, and ignores std's lock poisoning, since `Drop` must not panic. The only user code that runs under one
/// of hipr's locks is a kernel on the CPU device, whose panics are caught.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Logs an error that cannot be returned, such as one in `Drop`. If it is a lasting fault of the driver, the next call
/// returns it anyway.
pub(crate) fn log_failure(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "ignored");
    }
}
