//! Lends a driver's own stream to vendors' libraries.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::runtime::backend::{Current, Handle};
use crate::runtime::common::{Result, log_failure};
use crate::runtime::memory::{Borrows, Loans, StreamCore, Use, transfer};
use crate::runtime::schedule::{Mode, Operation};

/// A driver's own handle to a stream, valid during [`Stream::with_raw`](crate::Stream::with_raw).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawStream(Handle);

impl RawStream {
    /// The `hipStream_t` or `cudaStream_t`. It is null for the CPU device, which has finished all earlier work by the
    /// time that it lends its stream.
    pub fn as_ptr(self) -> *mut c_void {
        self.0.pointer()
    }
}

/// Implements [`Stream::with_raw`](crate::Stream::with_raw).
pub(crate) fn with_raw<'a, B: Borrows<'a>, R>(
    stream: &StreamCore,
    memory: B,
    work: impl FnOnce(RawStream, B::Pointers) -> R,
) -> Result<R> {
    stream.require_running("another library's work")?;
    let mut list = Loans::default();
    let pointers = memory.lend(&mut list);
    list.uses.iter().try_for_each(|usage| usage.span.require_reachable(stream.context()))?;
    list.uses.iter().try_for_each(|usage| usage.refuse_if_recorded(None))?;
    // Poison in a type that can tear may be an invalid value, which the other library must never meet.
    let mut fragile = list.uses.iter().filter(|usage| usage.span.allocation.can_tear);
    fragile.try_for_each(|usage| transfer::acquire(usage.span, Mode::Read))?;
    // An empty operation is submitted twice, so that no lock is held while `work` runs. The first makes the stream wait
    // for conflicting work. The second comes after whatever `work` queued, and represents that in the tracker.
    let queue = stream.queue();
    let accesses = list.uses.iter().filter_map(Use::access);
    let submit = || queue.submit(Operation::Plain, accesses.clone(), false, |_| Ok(()));
    submit()?;
    let _current = Current::set(queue.backend())?;
    let outcome = catch_unwind(AssertUnwindSafe(|| work(RawStream(queue.stream.raw), pointers)));
    let tracked = submit().inspect_err(|_| log_failure(queue.wait_for(queue.last().ticket, None)));
    let value = outcome.unwrap_or_else(|panic| resume_unwind(panic));
    tracked.map(|()| value)
}
