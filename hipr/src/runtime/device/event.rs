//! Events: points in a stream, to wait for and to time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::runtime::backend::Purpose;
use crate::runtime::common::{Result, fork};
use crate::runtime::memory::StreamCore;
use crate::runtime::schedule::{DriverEvent, Mark, Ticket, output, tracker};

/// The moment when a stream has finished all that was queued before [`Stream::event`].
///
/// ```
/// # fn main() -> hipr::Result<()> {
/// let gpu = hipr::Device::best()?;
/// let start = gpu.event()?;
/// let _ones = gpu.filled(1 << 16, 1.0f32)?;
/// println!("the fill took {:?}", gpu.event()?.since(&start)?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[doc(alias = "hipEvent_t")]
pub struct Event {
    /// It comes first, so that it is dropped while its stream is still open.
    place: Arc<Place>,
    pub(crate) stream: StreamCore,
    pub(crate) driver_event: Arc<DriverEvent>,
}

/// The last operation before an event. While this lives, the tracker keeps the failures up to there apart from later
/// ones.
struct Place(Mark);

impl Drop for Place {
    fn drop(&mut self) {
        if !fork::is_child() {
            tracker().remove_event(self.0);
        }
    }
}

impl Event {
    /// Records an event after the work that `stream` has been given so far.
    pub(crate) fn record(stream: &StreamCore) -> Result<Self> {
        stream.require_running("an event")?;
        let driver_event = Arc::new(DriverEvent::new(&stream.context().backend, Purpose::Time)?);
        Ok(Self {
            place: Arc::new(Place(stream.queue().add_event(&driver_event)?)),
            stream: stream.direct(),
            driver_event,
        })
    }

    /// Blocks until the event has happened.
    ///
    /// # Errors
    ///
    /// As for [`Stream::synchronize`], for the launches before the event. Those since the last live event come first,
    /// so that each event answers for its own launches.
    #[doc(alias = "hipEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        fork::check()?;
        self.stream.queue().wait_for(self.ticket(), Some(&self.driver_event))?;
        self.finish()
    }

    /// Whether the event has happened.
    ///
    /// # Errors
    ///
    /// Once it has, as for [`synchronize`](Self::synchronize).
    #[doc(alias = "hipEventQuery", alias = "hipStreamQuery")]
    pub fn is_complete(&self) -> Result<bool> {
        fork::check()?;
        // SAFETY: the event is live and of that device.
        if unsafe { self.stream.queue().backend().has_happened(self.driver_event.raw) }? {
            return self.finish().map(|()| true);
        }
        Ok(false)
    }

    /// Waits for both events, and gives the device's time from `earlier` to this one, or zero if that came later.
    ///
    /// # Errors
    ///
    /// If the events are of different devices, and as for [`synchronize`](Self::synchronize).
    #[doc(alias = "hipEventElapsedTime")]
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let (context, other) = (self.stream.context(), earlier.stream.context());
        if !Arc::ptr_eq(context, other) {
            return Err(context.unsupported(format!("timing from an event of {}", other.id())));
        }
        earlier.synchronize()?;
        self.synchronize()?;
        // SAFETY: both events are live, of this device, and have happened.
        unsafe { context.backend.elapsed(earlier.driver_event.raw, self.driver_event.raw) }
    }

    /// The last ticket before the event.
    pub(crate) fn ticket(&self) -> Ticket {
        self.place.0.ticket
    }

    /// Reports on the work before the event, which has happened.
    pub(crate) fn finish(&self) -> Result<()> {
        let (mark, mut tracker) = (self.place.0, tracker());
        tracker.retire(mark);
        let report = tracker.report_to_event(mark);
        drop(tracker);
        output::flush();
        report
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("stream", &self.stream).finish_non_exhaustive()
    }
}
