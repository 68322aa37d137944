//! Events: points in a stream, to wait for and to time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::runtime::backend::EventKind;
use crate::runtime::common::{Result, fork};
use crate::runtime::memory::StreamCore;
use crate::runtime::schedule::{DriverEvent, Mark, Ticket, output, tracker};

/// The moment when a stream has finished all that was queued before [`Stream::event`](crate::Stream::event).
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
    /// This field comes first, so that it is dropped while `stream` still keeps the stream open.
    registration: Arc<Registration>,
    pub(crate) stream: StreamCore,
    pub(crate) driver_event: Arc<DriverEvent>,
}

/// An event's registration with the tracker, which holds the last operation before the event. Until this is dropped,
/// the tracker reports the failures up to that operation separately from later ones.
struct Registration(Mark);

impl Drop for Registration {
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
        let driver_event = Arc::new(DriverEvent::new(&stream.context().backend, EventKind::Timing)?);
        Ok(Self {
            registration: Arc::new(Registration(stream.queue().add_event(&driver_event)?)),
            stream: stream.direct(),
            driver_event,
        })
    }

    /// Blocks until the event has happened.
    ///
    /// # Errors
    ///
    /// If a launch before the event has an unreported panic, as for
    /// [`Stream::synchronize`](crate::Stream::synchronize). Panics since the previous live event are reported first, so
    /// that each event reports its own launches.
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
    /// Once the event has happened, for the same reasons as [`synchronize`](Self::synchronize).
    #[doc(alias = "hipEventQuery", alias = "hipStreamQuery")]
    pub fn is_complete(&self) -> Result<bool> {
        fork::check()?;
        // SAFETY: `self` keeps the event alive, and it was created on this stream's device.
        if unsafe { self.stream.queue().backend().query_event(self.driver_event.raw) }? {
            return self.finish().map(|()| true);
        }
        Ok(false)
    }

    /// Waits for both events, and returns the device's time from `earlier` to this event, or zero if `earlier` happened
    /// later.
    ///
    /// # Errors
    ///
    /// If the events are of different devices, and for the same reasons as [`synchronize`](Self::synchronize).
    #[doc(alias = "hipEventElapsedTime")]
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let (context, other) = (self.stream.context(), earlier.stream.context());
        if !Arc::ptr_eq(context, other) {
            return Err(context.unsupported(format!("timing from an event of {}", other.id())));
        }
        earlier.synchronize()?;
        self.synchronize()?;
        // SAFETY: both events are live, of this device, and have happened.
        unsafe { context.backend.elapsed_time(earlier.driver_event.raw, self.driver_event.raw) }
    }

    /// The last ticket before the event.
    pub(crate) fn ticket(&self) -> Ticket {
        self.registration.0.ticket
    }

    /// Retires the work before the event, prints its output, and returns its unreported failure if it has one. The
    /// event must have happened.
    pub(crate) fn finish(&self) -> Result<()> {
        let mark = self.registration.0;
        let mut tracker = tracker();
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
