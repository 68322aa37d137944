//! Events: points in a stream, to wait for and to time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::backend::Purpose;
use super::queue::Signal;
use super::tracker::{Mark, Ticket, tracker};
use super::{Result, Stream, fork};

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
    pub(super) stream: Stream,
    pub(super) signal: Arc<Signal>,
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

impl Stream {
    /// Marks the end of the work queued so far.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipEventRecord", alias = "hipEventCreate")]
    pub fn event(&self) -> Result<Event> {
        self.require_running("an event")?;
        let signal = Arc::new(Signal::new(self.context(), Purpose::Time)?);
        Ok(Event { place: Arc::new(Place(self.queue().add_event(&signal)?)), stream: self.direct(), signal })
    }

    /// Holds back later work on this stream until `event`. The host does not wait, unless the event is another
    /// driver's.
    ///
    /// Results never depend on this, since hipr orders all uses of memory itself. It is for scheduling and timing.
    ///
    /// # Errors
    ///
    /// If the driver refuses.
    #[doc(alias = "hipStreamWaitEvent")]
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.require_running("a wait")?;
        self.queue().follow(event.stream.queue(), event.ticket(), &event.signal)
    }
}

impl Event {
    /// Blocks until the event has happened.
    ///
    /// # Errors
    ///
    /// As for [`Stream::synchronize`], for the launches before the event. Those since the last live event come first,
    /// so that each event answers for its own launches.
    #[doc(alias = "hipEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        fork::check()?;
        self.stream.queue().wait_for(self.ticket(), Some(&self.signal))?;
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
        if unsafe { self.stream.queue().backend().has_happened(self.signal.raw) }? {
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
        unsafe { context.backend.elapsed(earlier.signal.raw, self.signal.raw) }
    }

    /// The last ticket before the event.
    pub(super) fn ticket(&self) -> Ticket {
        self.place.0.ticket
    }

    /// Reports on the work before the event, which has happened.
    pub(super) fn finish(&self) -> Result<()> {
        let (mark, mut tracker) = (self.place.0, tracker());
        tracker.retire(mark);
        let report = tracker.report_to_event(mark);
        drop(tracker);
        super::output::flush();
        report
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("stream", &self.stream).finish_non_exhaustive()
    }
}
