//! Waiting with `.await`, under any executor.
//!
//! A driver's callback would hold up its stream, and never runs after a fault. So a stream that is awaited gets a
//! thread, which sleeps on each event in turn and then wakes its task.

use std::pin::Pin;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker, ready};
use std::{fmt, thread};

use hipr_kernels::DeviceCopy;
use once_cell::sync::OnceCell;

use super::queue::{Queue, Signal};
use super::tracker::Ticket;
use super::{Event, Pinned, Result, Stream, View, fork, lock};

/// The way to a stream's waiting thread, which ends when this is dropped.
#[derive(Default)]
pub(super) struct Waiter(OnceCell<Sender<Request>>);

/// It does not hold the stream, or the last task to be dropped would leave the thread waiting for itself.
struct Request {
    queue: Arc<Queue>,
    ticket: Ticket,
    signal: Arc<Signal>,
    reply: Arc<Mutex<Reply>>,
}

enum Reply {
    Pending(Waker),
    Ready(Result<()>),
}

impl Request {
    fn serve(self) {
        let Self { queue, ticket, signal, reply } = self;
        let result = queue.wait_for(ticket, Some(&signal));
        drop((queue, signal));
        let before = std::mem::replace(&mut *lock(&reply), Reply::Ready(result));
        if let Reply::Pending(waker) = before {
            // A waker's panic has been printed, and must not end the thread that the stream's other futures wait for.
            _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        // Closing the channel takes a lock that the parent's thread may have held.
        if fork::is_child() {
            std::mem::forget(self.0.take());
        }
    }
}

impl Waiter {
    /// Says whether the thread took the request.
    fn send(&self, request: Request) -> bool {
        let start = || {
            let (sender, requests) = mpsc::channel();
            let serve = move || requests.into_iter().for_each(Request::serve);
            thread::Builder::new().name("hipr-waiter".to_owned()).spawn(serve).map(|_| sender)
        };
        self.0.get_or_try_init(start).is_ok_and(|sender| sender.send(request).is_ok())
    }
}

/// The future of [`Stream::completion`], and of an [`Event`]. Its result is that of [`Event::synchronize`].
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion {
    event: Result<Event>,
    reply: Option<Arc<Mutex<Reply>>>,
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
        let (queue, signal) = (event.stream.queue().clone(), event.signal.clone());
        if event.stream.waiter().send(Request { queue, ticket: event.ticket(), signal, reply }) {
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
        Completion { event: Ok(self), reply: None }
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
    /// Blocks until the elements have arrived.
    ///
    /// # Errors
    ///
    /// As for [`View::to_vec`].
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

impl Stream {
    /// A future for the end of the work queued so far: [`synchronize`](Self::synchronize) without blocking a thread.
    pub fn completion(&self) -> Completion {
        Completion { event: self.event(), reply: None }
    }

    /// Starts to copy elements to the host, as they are after the work queued so far. Later work may overwrite them.
    ///
    /// ```
    /// # fn main() -> hipr::Result<()> {
    /// let gpu = hipr::Device::best()?;
    /// let mut numbers = gpu.upload(&[1, 2, 3])?;
    /// let before = gpu.download(&numbers)?;
    /// gpu.fill(&mut numbers, 0)?;
    /// assert_eq!(before.wait()?, [1, 2, 3]); // Or `before.await?`.
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no pinned memory for them, or they are another device's.
    #[doc(alias = "hipMemcpyDtoHAsync")]
    pub fn download<'a, T: DeviceCopy>(&self, from: impl Into<View<'a, T>>) -> Result<Download<T>> {
        self.require_running("a download")?;
        let from = from.into();
        // SAFETY: the copy overwrites it, and it is dropped unread if that fails.
        let mut staging = unsafe { Pinned::uninit(self, from.len()) }?;
        self.copy(from, &mut staging)?;
        Ok(Download { staging, completion: self.event()?.into_future() })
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
