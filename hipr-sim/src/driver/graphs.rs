//! Stream capture and graphs. A graph replays its work in the order in which it was recorded.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use hip_sys::*;

use super::queue::Work;
use super::state::{State, create};
use super::{Call, Status, ensure};

pub(super) struct Graph {
    device: usize,
    work: Vec<Work>,
}

/// A stream capture that has begun and not yet ended.
pub(super) struct Capture {
    graph: Graph,
    /// The stream on which the capture began, which is the only one that may end it.
    origin: usize,
    mode: hipStreamCaptureMode,
    /// The thread that began the capture.
    thread: ThreadId,
    /// Whether the capture can still succeed. A forbidden call invalidates it.
    is_valid: bool,
}

/// The position of a stream or an event in a capture.
#[derive(Clone)]
pub(super) struct CapturePoint {
    /// The capture's key in [`State::captures`].
    capture: usize,
    /// The indices in the graph of all the work that is ordered before this position.
    dependencies: BTreeSet<usize>,
}

impl State {
    /// Adds `work` to the graph of the capture that `stream` is in.
    pub(super) fn record(&mut self, stream: usize, work: Work) -> Status {
        let capture_point = self
            .streams
            .get_mut(&stream)
            .and_then(|stream| stream.capture_point.as_mut())
            .ok_or(hipErrorIllegalState)?;
        let capture = self.captures.get_mut(&capture_point.capture).filter(|capture| capture.is_valid);
        let graph = &mut capture.ok_or(hipErrorStreamCaptureInvalidated)?.graph;
        capture_point.dependencies.insert(graph.work.len());
        graph.work.push(work);
        Ok(())
    }

    /// Invalidates each capture that `forbids` the current call, and fails the call if there is one.
    fn refuse(&mut self, forbids: impl Fn(usize, &Capture) -> bool) -> Status {
        let forbidding = self.captures.iter_mut().filter(|(handle, capture)| forbids(**handle, capture));
        match forbidding.map(|(_, capture)| capture.is_valid = false).count() {
            0 => Ok(()),
            _ => self.misuse(hipErrorStreamCaptureUnsupported, "it is not allowed during a capture"),
        }
    }

    /// Fails the current call, and invalidates the capture, if `stream` is being captured.
    pub(super) fn refuse_if_capturing(&mut self, stream: usize) -> Status {
        let own = self.streams[&stream].capture_point.as_ref().map(|capture_point| capture_point.capture);
        self.refuse(|handle, _| Some(handle) == own)
    }

    /// Fails the current call, and invalidates every capture, if there is any. This is for a device-wide wait or a
    /// blocking copy.
    pub(super) fn refuse_during_any_capture(&mut self) -> Status {
        self.refuse(|_, _| true)
    }

    /// Fails a call that allocates or frees, and invalidates the captures whose mode forbids it: any global capture,
    /// and the calling thread's thread-local ones.
    pub(super) fn refuse_during_strict_capture(&mut self) -> Status {
        self.refuse(|_, capture| match capture.mode {
            hipStreamCaptureModeThreadLocal => capture.thread == thread::current().id(),
            mode => mode == hipStreamCaptureModeGlobal,
        })
    }

    /// Makes `stream` wait for an event that was recorded at `point`, which brings the stream into that capture.
    pub(super) fn join_capture(&mut self, stream: usize, point: CapturePoint) -> Status {
        if !self.captures.contains_key(&point.capture) {
            return self.misuse(hipErrorCapturedEvent, "the event was recorded in a capture that has ended");
        }
        let capture_point = self.stream_mut(stream).capture_point.get_or_insert_with(|| point.clone());
        ensure(capture_point.capture == point.capture, hipErrorStreamCaptureIsolation)?;
        capture_point.dependencies.extend(point.dependencies);
        Ok(())
    }

    /// Ends the capture that `stream` is in, for all its streams. Returns the capture, and the indices of the work that
    /// is ordered before `stream`.
    pub(super) fn abandon_capture(&mut self, stream: usize) -> Option<(Capture, BTreeSet<usize>)> {
        let CapturePoint { capture, dependencies } = self.stream_mut(stream).capture_point.take()?;
        for stream in self.streams.values_mut() {
            stream.capture_point.take_if(|capture_point| capture_point.capture == capture);
        }
        Some((self.captures.remove(&capture)?, dependencies))
    }
}

impl Call<'_> {
    pub(super) fn hipStreamBeginCapture(&mut self, stream: hipStream_t, mode: hipStreamCaptureMode) -> Status {
        ensure(!stream.is_null(), hipErrorStreamCaptureUnsupported)?;
        ensure(mode <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue)?;
        let origin = self.stream(stream)?;
        let capture = self.new_handle();
        ensure(self.streams[&origin].capture_point.is_none(), hipErrorIllegalState)?;
        let graph = Graph { device: self.streams[&origin].device, work: Vec::new() };
        self.captures.insert(capture, Capture { graph, origin, mode, thread: thread::current().id(), is_valid: true });
        self.stream_mut(origin).capture_point = Some(CapturePoint { capture, dependencies: BTreeSet::new() });
        Ok(())
    }

    pub(super) unsafe fn hipStreamEndCapture(&mut self, stream: hipStream_t, graph: *mut hipGraph_t) -> Status {
        let stream = self.stream(stream)?;
        let (capture, dependencies) = self.abandon_capture(stream).ok_or(hipErrorIllegalState)?;
        ensure(capture.origin == stream, hipErrorIllegalState)?;
        let may_end = capture.mode == hipStreamCaptureModeRelaxed || capture.thread == thread::current().id();
        ensure(may_end, hipErrorStreamCaptureWrongThread)?;
        ensure(capture.is_valid && !self.is_failing, hipErrorStreamCaptureInvalidated)?;
        ensure(dependencies.len() == capture.graph.work.len(), hipErrorStreamCaptureUnjoined)?;
        // SAFETY: `graph` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { create(self, |state| &mut state.graphs, graph, Arc::new(capture.graph)) }
    }

    pub(super) fn hipGraphDestroy(&mut self, graph: hipGraph_t) -> Status {
        let graph = self.check(|state| &state.graphs, graph)?;
        self.graphs.remove(&graph);
        Ok(())
    }

    pub(super) unsafe fn hipGraphInstantiateWithFlags(
        &mut self,
        executable: *mut hipGraphExec_t,
        graph: hipGraph_t,
        flags: u64,
    ) -> Status {
        let graph = self.check(|state| &state.graphs, graph)?;
        let graph = self.graphs[&graph].clone();
        ensure(flags == 0, hipErrorInvalidValue)?;
        // SAFETY: `executable` is an output parameter, which the caller must pass as null or valid for a write.
        unsafe { create(self, |state| &mut state.executables, executable, graph) }
    }

    pub(super) fn hipGraphExecDestroy(&mut self, executable: hipGraphExec_t) -> Status {
        let executable = self.check(|state| &state.executables, executable)?;
        self.executables.remove(&executable);
        Ok(())
    }

    pub(super) fn hipGraphLaunch(&mut self, executable: hipGraphExec_t, stream: hipStream_t) -> Status {
        let executable = self.check(|state| &state.executables, executable)?;
        let stream = self.stream(stream)?;
        let graph = self.executables[&executable].clone();
        if graph.device != self.streams[&stream].device {
            return self.misuse(hipErrorInvalidValue, "the graph and the stream are on different devices");
        }
        graph.work.iter().try_for_each(|work| self.submit(stream, work.clone()))
    }
}
