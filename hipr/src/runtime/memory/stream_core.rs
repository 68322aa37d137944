//! The part of a stream that memory depends on: its queue, its device, and where its work goes.
//!
//! [`Stream`](crate::Stream) is a transparent wrapper of [`StreamCore`], and has the public methods. The two are
//! separate to avoid a cycle of imports: a stream makes buffers, and each buffer keeps a stream.
//!
//! Every launch, copy and fill passes through [`StreamCore::enqueue`], which either records it for a graph or passes it
//! on to [`Work::submit`].

use std::fmt;
use std::sync::Arc;

use super::allocation::Use;
use super::recorder::Recorder;
use crate::runtime::common::{Error, Result, fork};
use crate::runtime::context::Context;
use crate::runtime::schedule::{Queue, Waiter, Work};

/// A handle to a stream. Clones share the stream, and the last one to be dropped waits for its work.
#[derive(Clone)]
pub(crate) struct StreamCore {
    owner: Arc<Owner>,
    route: Route,
}

/// Where a handle's work goes.
#[derive(Clone)]
enum Route {
    /// To the stream's queue, unless it conflicts with a graph that is being recorded.
    Queue,
    /// To the recording that lent this handle. Once that recording has ended, the work goes to the queue.
    Recorder(Arc<Recorder>),
    /// To the queue, even if it conflicts with a graph that is being recorded. This is how a buffer that is made during
    /// a recording gets valid contents before any replay.
    Preview,
}

/// What all the handles to one stream share. Dropping it closes the queue, although the tracker and other streams may
/// hold the queue a little longer.
struct Owner {
    queue: Arc<Queue>,
    waiter: Waiter,
    context: Arc<Context>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        if !fork::is_child() {
            // SAFETY: this is the queue's last handle, so nothing else closes it or gives it work.
            unsafe { self.context.close_queue(&self.queue) };
        }
    }
}

impl StreamCore {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        fork::check()?;
        let owner = Owner { queue: context.open_queue()?, waiter: Waiter::default(), context };
        Ok(Self { owner: Arc::new(owner), route: Route::Queue })
    }

    #[inline]
    pub fn queue(&self) -> &Arc<Queue> {
        &self.owner.queue
    }

    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        &self.owner.context
    }

    pub fn waiter(&self) -> &Waiter {
        &self.owner.waiter
    }

    /// Returns a handle to the same stream whose work is queued, and not recorded.
    pub fn direct(&self) -> Self {
        Self { owner: self.owner.clone(), route: Route::Queue }
    }

    /// Returns a handle to the same stream whose work is queued, even if it reads what a recording has yet to write.
    pub fn preview(&self) -> Self {
        Self { owner: self.owner.clone(), route: Route::Preview }
    }

    /// Returns a handle to the same stream whose work goes to `recorder`.
    pub fn with_recorder(&self, recorder: Arc<Recorder>) -> Self {
        Self { owner: self.owner.clone(), route: Route::Recorder(recorder) }
    }

    pub fn is_recording(&self) -> bool {
        matches!(&self.route, Route::Recorder(recorder) if recorder.is_open())
    }

    /// Fails if this handle is recording a graph, or the process is a child of `fork`. `what` names the action for the
    /// error, such as "a wait".
    pub fn require_running(&self, what: &str) -> Result<()> {
        fork::check()?;
        if self.is_recording() {
            return Err(Error::Graph { reason: format!("{what} cannot be recorded in a graph") });
        }
        Ok(())
    }

    /// Queues work, or adds it to the graph that this handle is recording.
    ///
    /// To queue it, this turns each of the `uses` into an access for the tracker, and calls [`Work::submit`].
    ///
    /// # Safety
    ///
    /// The work must be valid for this device and touch nothing but its `uses`, which the device must reach.
    pub unsafe fn enqueue(&self, work: &Work<'_>, uses: &[Use<'_>]) -> Result<()> {
        fork::check()?;
        match &self.route {
            Route::Recorder(recorder) if recorder.add(work, uses)? => return Ok(()),
            Route::Preview => {}
            _ => uses.iter().try_for_each(|usage| usage.refuse_if_recorded(None))?,
        }
        // SAFETY: the caller guarantees that the work suits this device and touches only `uses`, which are the
        // accesses.
        unsafe {
            work.submit(
                self.queue(),
                uses.iter().filter_map(
                    #[inline(always)]
                    |usage| usage.access_by(work),
                ),
            )
        }
    }
}

impl fmt::Debug for StreamCore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.context().properties.id).finish_non_exhaustive()
    }
}
