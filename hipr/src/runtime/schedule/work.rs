//! One operation for a stream: what it runs now, or what a graph keeps for later.

use std::borrow::Cow;

use super::queue::Queue;
use super::tracker::{Accesses, Operation};
use crate::runtime::backend::{Address, Backend, Dispatch, Handle, Hidden, Source, Transfer};
use crate::runtime::common::Result;
use crate::runtime::kernel::Kernel;

pub(crate) enum Work<'a> {
    /// `awaited` says that the host will probably wait for these alone.
    Transfers {
        transfers: Cow<'a, [Transfer]>,
        awaited: bool,
    },
    Launch(Dispatch<'a>),
}

impl Work<'_> {
    /// The kernel, if this is one that can panic.
    pub fn kernel(&self) -> Option<&'static Kernel> {
        match self {
            Self::Launch(Dispatch { source: Source::Rust { kernel, .. }, .. }) => Some(kernel),
            _ => None,
        }
    }

    /// Whether this is a kernel that must not run on poison, since its loops depend on its data.
    pub fn is_guarded(&self) -> bool {
        matches!(self, Self::Launch(Dispatch { source: Source::Rust { steering, .. }, .. }) if steering.needs_guard())
    }

    /// Whether this is a guarded kernel whose loops may depend on the `bytes` at `address`.
    #[inline(always)]
    pub fn is_steered_by(&self, address: Address, bytes: usize) -> bool {
        matches!(self, Self::Launch(Dispatch { source: Source::Rust { steering, .. }, words, .. })
            if steering.includes(words, address, bytes))
    }

    /// Whether this is a kernel that would meet invalid values if earlier work had stopped halfway through writing
    /// them.
    pub fn must_await_input(&self, mut accesses: impl Accesses) -> bool {
        matches!(self, Self::Launch(_)) && accesses.any(|access| access.can_tear)
    }

    /// Queues the work after all that conflicts with it.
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
        // SAFETY: the tracker orders the accesses and keeps their memory, and the caller vouches for the rest.
        queue.submit(operation, accesses, awaited, |admission| unsafe {
            self.send(queue.backend(), queue.stream.raw, &queue.records.hidden(admission.ticket, admission.reach))
        })
    }

    /// Hands the work straight to the driver.
    ///
    /// # Safety
    ///
    /// As for the methods of [`Backend`].
    #[inline]
    pub unsafe fn send(&self, backend: &dyn Backend, stream: Handle, hidden: &Hidden) -> Result<()> {
        // SAFETY: the caller keeps the rules of `Backend`.
        unsafe {
            match self {
                Self::Transfers { transfers, .. } => transfers.iter().try_for_each(|&t| backend.transfer(stream, t)),
                Self::Launch(dispatch) => backend.launch(stream, dispatch, hidden),
            }
        }
    }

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
