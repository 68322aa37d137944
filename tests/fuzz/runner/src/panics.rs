//! Catches the panics of a kernel's body on the host, and prints nothing for them.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// Where a thread panicked on the host, and why.
#[derive(Clone)]
pub(crate) struct Panic {
    pub line: u32,
    pub message: String,
}

impl Panic {
    /// Returns whether a device reported the same panic. Only for a bad index must it have the same words.
    pub fn is(&self, line: u32, message: &str) -> bool {
        self.line == line && (self.message == message || !self.message.starts_with("index out of bounds"))
    }
}

thread_local! {
    /// Whether this thread is inside [`catch`].
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// The panic that was just caught.
    static CAUGHT: Cell<Option<Panic>> = const { Cell::new(None) };
}

/// Calls `body`, and returns its panic, if it has one.
pub(crate) fn catch(body: &mut dyn FnMut()) -> Option<Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let message = panic.payload_as_str().unwrap_or_default().to_owned();
            if IS_CATCHING.get() {
                CAUGHT.set(panic.location().map(|at| Panic { line: at.line(), message }))
            } else {
                usual(panic)
            }
        }));
    });
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    IS_CATCHING.set(false);
    outcome.err().map(|_| CAUGHT.take().expect("the hook saw the panic"))
}
