//! The work in streams, and the order in which it runs.

use std::collections::VecDeque;
use std::ffi::{CString, c_void};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use hip_sys::{hipError_t, hipErrorLaunchTimeOut, hipHostFn_t};

use super::copies::Transfer;
use super::entries::IN_HOST_FUNCTION;
use super::graphs::Recording;
use super::state::State;
use super::{Driver, Status};
use crate::error::{Fault, Faulty};
use crate::gpu::{Grid, Launch};

/// The instructions that a kernel runs before another stream gets a chance.
const SLICE: u64 = 10_000;

/// A point in a stream, and when it was reached.
pub(super) type Mark = Arc<OnceLock<Instant>>;

#[derive(Clone)]
pub(super) enum Work {
    Transfer(Transfer),
    Launch(Arc<Launch>),
    Reach(Mark),
    Wait(Mark),
    /// The function, and the exposed address of its data.
    Call(hipHostFn_t, usize),
}

pub(super) struct Stream {
    pub device: usize,
    /// Whether it and the device's default stream wait for each other.
    pub is_blocking: bool,
    /// Whether its handle is gone. It stays until its work is done.
    pub is_destroyed: bool,
    pub recording: Option<Recording>,
    /// Each piece of work, with a number that orders it among those of all streams.
    queue: VecDeque<(usize, Work)>,
    /// The launch at the head of the queue, once it has started.
    grid: Option<Grid>,
}

impl Stream {
    pub fn new(device: usize, is_blocking: bool) -> Self {
        Self { device, is_blocking, is_destroyed: false, recording: None, queue: VecDeque::new(), grid: None }
    }
}

impl State {
    pub(super) fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }

    pub(super) fn stream_mut(&mut self, stream: usize) -> &mut Stream {
        self.streams.get_mut(&stream).expect("the handle has been checked")
    }

    /// Queues `work`, or records it if the stream is being captured.
    pub(super) fn submit(&mut self, stream: usize, work: Work) -> Status {
        if self.streams[&stream].recording.is_some() {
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

    /// The end of the work that `stream` has now.
    pub(super) fn mark(&mut self, stream: usize) -> Mark {
        let mark = Mark::default();
        self.push(stream, Work::Reach(mark.clone()));
        mark
    }

    /// Drops all work, and makes every later call return `status`.
    pub fn lose(&mut self, status: hipError_t) {
        self.lost.get_or_insert(status);
        self.busy.clear();
        self.streams.values_mut().for_each(|stream| (stream.queue, stream.grid) = (VecDeque::new(), None));
    }

    /// Whether the work at the head of `stream` can go on, and if so its number.
    fn ready(&self, stream: &Stream) -> Option<usize> {
        let is_cooperating = |other: &usize| {
            let other = &self.streams[other];
            other.device == stream.device && other.grid.as_ref().is_some_and(|grid| grid.launch.cooperative)
        };
        match stream.queue.front()? {
            (_, Work::Wait(mark)) if mark.get().is_none() => None,
            // A device has one queue for cooperative launches.
            (_, Work::Launch(launch))
                if launch.cooperative && stream.grid.is_none() && self.busy.iter().any(is_cooperating) =>
            {
                None
            }
            (number, _) => Some(*number),
        }
    }

    /// Does a little work, and says whether there was any to do.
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

    fn advance(&mut self, handle: usize, driver: &Arc<Driver>) -> Faulty<()> {
        let (stream, hardware) = (self.streams.get_mut(&handle).expect("it is busy"), &mut self.hardware);
        let (_, work) = stream.queue.front_mut().expect("it is ready");
        match work {
            Work::Wait(_) => {}
            Work::Reach(mark) => drop(mark.set(Instant::now())),
            Work::Transfer(transfer) => transfer.run(&mut hardware.memory)?,
            Work::Call(function, data) => {
                *work = Work::Wait(call_on_own_thread(*function, *data, driver));
                return Ok(());
            }
            Work::Launch(launch) => {
                let mut grid = stream.grid.take().map_or_else(|| Grid::new(launch.clone(), hardware), Ok)?;
                let has_ended = grid.run(hardware, SLICE)?;
                let (progress, executed) = (hardware.memory.progress, hardware.workspace.executed);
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

/// A host function may block, and that must hold up only its own stream.
fn call_on_own_thread(function: hipHostFn_t, data: usize, driver: &Arc<Driver>) -> Mark {
    let (mark, driver) = (Mark::default(), Arc::downgrade(driver));
    let returned = mark.clone();
    std::thread::spawn(move || {
        IN_HOST_FUNCTION.set(true);
        // SAFETY: whoever queued the function vouched for it and its data.
        unsafe { function(std::ptr::with_exposed_provenance_mut::<c_void>(data)) };
        let _ = returned.set(Instant::now());
        if let Some(driver) = driver.upgrade() {
            // A waiter that has just seen the mark unset holds the lock until it sleeps.
            drop(driver.lock());
            driver.host_function_returned.notify_all();
        }
    });
    mark
}
