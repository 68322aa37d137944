//! Streams: the order in which work runs.

use std::fmt;
use std::sync::Arc;

use super::context::Context;
use super::future::Waiter;
use super::graph::Recorder;
use super::memory::Use;
use super::queue::Queue;
use super::tracker::tracker;
use super::work::Work;
use super::{Error, Result, fork};

/// A sequence of launches and copies on one device.
///
/// Work on a stream runs in order, and the call that queues it returns at once. Work on different streams may overlap,
/// except where two uses of the same bytes conflict: hipr then makes the later wait for the earlier. So streams change
/// how fast a program runs and never what it computes.
///
/// Clones are the same stream. It lasts as long as they or its buffers do, and the last of them to be dropped waits for
/// its work.
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let (a, b) = (gpu.stream()?, gpu.stream()?);
/// let sevens = a.filled(1000, 7u32)?;
/// let mut copy = b.zeros::<u32>(1000)?;
/// b.copy(&sevens, &mut copy)?; // Waits for the fill on `a`.
/// drop(sevens); // The memory is not reused until the copy has ended.
/// assert_eq!(copy.to_vec()?, [7; 1000]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[doc(alias = "hipStream_t")]
pub struct Stream {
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
}

impl Drop for Owner {
    fn drop(&mut self) {
        if !fork::is_child() {
            self.queue.close();
        }
    }
}

impl Stream {
    pub(super) fn new(context: Arc<Context>) -> Result<Self> {
        fork::check()?;
        let owner = Owner { queue: Queue::open(&context)?, waiter: Waiter::default() };
        Ok(Self { owner: Arc::new(owner), route: Route::Queue })
    }

    /// Blocks until all the work queued so far has ended.
    ///
    /// # Errors
    ///
    /// [`Error::KernelPanic`] for the first launch on this stream whose panic has not been reported. Its message counts
    /// the later ones up to the next [`Event`](super::Event) that is alive, and those beyond are left for later waits.
    #[doc(alias = "hipStreamSynchronize", alias = "hipDeviceSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.require_running("a wait")?;
        let last = self.queue().last();
        self.queue().wait(last.ticket)?;
        tracker().report(last)
    }

    pub(super) fn queue(&self) -> &Arc<Queue> {
        &self.owner.queue
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        self.queue().context()
    }

    pub(super) fn waiter(&self) -> &Waiter {
        &self.owner.waiter
    }

    /// The same stream, but with its work run and not recorded.
    pub(super) fn direct(&self) -> Self {
        Self { owner: self.owner.clone(), route: Route::Queue }
    }

    /// The same stream, with its work run even if it reads what a recording has yet to write.
    pub(super) fn preview(&self) -> Self {
        Self { owner: self.owner.clone(), route: Route::Preview }
    }

    /// The same stream, with its work recorded.
    pub(super) fn with_recorder(&self, recorder: Arc<Recorder>) -> Self {
        Self { owner: self.owner.clone(), route: Route::Recorder(recorder) }
    }

    pub(super) fn is_recording(&self) -> bool {
        matches!(&self.route, Route::Recorder(recorder) if recorder.is_open())
    }

    /// Fails unless work on this handle runs now, as `what` needs: not while it records, nor after a `fork`.
    pub(super) fn require_running(&self, what: &str) -> Result<()> {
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
    pub(super) unsafe fn enqueue(&self, work: &Work<'_>, uses: &[Use<'_>]) -> Result<()> {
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
                    |usage| work.access(usage),
                ),
            )
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.context().properties.id).finish_non_exhaustive()
    }
}
