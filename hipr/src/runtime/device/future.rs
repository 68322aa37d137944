//! Waiting with `.await`, under any executor.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, ready};

use hipr_kernels::DeviceCopy;

use super::event::Event;
use crate::runtime::common::{Result, fork, lock};
use crate::runtime::memory::{Pinned, StreamCore, View, transfer};
use crate::runtime::schedule::{Reply, Request};

/// The future of [`Stream::completion`](crate::Stream::completion), and of an [`Event`]. Its result is that of
/// [`Event::synchronize`].
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion {
    event: Result<Event>,
    /// The state shared with the stream's waiting thread, once the first poll has asked that thread to wait.
    reply: Option<Arc<Mutex<Reply>>>,
}

impl Completion {
    /// Makes a future that waits for `event`, or that fails at once if the event could not be recorded.
    pub(crate) fn new(event: Result<Event>) -> Self {
        Self { event, reply: None }
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        fork::check()?;
        let Self { event, reply } = self.get_mut();
        let event = event.as_ref().map_err(Clone::clone)?;
        if let Some(reply) = reply {
            return match &mut *lock(reply) {
                Reply::Ready(result) => Poll::Ready(result.clone().and_then(|()| event.finish())),
                Reply::Pending(waker) => {
                    waker.clone_from(task.waker());
                    Poll::Pending
                }
            };
        }
        if event.is_complete()? {
            return Poll::Ready(Ok(()));
        }
        let reply = reply.insert(Arc::new(Mutex::new(Reply::Pending(task.waker().clone())))).clone();
        let queue = event.stream.queue().clone();
        if event.stream.waiter().send(Request {
            queue,
            ticket: event.ticket(),
            event: event.driver_event.clone(),
            reply,
        }) {
            Poll::Pending
        } else {
            Poll::Ready(event.synchronize())
        }
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion::new(Ok(self))
    }
}

/// A copy on its way to the host. `.await` it, or [`wait`](Self::wait), for the elements.
///
/// It owns the memory that the copy writes, so it can be dropped at any time.
#[must_use = "the elements are lost unless the download is awaited"]
pub struct Download<T> {
    staging: Pinned<T>,
    completion: Completion,
}

impl<T> Unpin for Download<T> {}

impl<T: DeviceCopy> Download<T> {
    /// Queues the copy of `from` to new pinned memory.
    pub(crate) fn start(stream: &StreamCore, from: View<'_, T>) -> Result<Self> {
        stream.require_running("a download")?;
        // SAFETY: the copy overwrites every element, and the memory is dropped unread if the copy cannot be queued.
        let mut staging = unsafe { Pinned::uninit(stream, from.len()) }?;
        transfer::copy(stream, from, staging.view_mut())?;
        Ok(Self { staging, completion: Event::record(stream)?.into_future() })
    }

    /// Blocks until the elements have arrived.
    ///
    /// # Errors
    ///
    /// If the elements are poisoned or a panic is unreported, as [`View::to_vec`] describes.
    pub fn wait(self) -> Result<Vec<T>> {
        self.completion.event?.synchronize()?;
        Ok(self.staging.as_slice()?.to_vec())
    }
}

impl<T: DeviceCopy> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<Vec<T>>> {
        ready!(Pin::new(&mut self.completion).poll(task))?;
        Poll::Ready(self.staging.as_slice().map(<[T]>::to_vec))
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").field("event", &self.event).finish_non_exhaustive()
    }
}

impl<T: DeviceCopy> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download").field("len", &self.staging.len()).finish_non_exhaustive()
    }
}
