//! Stops a block by unwinding, and turns a kernel's panic into a [`Failure`].

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::crash::running_kernel;
use crate::job::Failure;
use crate::place::{block, set_thread_rank, thread_index, thread_rank};

thread_local! {
    /// The panic that is unwinding, as the panic hook described it. `ManuallyDrop` leaves this variable without a
    /// destructor, so that it outlasts other thread-locals whose destructors may launch as the OS thread ends.
    static FAILURE: ManuallyDrop<Cell<Option<Failure>>> = const { ManuallyDrop::new(Cell::new(None)) };
    /// The calls of [`count_futile_pause`] since [`catch`] last started.
    static FUTILE_PAUSES: Cell<u32> = const { Cell::new(0) };
}

/// The panic payload with which [`abandon`] unwinds a block. It carries the failure, if this block has one to report.
struct Abandoned(Option<Failure>);

/// Unwinds the running block with `failure`, or with `None` if it stops only because another block has failed.
pub fn abandon(failure: Option<Failure>) -> ! {
    panic::resume_unwind(Box::new(Abandoned(failure)))
}

/// Unwinds the running block with a [`Failure::Misuse`] that has this `message`.
#[cold]
pub fn misuse(message: String) -> ! {
    abandon(Some(Failure::Misuse { message }))
}

/// Unwinds the running block, as if the calling thread had panicked at `site`.
#[cold]
pub fn panic_at(message: &'static str, site: &panic::Location<'_>) -> ! {
    abandon(Some(describe(&message, Some(site))))
}

/// Runs kernel code, and returns its failure. Returns `None` if it ran to its end, or stopped only because another
/// block had failed.
pub fn catch(kernel: impl FnOnce()) -> Option<Failure> {
    install_hook();
    FUTILE_PAUSES.set(0);
    reason(panic::catch_unwind(AssertUnwindSafe(kernel)).err()?)
}

/// Counts an iteration of a spin loop that could not let other threads run, and aborts the process after too many.
///
/// That happens in a destructor which runs because the kernel has failed. If the loop goes on for long, it is waiting
/// for a thread that has stopped, and only the end of the process can get it out.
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

/// Calls `others`, which runs other threads under their own ranks, and then restores the caller's rank.
///
/// The rank is restored even if one of those threads fails, before the caller is unwound in turn. Otherwise a
/// `Disjoint` that one of the caller's destructors uses would lend it another thread's elements.
pub fn keeping_rank(others: impl FnOnce()) {
    let own = thread_rank();
    let outcome = panic::catch_unwind(AssertUnwindSafe(others)).map_err(reason);
    set_thread_rank(own);
    if let Err(failure) = outcome {
        abandon(failure);
    }
}

/// Returns the failure that a caught panic's `payload` reports, if any.
fn reason(payload: Box<dyn Any + Send>) -> Option<Failure> {
    match payload.downcast::<Abandoned>() {
        Ok(abandoned) => abandoned.0,
        Err(payload) => Some(FAILURE.with(|failure| failure.take()).unwrap_or_else(|| describe(&*payload, None))),
    }
}

/// Installs a panic hook, once for the process, because only a hook is told a panic's location. The hook records a
/// kernel's panic in [`FAILURE`] without printing it, and passes any other panic to the previous hook.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // With `panic = "abort"` a launch cannot return an error, so the usual hook must stay to print the message.
    if cfg!(panic = "abort") {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let Some(kernel) = running_kernel() else { return previous(info) };
            // If an earlier panic is still unwinding, this second one is about to abort the process. The earlier one
            // would then never be reported, so it is printed here.
            if let Some(Failure::Panic { file, line, message, .. }) =
                FAILURE.with(|failure| failure.replace(Some(describe(info.payload(), info.location()))))
            {
                eprintln!("hipr: kernel `{kernel}` panicked at {file}:{line}: {message}");
            }
        }));
    });
}

/// Makes the [`Failure::Panic`] for a panic of the running thread.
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
