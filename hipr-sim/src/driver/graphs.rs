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

pub(super) struct Capture {
    graph: Graph,
    origin: usize,
    mode: hipStreamCaptureMode,
    thread: ThreadId,
    is_valid: bool,
}

/// A point in a capture.
#[derive(Clone)]
pub(super) struct Recording {
    capture: usize,
    /// The work that comes before it.
    follows: BTreeSet<usize>,
}

impl State {
    pub(super) fn record(&mut self, stream: usize, work: Work) -> Status {
        let recording =
            self.streams.get_mut(&stream).and_then(|stream| stream.recording.as_mut()).ok_or(hipErrorIllegalState)?;
        let capture = self.captures.get_mut(&recording.capture).filter(|capture| capture.is_valid);
        let graph = &mut capture.ok_or(hipErrorStreamCaptureInvalidated)?.graph;
        recording.follows.insert(graph.work.len());
        graph.work.push(work);
        Ok(())
    }

    /// Fails, and spoils each capture that `forbids` the current call.
    fn refuse(&mut self, forbids: impl Fn(usize, &Capture) -> bool) -> Status {
        let forbidding = self.captures.iter_mut().filter(|(handle, capture)| forbids(**handle, capture));
        match forbidding.map(|(_, capture)| capture.is_valid = false).count() {
            0 => Ok(()),
            _ => self.misuse(hipErrorStreamCaptureUnsupported, "it is not allowed during a capture"),
        }
    }

    pub(super) fn refuse_if_recording(&mut self, stream: usize) -> Status {
        let own = self.streams[&stream].recording.as_ref().map(|recording| recording.capture);
        self.refuse(|handle, _| Some(handle) == own)
    }

    /// For a device-wide wait or a blocking copy, which any capture forbids.
    pub(super) fn refuse_during_any_capture(&mut self) -> Status {
        self.refuse(|_, _| true)
    }

    /// For allocating and freeing, which a capture forbids according to its mode.
    pub(super) fn refuse_during_strict_capture(&mut self) -> Status {
        self.refuse(|_, capture| match capture.mode {
            hipStreamCaptureModeThreadLocal => capture.thread == thread::current().id(),
            mode => mode == hipStreamCaptureModeGlobal,
        })
    }

    pub(super) fn join_capture(&mut self, stream: usize, point: Recording) -> Status {
        if !self.captures.contains_key(&point.capture) {
            return self.misuse(hipErrorCapturedEvent, "the event was recorded in a capture that has ended");
        }
        let recording = self.stream_mut(stream).recording.get_or_insert_with(|| point.clone());
        ensure(recording.capture == point.capture, hipErrorStreamCaptureIsolation)?;
        recording.follows.extend(point.follows);
        Ok(())
    }

    /// Ends the capture that `stream` is in, and gives it with the work that the stream comes after.
    pub(super) fn abandon_capture(&mut self, stream: usize) -> Option<(Capture, BTreeSet<usize>)> {
        let Recording { capture, follows } = self.stream_mut(stream).recording.take()?;
        for stream in self.streams.values_mut() {
            stream.recording.take_if(|recording| recording.capture == capture);
        }
        Some((self.captures.remove(&capture)?, follows))
    }
}

impl Call<'_> {
    pub(super) fn hipStreamBeginCapture(&mut self, stream: hipStream_t, mode: hipStreamCaptureMode) -> Status {
        ensure(!stream.is_null(), hipErrorStreamCaptureUnsupported)?;
        ensure(mode <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue)?;
        let (origin, capture) = (self.stream(stream)?, self.new_handle());
        ensure(self.streams[&origin].recording.is_none(), hipErrorIllegalState)?;
        let graph = Graph { device: self.streams[&origin].device, work: Vec::new() };
        self.captures.insert(capture, Capture { graph, origin, mode, thread: thread::current().id(), is_valid: true });
        self.stream_mut(origin).recording = Some(Recording { capture, follows: BTreeSet::new() });
        Ok(())
    }

    pub(super) unsafe fn hipStreamEndCapture(&mut self, stream: hipStream_t, graph: *mut hipGraph_t) -> Status {
        let stream = self.stream(stream)?;
        let (capture, follows) = self.abandon_capture(stream).ok_or(hipErrorIllegalState)?;
        ensure(capture.origin == stream, hipErrorIllegalState)?;
        let may_end = capture.mode == hipStreamCaptureModeRelaxed || capture.thread == thread::current().id();
        ensure(may_end, hipErrorStreamCaptureWrongThread)?;
        ensure(capture.is_valid && !self.is_failing, hipErrorStreamCaptureInvalidated)?;
        ensure(follows.len() == capture.graph.work.len(), hipErrorStreamCaptureUnjoined)?;
        // SAFETY: the pointer is the caller's result.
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
        // SAFETY: the pointer is the caller's result.
        unsafe { create(self, |state| &mut state.executables, executable, graph) }
    }

    pub(super) fn hipGraphExecDestroy(&mut self, executable: hipGraphExec_t) -> Status {
        let executable = self.check(|state| &state.executables, executable)?;
        self.executables.remove(&executable);
        Ok(())
    }

    pub(super) fn hipGraphLaunch(&mut self, executable: hipGraphExec_t, stream: hipStream_t) -> Status {
        let (executable, stream) = (self.check(|state| &state.executables, executable)?, self.stream(stream)?);
        let graph = self.executables[&executable].clone();
        if graph.device != self.streams[&stream].device {
            return self.misuse(hipErrorInvalidValue, "the graph and the stream are on different devices");
        }
        graph.work.iter().try_for_each(|work| self.submit(stream, work.clone()))
    }
}
