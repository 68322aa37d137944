//! Refuses all work in a child of `fork`, if its parent had used hipr.
//!
//! The child has none of the threads of the CPU device, the simulator or a GPU's driver, and a lock that another thread
//! held stays locked. So every call checks here before it takes a lock or calls a driver, and every `Drop` leaves
//! things as they are.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Error, Result, refuse};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Whether this process was forked from one that had already used hipr.
#[inline]
pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Relaxed)
}

/// Fails with [`Error::Forked`] if this process was forked from one that had already used hipr.
#[inline]
pub(crate) fn check() -> Result<()> {
    if is_child() { refuse(|| Error::Forked) } else { Ok(()) }
}

/// Installs the `pthread_atfork` handler that detects later forks, and then calls [`check`]. Call this before anything
/// that starts a driver.
pub(crate) fn watch() -> Result<()> {
    #[cfg(unix)]
    {
        extern "C" fn note_fork() {
            IS_CHILD.store(true, Relaxed);
        }
        // This is not a `Once`, because a child could inherit one in the middle of its call. If two threads race, the
        // handler is installed twice, which is harmless.
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        // SAFETY: the handler only stores to an atomic, which a child of any process may do.
        if !IS_WATCHING.load(Relaxed) && unsafe { libc::pthread_atfork(None, None, Some(note_fork)) } == 0 {
            IS_WATCHING.store(true, Relaxed);
        }
    }
    check()
}
