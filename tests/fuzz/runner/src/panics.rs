//! Catches the panics of a kernel's body on the host, and prints nothing for them.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// Whether this thread is inside [`line_of`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// The line of the panic that was just caught.
    static LINE: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Calls `body`, and returns the line at which it panicked, if it did.
pub(crate) fn line_of(body: &mut dyn FnMut()) -> Option<u32> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if IS_CATCHING.get() { LINE.set(panic.location().map(panic::Location::line)) } else { usual(panic) }
        }));
    });
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    IS_CATCHING.set(false);
    outcome.err().map(|_| LINE.take().expect("the hook saw the panic"))
}
