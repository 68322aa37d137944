//! A driver's stream, kept in step with the tracker.
//!
//! Work arrives at [`Queue::submit`], which asks [`Tracker::admit`] for a ticket. If something must happen first, such
//! as a wait for another stream, the queue does that and asks again. It then passes the work to the [`Backend`].
//!
//! Waiting for one operation takes an event, but an event after every launch would add half to the launch's cost. So a
//! queue records events only now and then, and calls them *checkpoints*. Whoever needs to wait for a ticket uses the
//! first checkpoint at or after it, or has one recorded.
//!
//! A thread holds at most one queue's lock, and takes it before the tracker's.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Arc, Mutex, MutexGuard};

use super::handles::{DriverEvent, DriverStream};
use super::output;
use super::records::Records;
use super::ticket::{MAX_IN_FLIGHT, TICKET_PERIOD, Ticket};
use super::tracker::{Access, Accesses, Admission, Mark, Obstacle, Operation, QueueId, Tracker};
use crate::runtime::backend::{AddressSpace, Backend, EventKind};
use crate::runtime::common::{Error, Result, lock, log_failure};

/// A checkpoint is recorded at every multiple of this ticket. A full queue waits for the oldest one, so the device
/// still has the later operations to run meanwhile.
const CHECKPOINT_PERIOD: Ticket = MAX_IN_FLIGHT / 2;

/// Locks the process's one tracker. Dropping a stream, a buffer or an event may take this lock too.
#[inline]
pub(crate) fn tracker() -> MutexGuard<'static, Tracker<Queue>> {
    static TRACKER: Mutex<Tracker<Queue>> = Mutex::new(Tracker::new());
    lock(&TRACKER)
}

/// One stream of a driver, with its panic records and its checkpoints.
pub(crate) struct Queue {
    pub id: QueueId,
    pub stream: DriverStream,
    pub records: Records,
    address_space: AddressSpace,
    /// The name of the device, for tracing.
    device: String,
    state: Mutex<State>,
}

/// The part of a [`Queue`] that its lock protects. The lock is held from admission until the driver has the operation,
/// so the driver receives operations in ticket order.
struct State {
    /// The last ticket that has reached the driver.
    issued: Ticket,
    /// The checkpoints, from the oldest: each event, and the last ticket before it.
    checkpoints: VecDeque<(Ticket, Arc<DriverEvent>)>,
    /// Events to reuse for later checkpoints.
    spare: Vec<Arc<DriverEvent>>,
}

impl Queue {
    /// Makes a queue, which the tracker holds until it is [closed](Self::close).
    ///
    /// # Safety
    ///
    /// `take_records` must return cleared records of this device. Nothing else may use them until this call fails or the
    /// queue is closed.
    pub unsafe fn open(
        backend: &Arc<dyn Backend>,
        address_space: AddressSpace,
        device: String,
        take_records: impl FnOnce() -> Result<Records>,
    ) -> Result<Arc<Self>> {
        let stream = DriverStream::new(backend)?;
        // Create enough events for the periodic checkpoints, so that launches never allocate.
        let count = (MAX_IN_FLIGHT / CHECKPOINT_PERIOD) as usize + 1;
        let spare =
            (0..count).map(|_| DriverEvent::new(backend, EventKind::Ordering).map(Arc::new)).collect::<Result<_>>()?;
        let records = take_records()?;
        let queue = tracker().add_queue(records, |start| {
            let state = State { issued: start.ticket, checkpoints: VecDeque::with_capacity(count), spare };
            Self { id: start.queue, stream, records, address_space, device, state: Mutex::new(state) }
        });
        let reset = queue.submit(Operation::Plain, iter::empty(), false, |_| {
            // SAFETY: the counters are this queue's, and outlive its work.
            unsafe { queue.backend().transfer(queue.stream.raw, records.reset_output()) }?;
            queue.reset_records()
        });
        reset.inspect_err(|_| queue.close()).map(|()| queue)
    }

    /// Waits for all the work, leaves the tracker, and prints the failures that nothing has reported.
    pub fn close(&self) {
        let last = self.last().ticket;
        let had_work = tracker().retired(self.id) < last;
        let waited = self.wait(last);
        let unreported = tracker().remove_queue(self.id);
        unreported.iter().chain(&waited.err().filter(|_| had_work)).for_each(output::print_unreported);
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.stream.backend
    }

    /// Pairs one of this queue's tickets with the queue's identifier.
    pub fn mark(&self, ticket: Ticket) -> Mark {
        Mark { queue: self.id, ticket }
    }

    /// The last operation queued.
    pub fn last(&self) -> Mark {
        self.mark(lock(&self.state).issued)
    }

    /// Queues the fills that reset the stream's `abi::Context`, which clears its panic flag.
    #[cold]
    fn reset_records(&self) -> Result<()> {
        // SAFETY: the fills write only this queue's `abi::Context`, which outlives the queue's work.
        self.records.reset().into_iter().try_for_each(|fill| unsafe { self.backend().transfer(self.stream.raw, fill) })
    }

    /// Orders an operation after everything that conflicts with its `accesses`, and then calls `send` to pass it to the
    /// driver. The ordering is decided in [`Tracker::admit`].
    ///
    /// `awaited` is a hint that the host will probably wait for just this operation, so a checkpoint is recorded after
    /// it. If `send` fails, all that the operation writes is poisoned, since part of it may have been queued. `send` is
    /// not called for a kernel that must not run because its input is poisoned.
    pub fn submit(
        &self,
        operation: Operation,
        accesses: impl Accesses,
        awaited: bool,
        send: impl FnOnce(&Admission) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut state = lock(&self.state);
            let verdict = tracker().admit(self.id, &operation, accesses.clone());
            match &verdict {
                Ok(admission) => return self.issue(&mut state, admission, awaited, send),
                Err(obstacle) => {
                    drop(state);
                    self.overcome(obstacle)?;
                }
            }
        }
    }

    /// Passes an admitted operation to the driver through `send`, and records a checkpoint after it if one is due or is
    /// likely to be needed.
    #[inline]
    fn issue(
        &self,
        state: &mut State,
        admission: &Admission,
        awaited: bool,
        send: impl FnOnce(&Admission) -> Result<()>,
    ) -> Result<()> {
        let ticket = admission.ticket;
        state.issued = ticket;
        if ticket.is_multiple_of(TICKET_PERIOD) {
            self.reset_records().or_else(|error| self.fail(error))?;
        }
        if !admission.is_left_out {
            send(admission).or_else(|error| self.fail(error))?;
        }
        if awaited || admission.contended || ticket.is_multiple_of(CHECKPOINT_PERIOD) {
            log_failure(self.add_checkpoint(state).map(drop));
        }
        Ok(())
    }

    /// Removes an obstacle that [`Tracker::admit`] reported, by waiting on the host or by making this stream wait for
    /// others. The caller must not hold this queue's lock.
    #[cold]
    fn overcome(&self, obstacle: &Obstacle<Self>) -> Result<()> {
        match obstacle {
            Obstacle::Full(ticket) => self.wait(*ticket),
            Obstacle::Retire(writers) => writers.iter().try_for_each(|(queue, ticket)| queue.wait(*ticket)),
            Obstacle::StreamWait(conflicts) => conflicts.iter().try_for_each(|(other, ticket)| {
                let (ticket, event) = other.checkpoint(*ticket)?;
                self.wait_event(other, ticket, &event)
            }),
        }
    }

    /// Tells the tracker that the last operation failed, and returns the error unless a kernel raised it.
    ///
    /// The CPU device knows of a panic at once, but leaves it for a later wait to report, as a GPU does.
    #[cold]
    fn fail(&self, error: Error) -> Result<()> {
        let deferred = error.is_raised_by_kernel();
        tracker().fail(self.id, error.clone(), deferred);
        if deferred { Ok(()) } else { Err(error) }
    }

    /// Makes this queue's later work wait for `event`, which `other` recorded after `ticket`.
    ///
    /// A stream cannot wait for another driver's event, so in that case the host waits instead.
    pub fn wait_event(&self, other: &Self, ticket: Ticket, event: &DriverEvent) -> Result<()> {
        if self.address_space != other.address_space {
            return other.wait_for(ticket, Some(event));
        }
        // The driver is called before the tracker is told, so that the tracker never relies on a wait that failed.
        // SAFETY: both handles are live and of one driver.
        unsafe { self.backend().wait_event(self.stream.raw, event.raw) }?;
        self.submit(Operation::StreamWait(other.mark(ticket)), iter::empty(), false, |_| Ok(()))
    }

    /// Records a user's `event`, registers it with the tracker, and returns the last operation before it. The caller
    /// must later pass that to [`Tracker::remove_event`].
    pub fn add_event(&self, event: &DriverEvent) -> Result<Mark> {
        let state = lock(&self.state);
        // SAFETY: both handles are live and of this device.
        unsafe { self.backend().record_event(event.raw, self.stream.raw) }?;
        let mark = self.mark(state.issued);
        tracker().add_event(mark);
        Ok(mark)
    }

    /// Returns the first checkpoint at or after `ticket`, and records a new one if there is none.
    fn checkpoint(&self, ticket: Ticket) -> Result<(Ticket, Arc<DriverEvent>)> {
        let mut state = lock(&self.state);
        state.covering(ticket).map_or_else(|| self.add_checkpoint(&mut state), Ok)
    }

    /// Records a checkpoint after the last operation issued, and recycles the events of checkpoints that have been
    /// retired.
    fn add_checkpoint(&self, state: &mut State) -> Result<(Ticket, Arc<DriverEvent>)> {
        let retired = tracker().retired(self.id);
        while let Some((_, event)) = state.checkpoints.pop_front_if(|(ticket, _)| *ticket <= retired) {
            // An event that some thread is still waiting for must not be recorded again, so only unshared ones are
            // kept.
            state.spare.extend((Arc::strong_count(&event) == 1).then_some(event));
        }
        let fresh = || DriverEvent::new(&self.stream.backend, EventKind::Ordering).map(Arc::new);
        let event = state.spare.pop().map_or_else(fresh, Ok)?;
        // SAFETY: both handles are live and of this device.
        unsafe { self.backend().record_event(event.raw, self.stream.raw) }?;
        state.checkpoints.push_back((state.issued, event.clone()));
        Ok((state.issued, event))
    }

    /// Blocks until the operation `ticket` has ended, and retires it. It is retired even if the wait fails.
    ///
    /// This waits for the first checkpoint at or after `ticket`, or for the whole stream if there is none.
    pub fn wait(&self, ticket: Ticket) -> Result<()> {
        let state = lock(&self.state);
        let checkpoint = state.covering(ticket);
        let issued = state.issued;
        drop(state);
        match checkpoint {
            Some((ticket, event)) => self.wait_for(ticket, Some(&event)),
            None => self.wait_for(issued, None),
        }
    }

    /// Blocks until `event`, which was recorded after `ticket`, has happened, or with no event until the whole stream
    /// is idle. Then retires the work up to `ticket`, even if the wait failed, and prints its output.
    pub fn wait_for(&self, ticket: Ticket, event: Option<&DriverEvent>) -> Result<()> {
        let _span = tracing::trace_span!("wait", device = self.device).entered();
        // SAFETY: the stream is live.
        let drain = || unsafe { self.backend().synchronize_stream(self.stream.raw) };
        // SAFETY: the event is live and of this device.
        let result = event.map_or_else(drain, |event| unsafe { self.backend().synchronize_event(event.raw) });
        // The caller may go on to free memory that the work uses, so one failed wait is not taken as proof that the
        // device has stopped. The work is abandoned only if a second wait, for the whole stream, fails too.
        match &result {
            Err(error) if drain().is_err() => self.abandon(ticket, error),
            _ => tracker().retire(self.mark(ticket)),
        }
        output::flush();
        result
    }

    /// Retires the work up to `ticket` as failed, because the device cannot be waited for.
    ///
    /// The end of that work would have proved that the work it depended on in other streams had ended too. Without that
    /// proof, the host waits for those streams itself.
    #[cold]
    fn abandon(&self, ticket: Ticket, error: &Error) {
        let dependencies = tracker().dependencies(self.mark(ticket));
        dependencies.iter().for_each(|(other, ticket)| log_failure(other.wait_for(*ticket, None)));
        tracker().abandon(self.mark(ticket), error);
    }
}

impl State {
    /// Returns the first checkpoint at or after `ticket`, if one has been recorded.
    fn covering(&self, ticket: Ticket) -> Option<(Ticket, Arc<DriverEvent>)> {
        self.checkpoints.get(self.checkpoints.partition_point(|&(recorded_after, _)| recorded_after < ticket)).cloned()
    }
}

/// Blocks until all the work that conflicts with the host's `access` has ended and been retired.
pub(crate) fn wait_for_conflicts(access: &Access) -> Result<()> {
    loop {
        let conflicts = tracker().conflicts(access);
        if conflicts.is_empty() {
            return Ok(());
        }
        conflicts.iter().try_for_each(|(queue, ticket)| queue.wait(*ticket))?;
    }
}

/// Calls [`wait_for_conflicts`] until it succeeds, and prints each failure. It is for callers that cannot return an
/// error, such as `Drop`. A wait that fails still retires its work, so the loop ends.
pub(crate) fn wait_for_conflicts_or_print(access: &Access) {
    while let Err(error) = wait_for_conflicts(access) {
        output::print_unreported(&error);
    }
}
