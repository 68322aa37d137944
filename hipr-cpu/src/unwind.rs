//! Turns a kernel's panic into a [`Failure`].

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::crash::running_kernel;
use crate::job::Failure;
use crate::place::{block, set_thread_rank, thread_index, thread_rank};

thread_local! {
    /// The panic that is unwinding. With no destructor of its own, this outlasts those that may launch as a thread ends.
    static FAILURE: ManuallyDrop<Cell<Option<Failure>>> = const { ManuallyDrop::new(Cell::new(None)) };
    static FUTILE_PAUSES: Cell<u32> = const { Cell::new(0) };
}

/// The payload that unwinds a block for a reason other than a panic of its own.
struct Abandoned(Option<Failure>);

/// Stops the running block with `failure`, or with none if another block has failed.
pub fn abandon(failure: Option<Failure>) -> ! {
    panic::resume_unwind(Box::new(Abandoned(failure)))
}

/// Stops the running block, because of what `message` says that it did.
#[cold]
pub fn misuse(message: String) -> ! {
    abandon(Some(Failure::Misuse { message }))
}

/// Stops the running block, as if the calling thread had panicked at `site`.
#[cold]
pub fn panic_at(message: &'static str, site: &panic::Location<'_>) -> ! {
    abandon(Some(describe(&message, Some(site))))
}

/// Runs kernel code, and gives the reason it stopped early, if it has one of its own.
pub fn catch(kernel: impl FnOnce()) -> Option<Failure> {
    install_hook();
    FUTILE_PAUSES.set(0);
    reason(panic::catch_unwind(AssertUnwindSafe(kernel)).err()?)
}

/// Notes that a spin could not let other threads run. If it goes on for long in a destructor that a failure called, it is
/// waiting for a thread that has stopped, and only the end of the process can get it out.
#[cold]
pub fn count_futile_pause() {
    const LIMIT: u32 = 256;
    if let Some(kernel) = running_kernel() {
        FUTILE_PAUSES.set(FUTILE_PAUSES.get() + 1);
        if FUTILE_PAUSES.get() > LIMIT {
            eprintln!("hipr: kernel `{kernel}` has failed, and waits in a destructor for a thread that has stopped");
            std::process::abort();
        }
    }
}

/// Runs `others`, which takes on other threads' ranks. The caller has its own back afterwards, even if they fail: a
/// `Disjoint` that one of its destructors uses would otherwise lend it another thread's elements.
pub fn keeping_rank(others: impl FnOnce()) {
    let own = thread_rank();
    let outcome = panic::catch_unwind(AssertUnwindSafe(others)).map_err(reason);
    set_thread_rank(own);
    if let Err(failure) = outcome {
        abandon(failure);
    }
}

fn reason(payload: Box<dyn Any + Send>) -> Option<Failure> {
    match payload.downcast::<Abandoned>() {
        Ok(abandoned) => abandoned.0,
        Err(payload) => Some(FAILURE.with(|failure| failure.take()).unwrap_or_else(|| describe(&*payload, None))),
    }
}

/// Only a hook sees where a panic was. This one keeps a kernel's quiet, and passes on all others.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // With `panic = "abort"` no error will come back, so the usual message is all there is.
    if cfg!(panic = "abort") {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let Some(kernel) = running_kernel() else { return previous(info) };
            // An earlier panic that nothing has caught means that the process is about to end.
            if let Some(Failure::Panic { file, line, message, .. }) =
                FAILURE.with(|failure| failure.replace(Some(describe(info.payload(), info.location()))))
            {
                eprintln!("hipr: kernel `{kernel}` panicked at {file}:{line}: {message}");
            }
        }));
    });
}

fn describe(payload: &(dyn Any + Send), location: Option<&panic::Location<'_>>) -> Failure {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(|text| &**text));
    Failure::Panic {
        file: location.map_or("", panic::Location::file).to_owned(),
        line: location.map_or(0, panic::Location::line),
        block: block().index,
        thread: thread_index(),
        message: text.unwrap_or_default().to_owned(),
    }
}
