//! One operation for a stream: a launch, or some copies and fills.
//!
//! [`Work::submit`] describes the work to the tracker as an [`Operation`], and passes it on to [`Queue::submit`]. Once
//! the work has been ordered, the queue calls back to [`Work::send`], which calls the [`Backend`].

use std::borrow::Cow;

use super::queue::Queue;
use super::tracker::{Accesses, Operation};
use crate::runtime::backend::{Address, Backend, Dispatch, Handle, Hidden, Source, Transfer};
use crate::runtime::common::Result;
use crate::runtime::kernel::Kernel;

/// Work that a stream queues at once, or that a graph keeps for its replays.
pub(crate) enum Work<'a> {
    /// Copies and fills, which run in order. `awaited` is a hint that the host will probably wait for just these, and
    /// not for the whole stream.
    Transfers {
        transfers: Cow<'a, [Transfer]>,
        awaited: bool,
    },
    Launch(Dispatch<'a>),
}

impl Work<'_> {
    /// Returns the kernel if this launches one that hipr built. No other work can panic.
    pub fn kernel(&self) -> Option<&'static Kernel> {
        match self {
            Self::Launch(Dispatch { source: Source::Rust { kernel, .. }, .. }) => Some(kernel),
            _ => None,
        }
    }

    /// Whether this launches a guarded kernel: one that must not run on poison, because its loops depend on its data.
    pub fn is_guarded(&self) -> bool {
        matches!(self, Self::Launch(Dispatch { source: Source::Rust { steering, .. }, .. }) if steering.needs_guard())
    }

    /// Whether this launches a guarded kernel whose loops may depend on (be *steered* by) the `bytes` at `address`.
    #[inline(always)]
    pub fn is_steered_by(&self, address: Address, bytes: usize) -> bool {
        matches!(self, Self::Launch(Dispatch { source: Source::Rust { steering, .. }, words, .. })
            if steering.includes(words, address, bytes))
    }

    /// Whether the host must wait for the writers of this launch's input before it queues the launch. That is so if the
    /// input has a type, such as an enum, whose elements are invalid when failed work has only half written them.
    pub fn must_await_input(&self, mut accesses: impl Accesses) -> bool {
        matches!(self, Self::Launch(_)) && accesses.any(|access| access.can_tear)
    }

    /// Queues the work, ordered after everything that conflicts with its `accesses`. The next step is
    /// [`Queue::submit`].
    ///
    /// # Safety
    ///
    /// The work must be valid for the queue's device, and touch nothing but its `accesses`.
    pub unsafe fn submit(&self, queue: &Queue, accesses: impl Accesses) -> Result<()> {
        let operation = match self {
            Self::Transfers { .. } => Operation::Plain,
            &Self::Launch(Dispatch { source: Source::Rust { kernel, steering }, .. }) => {
                Operation::Launch { kernel, steering }
            }
            Self::Launch(_) => Operation::Foreign,
        };
        let awaited = matches!(self, Self::Transfers { awaited: true, .. });
        // SAFETY: the tracker has ordered the accesses, and their memory is not freed until the work is retired. The
        // caller guarantees that the work suits this device and touches nothing else.
        queue.submit(operation, accesses, awaited, |admission| unsafe {
            self.send(queue.backend(), queue.stream.raw, &queue.records.hidden(admission.ticket, admission.reach))
        })
    }

    /// Passes the work straight to the back end, with no ordering or tracking.
    ///
    /// # Safety
    ///
    /// The safety rules of [`Backend`] must hold for `stream`, and for the work's kernel and memory.
    #[inline]
    pub unsafe fn send(&self, backend: &dyn Backend, stream: Handle, hidden: &Hidden) -> Result<()> {
        // SAFETY: the caller guarantees that the handles are live, and that the memory stays live and free of
        // conflicts.
        unsafe {
            match self {
                Self::Transfers { transfers, .. } => transfers.iter().try_for_each(|&t| backend.transfer(stream, t)),
                Self::Launch(dispatch) => backend.launch(stream, dispatch, hidden),
            }
        }
    }

    /// Copies what the work borrows, so that a graph can keep it.
    pub fn to_owned(&self) -> Work<'static> {
        match *self {
            Self::Transfers { ref transfers, awaited } => {
                Work::Transfers { transfers: transfers.to_vec().into(), awaited }
            }
            Self::Launch(Dispatch { function, ref source, blocks, block, dynamic_shared, cooperative, ref words }) => {
                let source = match source {
                    &Source::Rust { kernel, steering } => Source::Rust { kernel, steering },
                    Source::External(starts) => Source::External(starts.to_vec().into()),
                };
                let words = words.to_vec().into();
                Work::Launch(Dispatch { function, source, blocks, block, dynamic_shared, cooperative, words })
            }
        }
    }
}
