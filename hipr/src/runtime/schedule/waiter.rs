//! The thread that waits for a stream on behalf of its futures.
//!
//! A driver's callback would hold up its stream, and never runs after a fault. So a stream that is awaited gets a
//! thread, which sleeps on each event in turn and then wakes its task.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use once_cell::sync::OnceCell;

use super::handles::DriverEvent;
use super::queue::Queue;
use super::ticket::Ticket;
use crate::runtime::common::{Result, fork, lock};

/// The way to a stream's waiting thread, which ends when this is dropped.
#[derive(Default)]
pub(crate) struct Waiter(OnceCell<Sender<Request>>);

/// It does not hold the stream, or the last task to be dropped would leave the thread waiting for itself.
pub(crate) struct Request {
    pub queue: Arc<Queue>,
    pub ticket: Ticket,
    pub event: Arc<DriverEvent>,
    pub reply: Arc<Mutex<Reply>>,
}

pub(crate) enum Reply {
    Pending(Waker),
    Ready(Result<()>),
}

impl Request {
    fn serve(self) {
        let Self { queue, ticket, event, reply } = self;
        let result = queue.wait_for(ticket, Some(&event));
        drop((queue, event));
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
    pub fn send(&self, request: Request) -> bool {
        let start = || {
            let (sender, requests) = mpsc::channel();
            let serve = move || requests.into_iter().for_each(Request::serve);
            thread::Builder::new().name("hipr-waiter".to_owned()).spawn(serve).map(|_| sender)
        };
        self.0.get_or_try_init(start).is_ok_and(|sender| sender.send(request).is_ok())
    }
}
