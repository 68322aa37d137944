//! The part of a stream that memory depends on: its queue, its device, and where its work goes.
//!
//! `Stream` is a transparent wrapper of this, with the public methods. The two are apart because a stream makes buffers
//! while each buffer keeps a stream.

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
    Queue,
    /// To the recording that lent the handle, until that ends.
    Recorder(Arc<Recorder>),
    /// To the queue, whatever is being recorded. It gives a buffer made in a recording valid contents before any
    /// replay.
    Preview,
}

/// Closes the queue, which the tracker and other streams hold for a little longer.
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

    /// The same stream, but with its work run and not recorded.
    pub fn direct(&self) -> Self {
        Self { owner: self.owner.clone(), route: Route::Queue }
    }

    /// The same stream, with its work run even if it reads what a recording has yet to write.
    pub fn preview(&self) -> Self {
        Self { owner: self.owner.clone(), route: Route::Preview }
    }

    /// The same stream, with its work recorded.
    pub fn with_recorder(&self, recorder: Arc<Recorder>) -> Self {
        Self { owner: self.owner.clone(), route: Route::Recorder(recorder) }
    }

    pub fn is_recording(&self) -> bool {
        matches!(&self.route, Route::Recorder(recorder) if recorder.is_open())
    }

    /// Fails unless work on this handle runs now, as `what` needs: not while it records, nor after a `fork`.
    pub fn require_running(&self, what: &str) -> Result<()> {
        fork::check()?;
        if self.is_recording() {
            return Err(Error::Graph { reason: format!("{what} cannot be recorded in a graph") });
        }
        Ok(())
    }

    /// Queues work, or records it.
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
        // SAFETY: the caller vouches for the work.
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
