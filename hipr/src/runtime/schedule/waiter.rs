//! The thread that waits for a stream on behalf of its futures.
//!
//! A driver's host callback would hold up its stream, and never runs after a fault. So a stream that is awaited gets a
//! thread instead, which sleeps on each future's event in turn and then wakes that future's task.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use once_cell::sync::OnceCell;

use super::handles::DriverEvent;
use super::queue::Queue;
use super::ticket::Ticket;
use crate::runtime::common::{Result, fork, lock};

/// The channel to a stream's waiting thread. The thread starts with the first request, and ends when this is dropped.
#[derive(Default)]
pub(crate) struct Waiter(OnceCell<Sender<Request>>);

/// A future's request that the thread wait for `event`, which was recorded after `ticket`, and then fill in `reply`.
///
/// It holds the queue and not the stream. Otherwise dropping the last task could leave the thread with the stream's
/// last handle, and so waiting for itself.
pub(crate) struct Request {
    pub queue: Arc<Queue>,
    pub ticket: Ticket,
    pub event: Arc<DriverEvent>,
    pub reply: Arc<Mutex<Reply>>,
}

/// The state that a future shares with the waiting thread: the task to wake, and later the result of the wait.
pub(crate) enum Reply {
    Pending(Waker),
    Ready(Result<()>),
}

impl Request {
    /// Waits for the event, stores the result and wakes the task.
    fn serve(self) {
        let Self { queue, ticket, event, reply } = self;
        let result = queue.wait_for(ticket, Some(&event));
        drop((queue, event));
        let before = std::mem::replace(&mut *lock(&reply), Reply::Ready(result));
        if let Reply::Pending(waker) = before {
            // If the waker panics, the panic hook has printed that. The thread must survive, because the stream's other
            // futures depend on it.
            _ = std::panic::catch_unwind(|| waker.wake());
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        // Closing the channel takes a lock, which a thread of the parent may have held at the `fork`.
        if fork::is_child() {
            std::mem::forget(self.0.take());
        }
    }
}

impl Waiter {
    /// Sends a request to the thread, and starts the thread if need be. Returns false if it could not be started or has
    /// ended.
    pub fn send(&self, request: Request) -> bool {
        let start = || {
            let (sender, requests) = mpsc::channel();
            let serve = move || requests.into_iter().for_each(Request::serve);
            thread::Builder::new().name("hipr-waiter".to_owned()).spawn(serve).map(|_| sender)
        };
        self.0.get_or_try_init(start).is_ok_and(|sender| sender.send(request).is_ok())
    }
}
