//! Turns a kernel's panic into a [`Failure`].

use core::any::Any;
use core::cell::Cell;
use std::borrow::ToOwned;
use std::boxed::Box;
use std::panic::{self, AssertUnwindSafe};
use std::string::String;
use std::sync::Once;

use super::executor::Failure;
use super::index::THREAD_RANK;
use super::{block_index, thread_index};

std::thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    static FAILURE: Cell<Option<Failure>> = const { Cell::new(None) };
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

/// Runs kernel code, and gives the reason it stopped early, if it has one of its own.
pub fn catch(kernel: impl FnOnce()) -> Option<Failure> {
    install_hook();
    let outer = IN_KERNEL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(kernel));
    IN_KERNEL.set(outer);
    reason(outcome.err()?)
}

/// Runs `others`, which takes on other threads' ranks. The caller has its own back afterwards, even if they fail: a
/// `Disjoint` that one of its destructors uses would otherwise lend it another thread's elements.
pub fn keeping_rank(others: impl FnOnce()) {
    let own = THREAD_RANK.get();
    let outcome = panic::catch_unwind(AssertUnwindSafe(others)).map_err(reason);
    THREAD_RANK.set(own);
    if let Err(failure) = outcome {
        abandon(failure);
    }
}

fn reason(payload: Box<dyn Any + Send>) -> Option<Failure> {
    match payload.downcast::<Abandoned>() {
        Ok(abandoned) => abandoned.0,
        Err(payload) => Some(FAILURE.take().unwrap_or_else(|| describe(&*payload, None))),
    }
}

/// Only a hook sees where a panic was. This one keeps a kernel's quiet, and passes on all others.
fn install_hook() {
    static INSTALLED: Once = Once::new();
    // With `panic = "abort"` no error will come back, so the usual message is all there is.
    if cfg!(panic = "abort") || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IN_KERNEL.get() {
                FAILURE.set(Some(describe(info.payload(), info.location())));
            } else {
                previous(info);
            }
        }));
    });
}

fn describe(payload: &(dyn Any + Send), location: Option<&panic::Location<'_>>) -> Failure {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(|text| &**text));
    Failure::Panic {
        file: location.map_or("", panic::Location::file).to_owned(),
        line: location.map_or(0, panic::Location::line),
        block: block_index(),
        thread: thread_index(),
        message: text.unwrap_or_default().to_owned(),
    }
}
