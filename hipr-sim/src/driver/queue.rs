//! The work in streams, and the order in which it runs.

use std::collections::VecDeque;
use std::ffi::{CString, c_void};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use hip_sys::{hipError_t, hipErrorLaunchTimeOut, hipHostFn_t};

use super::copies::Transfer;
use super::entries::IN_HOST_FUNCTION;
use super::graphs::CapturePoint;
use super::state::State;
use super::{Driver, Status};
use crate::error::{Fault, Faulty};
use crate::gpu::{Grid, Launch};

/// A kernel's time slice: the instructions that it runs before another stream gets a chance.
const TIME_SLICE: u64 = 10_000;

/// A point in a stream's queue, for events and waits. It is empty until the stream reaches that point, and then holds
/// the time.
pub(super) type Mark = Arc<OnceLock<Instant>>;

/// One command in a stream's queue.
#[derive(Clone)]
pub(super) enum Work {
    Transfer(Transfer),
    Launch(Arc<Launch>),
    /// Sets the mark.
    SetMark(Mark),
    /// Blocks the stream until the mark is set.
    Wait(Mark),
    /// Calls a function from `hipLaunchHostFunc`, with the exposed address of its data.
    HostFunction(hipHostFn_t, usize),
}

pub(super) struct Stream {
    pub device: usize,
    /// Whether the stream and the device's default stream wait for each other, as they do without
    /// `hipStreamNonBlocking`.
    pub is_blocking: bool,
    /// Whether `hipStreamDestroy` has been called. The stream is kept until its work is done.
    pub is_destroyed: bool,
    /// The stream's position in a capture, while it is being captured.
    pub capture_point: Option<CapturePoint>,
    /// The queued commands, each with a sequence number that orders it among those of all streams.
    queue: VecDeque<(usize, Work)>,
    /// The launch at the head of the queue, once it has started.
    grid: Option<Grid>,
}

impl Stream {
    pub fn new(device: usize, is_blocking: bool) -> Self {
        Self { device, is_blocking, is_destroyed: false, capture_point: None, queue: VecDeque::new(), grid: None }
    }
}

impl State {
    pub(super) fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }

    pub(super) fn stream_mut(&mut self, stream: usize) -> &mut Stream {
        self.streams.get_mut(&stream).expect("the handle has been checked")
    }

    /// Queues `work`, or adds it to the graph if the stream is being captured.
    ///
    /// A device's default stream first waits for its blocking streams, and a blocking stream for the default stream.
    pub(super) fn submit(&mut self, stream: usize, work: Work) -> Status {
        if self.streams[&stream].capture_point.is_some() {
            return self.record(stream, work);
        }
        let Stream { device, is_blocking, .. } = self.streams[&stream];
        let must_follow = |other: &usize| {
            let other_blocks = self.streams[other].device == device && self.streams[other].is_blocking;
            is_blocking && other_blocks && (stream == device) != (*other == device)
        };
        for other in self.busy.iter().copied().filter(must_follow).collect::<Vec<_>>() {
            let mark = self.mark(other);
            self.push(stream, Work::Wait(mark));
        }
        self.push(stream, work);
        Ok(())
    }

    fn push(&mut self, stream: usize, work: Work) {
        if self.lost.is_none() {
            let number = self.new_handle();
            self.stream_mut(stream).queue.push_back((number, work));
            self.busy.insert(stream);
        }
    }

    /// Queues a mark on `stream` and returns it. It is set once the work that is queued there so far has ended.
    pub(super) fn mark(&mut self, stream: usize) -> Mark {
        let mark = Mark::default();
        self.push(stream, Work::SetMark(mark.clone()));
        mark
    }

    /// Loses the devices: drops all work, and makes every later call return `status`, unless they were lost already.
    pub fn lose(&mut self, status: hipError_t) {
        self.lost.get_or_insert(status);
        self.busy.clear();
        self.streams.values_mut().for_each(|stream| (stream.queue, stream.grid) = (VecDeque::new(), None));
    }

    /// Returns the sequence number of the command at the head of `stream`, if that command can run.
    fn ready(&self, stream: &Stream) -> Option<usize> {
        let is_cooperating = |other: &usize| {
            let other = &self.streams[other];
            other.device == stream.device && other.grid.as_ref().is_some_and(|grid| grid.launch.cooperative)
        };
        match stream.queue.front()? {
            (_, Work::Wait(mark)) if mark.get().is_none() => None,
            // A device has one hardware queue for cooperative launches, so only one runs at a time.
            (_, Work::Launch(launch))
                if launch.cooperative && stream.grid.is_none() && self.busy.iter().any(is_cooperating) =>
            {
                None
            }
            (number, _) => Some(*number),
        }
    }

    /// Runs one command, or one time slice of a kernel, on a stream chosen at random. Returns whether any could run.
    pub(super) fn step(&mut self, driver: &Arc<Driver>) -> bool {
        let ready: Vec<_> =
            self.busy.iter().filter_map(|&stream| Some((self.ready(&self.streams[&stream])?, stream))).collect();
        if ready.is_empty() || self.holds > 0 {
            return false;
        }
        // The newest work is the likeliest to be missing a wait, so it goes first more often than not.
        let rng = &mut self.hardware.rng;
        let chosen = if ready.len() == 1 || rng.bool() { ready.iter().max() } else { rng.choice(&ready) };
        if let Err(fault) = chosen.map_or(Ok(()), |&(_, stream)| self.advance(stream, driver)) {
            self.cause = CString::new(&*fault.message).ok();
            self.report(fault.message);
            self.lose(fault.status);
        }
        true
    }

    /// Runs the command at the head of the stream `handle`, and removes it if it has ended. A kernel runs for one time
    /// slice, and is a fault if it has hung.
    fn advance(&mut self, handle: usize, driver: &Arc<Driver>) -> Faulty<()> {
        let stream = self.streams.get_mut(&handle).expect("it is busy");
        let hardware = &mut self.hardware;
        let (_, work) = stream.queue.front_mut().expect("it is ready");
        match work {
            Work::Wait(_) => {}
            Work::SetMark(mark) => drop(mark.set(Instant::now())),
            Work::Transfer(transfer) => transfer.run(&mut hardware.memory)?,
            Work::HostFunction(function, data) => {
                *work = Work::Wait(call_on_own_thread(*function, *data, driver));
                return Ok(());
            }
            Work::Launch(launch) => {
                let mut grid = stream.grid.take().map_or_else(|| Grid::new(launch.clone(), hardware), Ok)?;
                let has_ended = grid.run(hardware, TIME_SLICE)?;
                let progress = hardware.memory.progress;
                let executed = hardware.workspace.executed;
                if progress != self.last_progress.0 {
                    self.last_progress = (progress, executed);
                } else if executed - self.last_progress.1 > self.patience {
                    let message =
                        format!("nothing has been written for {} instructions: {}", self.patience, grid.describe());
                    return Err(Box::new(Fault { status: hipErrorLaunchTimeOut, message }));
                }
                if !has_ended {
                    stream.grid = Some(grid);
                    return Ok(());
                }
            }
        }
        stream.queue.pop_front();
        if stream.queue.is_empty() {
            self.busy.remove(&handle);
            if stream.is_destroyed {
                self.streams.remove(&handle);
            }
        }
        Ok(())
    }
}

/// Calls a host function on a new thread, and returns a mark that is set when it has returned. A host function may
/// block, and that must hold up only its own stream.
fn call_on_own_thread(function: hipHostFn_t, data: usize, driver: &Arc<Driver>) -> Mark {
    let mark = Mark::default();
    let driver = Arc::downgrade(driver);
    let returned = mark.clone();
    std::thread::spawn(move || {
        IN_HOST_FUNCTION.set(true);
        // SAFETY: the caller of `hipLaunchHostFunc` must ensure that the function can be called with this data.
        unsafe { function(std::ptr::with_exposed_provenance_mut::<c_void>(data)) };
        let _ = returned.set(Instant::now());
        if let Some(driver) = driver.upgrade() {
            // Taking the lock avoids a lost wake-up: a waiter that has just seen the mark unset holds it until it
            // sleeps.
            drop(driver.lock());
            driver.host_function_returned.notify_all();
        }
    });
    mark
}
