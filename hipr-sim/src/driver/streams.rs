//! HIP's calls for streams and events.

use std::ffi::{c_uint, c_void};

use hip_sys::*;

use super::graphs::CapturePoint;
use super::queue::{Mark, Stream, Work};
use super::state::create;
use super::{Call, Status, ensure, put};

pub(super) struct Event {
    device: usize,
    is_timed: bool,
    place: Place,
}

/// Where an event was last recorded.
#[derive(Clone)]
enum Place {
    Nowhere,
    Stream(Mark),
    Capture(CapturePoint),
}

impl Call<'_> {
    /// Checks a stream's handle, and returns it as a key of the table of streams. Null means the current device's
    /// default stream.
    pub(super) fn stream(&mut self, handle: hipStream_t) -> Status<usize> {
        match self.streams.get(&handle.addr()) {
            _ if handle.is_null() => self.current(),
            Some(stream) if !stream.is_destroyed => Ok(handle.addr()),
            _ => self.misuse(hipErrorContextIsDestroyed, format_args!("{handle:p} is not a live stream")),
        }
    }

    /// Waits for the work that is queued so far in the streams of `device`, or of all devices if it is `None`.
    pub(super) fn drain(&mut self, device: Option<usize>) -> Status {
        let wanted = |stream: &usize| device.is_none_or(|device| self.streams[stream].device == device);
        let streams: Vec<_> = self.busy.iter().copied().filter(wanted).collect();
        let marks: Vec<_> = streams.into_iter().map(|stream| self.mark(stream)).collect();
        self.wait_until(|_| marks.iter().all(|mark| mark.get().is_some()))
    }

    /// Answers a query: returns `hipErrorNotReady` unless `done`. One unfinished query in four also runs a step of
    /// work, so that a program that polls makes progress.
    fn poll(&mut self, done: impl Fn(&Self) -> bool) -> Status {
        let driver = self.driver;
        let was_done = done(self);
        if !was_done && self.hardware.rng.u8(..4) == 0 {
            self.step(driver);
        }
        ensure(was_done, hipErrorNotReady)
    }

    /// Returns the mark that the host must wait for to wait for `event`, or `None` if it was never recorded. It is an
    /// error if the event was recorded in a capture.
    fn event_mark(&mut self, event: hipEvent_t) -> Status<Option<Mark>> {
        let event = self.check(|state| &state.events, event)?;
        match &self.events[&event].place {
            Place::Nowhere => Ok(None),
            Place::Stream(mark) => Ok(Some(mark.clone())),
            Place::Capture(_) => self.misuse(hipErrorCapturedEvent, "the event was recorded in a capture"),
        }
    }

    pub(super) unsafe fn hipStreamCreateWithFlags(&mut self, stream: *mut hipStream_t, flags: c_uint) -> Status {
        ensure(flags <= hipStreamNonBlocking, hipErrorInvalidValue)?;
        let new = Stream::new(self.current()?, flags == hipStreamDefault);
        // SAFETY: `stream` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { create(self, |state| &mut state.streams, stream, new) }
    }

    pub(super) fn hipStreamDestroy(&mut self, stream: hipStream_t) -> Status {
        ensure(!stream.is_null(), hipErrorInvalidHandle)?;
        let stream = self.stream(stream)?;
        self.abandon_capture(stream);
        self.stream_mut(stream).is_destroyed = true;
        if !self.busy.contains(&stream) {
            self.streams.remove(&stream);
        }
        Ok(())
    }

    pub(super) fn hipStreamSynchronize(&mut self, stream: hipStream_t) -> Status {
        let stream = self.stream(stream)?;
        let mark = Mark::default();
        self.refuse_if_capturing(stream)?;
        self.submit(stream, Work::SetMark(mark.clone()))?;
        self.wait_until(|_| mark.get().is_some())
    }

    pub(super) fn hipStreamQuery(&mut self, stream: hipStream_t) -> Status {
        let stream = self.stream(stream)?;
        self.refuse_if_capturing(stream)?;
        self.poll(|call| !call.busy.contains(&stream))
    }

    pub(super) fn hipStreamWaitEvent(&mut self, stream: hipStream_t, event: hipEvent_t, flags: c_uint) -> Status {
        let stream = self.stream(stream)?;
        let event = self.check(|state| &state.events, event)?;
        ensure(flags == 0, hipErrorInvalidValue)?;
        match self.events[&event].place.clone() {
            Place::Nowhere => Ok(()),
            Place::Capture(capture_point) => self.join_capture(stream, capture_point),
            Place::Stream(_) if self.streams[&stream].capture_point.is_some() => self.misuse(
                hipErrorStreamCaptureIsolation,
                "a captured stream waits for an event from outside the capture",
            ),
            Place::Stream(mark) => self.submit(stream, Work::Wait(mark)),
        }
    }

    pub(super) fn hipLaunchHostFunc(
        &mut self,
        stream: hipStream_t,
        function: hipHostFn_t,
        data: *mut c_void,
    ) -> Status {
        let stream = self.stream(stream)?;
        self.submit(stream, Work::HostFunction(function, data.expose_provenance()))
    }

    pub(super) unsafe fn hipEventCreateWithFlags(&mut self, event: *mut hipEvent_t, flags: c_uint) -> Status {
        ensure(flags & !(hipEventBlockingSync | hipEventDisableTiming) == 0, hipErrorInvalidValue)?;
        let new =
            Event { device: self.current()?, is_timed: flags & hipEventDisableTiming == 0, place: Place::Nowhere };
        // SAFETY: `event` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { create(self, |state| &mut state.events, event, new) }
    }

    pub(super) fn hipEventDestroy(&mut self, event: hipEvent_t) -> Status {
        let event = self.check(|state| &state.events, event)?;
        self.events.remove(&event);
        Ok(())
    }

    pub(super) fn hipEventRecord(&mut self, event: hipEvent_t, stream: hipStream_t) -> Status {
        let stream = self.stream(stream)?;
        let event = self.check(|state| &state.events, event)?;
        if self.events[&event].device != self.streams[&stream].device {
            return self.misuse(hipErrorInvalidHandle, "the event and the stream are on different devices");
        }
        let place = match &self.streams[&stream].capture_point {
            Some(capture_point) => Place::Capture(capture_point.clone()),
            None => {
                let mark = Mark::default();
                self.submit(stream, Work::SetMark(mark.clone()))?;
                Place::Stream(mark)
            }
        };
        self.events.entry(event).and_modify(|event| event.place = place);
        Ok(())
    }

    pub(super) fn hipEventSynchronize(&mut self, event: hipEvent_t) -> Status {
        let mark = self.event_mark(event)?;
        self.wait_until(|_| mark.as_ref().is_none_or(|mark| mark.get().is_some()))
    }

    pub(super) fn hipEventQuery(&mut self, event: hipEvent_t) -> Status {
        let mark = self.event_mark(event)?;
        self.poll(|_| mark.as_ref().is_none_or(|mark| mark.get().is_some()))
    }

    pub(super) unsafe fn hipEventElapsedTime(
        &mut self,
        milliseconds: *mut f32,
        start: hipEvent_t,
        stop: hipEvent_t,
    ) -> Status {
        let marks = [self.event_mark(start)?, self.event_mark(stop)?];
        let [first, second] = [start, stop].map(|event| &self.events[&event.addr()]);
        ensure(first.is_timed && second.is_timed && first.device == second.device, hipErrorInvalidHandle)?;
        let [start, stop] = marks.map(|mark| mark.ok_or(hipErrorInvalidHandle)?.get().copied().ok_or(hipErrorNotReady));
        let (start, stop) = (start?, stop?);
        // SAFETY: `milliseconds` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { put(milliseconds, 1e3 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32())) }
    }
}
