//! A driver's stream, kept in step with the tracker.
//!
//! An event after every launch would add half to its cost. So a queue records *markers* only now and then, and whoever
//! needs to wait for a ticket takes the first marker at or after it, or has one recorded.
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
use crate::runtime::backend::{AddressSpace, Backend, Purpose};
use crate::runtime::common::{Error, Result, lock, log_failure};

/// A full queue waits for this many operations, so the device still has the rest to get on with.
const MARKER_PERIOD: Ticket = MAX_IN_FLIGHT / 2;

/// Locks the process's one tracker. Dropping a stream, a buffer or an event may take this lock too.
#[inline]
pub(crate) fn tracker() -> MutexGuard<'static, Tracker<Queue>> {
    static TRACKER: Mutex<Tracker<Queue>> = Mutex::new(Tracker::new());
    lock(&TRACKER)
}

pub(crate) struct Queue {
    pub id: QueueId,
    pub stream: DriverStream,
    pub records: Records,
    address_space: AddressSpace,
    /// The name of the device, for tracing.
    device: String,
    state: Mutex<State>,
}

struct State {
    /// The last ticket that has reached the driver.
    issued: Ticket,
    markers: VecDeque<(Ticket, Arc<DriverEvent>)>,
    spare: Vec<Arc<DriverEvent>>,
}

impl Queue {
    /// Makes a queue, which the tracker holds until it is [closed](Self::close).
    ///
    /// # Safety
    ///
    /// `records` must be cleared and of this device. They are the queue's alone until this fails or it is closed.
    pub unsafe fn open(
        backend: &Arc<dyn Backend>,
        address_space: AddressSpace,
        device: String,
        records: Records,
    ) -> Result<Arc<Self>> {
        let stream = DriverStream::new(backend)?;
        // Enough for the periodic markers, so that launches never allocate.
        let count = (MAX_IN_FLIGHT / MARKER_PERIOD) as usize + 1;
        let spare =
            (0..count).map(|_| DriverEvent::new(backend, Purpose::Order).map(Arc::new)).collect::<Result<_>>()?;
        let queue = tracker().add_queue(records, |start| {
            let state = State { issued: start.ticket, markers: VecDeque::with_capacity(count), spare };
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

    pub fn mark(&self, ticket: Ticket) -> Mark {
        Mark { queue: self.id, ticket }
    }

    /// The last operation queued.
    pub fn last(&self) -> Mark {
        self.mark(lock(&self.state).issued)
    }

    #[cold]
    fn reset_records(&self) -> Result<()> {
        // SAFETY: the state is this queue's, and outlives its work.
        self.records.reset().into_iter().try_for_each(|fill| unsafe { self.backend().transfer(self.stream.raw, fill) })
    }

    /// Orders an operation after all that conflicts with its `accesses`, and has `send` give it to the driver.
    ///
    /// `awaited` says that the host will probably wait for this operation alone. If `send` fails, what the operation
    /// writes is poisoned, since part of it may have been queued. It is not called for code that is left out.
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

    /// Does the rest of [`submit`](Self::submit), for an operation that has been admitted.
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
        if awaited || admission.contended || ticket.is_multiple_of(MARKER_PERIOD) {
            log_failure(self.add_marker(state).map(drop));
        }
        Ok(())
    }

    #[cold]
    fn overcome(&self, obstacle: &Obstacle<Self>) -> Result<()> {
        match obstacle {
            Obstacle::Full(ticket) => self.wait(*ticket),
            Obstacle::Retire(writers) => writers.iter().try_for_each(|(queue, ticket)| queue.wait(*ticket)),
            Obstacle::Follow(conflicts) => conflicts.iter().try_for_each(|(other, ticket)| {
                let (ticket, event) = other.marker(*ticket)?;
                self.follow(other, ticket, &event)
            }),
        }
    }

    /// Notes that the last operation failed. The CPU device knows of a panic at once, but tells no sooner than a GPU.
    #[cold]
    fn fail(&self, error: Error) -> Result<()> {
        let deferred = error.is_raised_by_kernel();
        tracker().fail(self.id, error.clone(), deferred);
        if deferred { Ok(()) } else { Err(error) }
    }

    /// Holds back later work until `event`, which `other` recorded after `ticket`.
    pub fn follow(&self, other: &Self, ticket: Ticket, event: &DriverEvent) -> Result<()> {
        if self.address_space != other.address_space {
            return other.wait_for(ticket, Some(event));
        }
        // The driver hears first: the tracker must never count on a wait that failed.
        // SAFETY: both handles are live and of one driver.
        unsafe { self.backend().follow(self.stream.raw, event.raw) }?;
        self.submit(Operation::Follow(other.mark(ticket)), iter::empty(), false, |_| Ok(()))
    }

    /// Records a user's `event`, and gives the last operation before it. The caller must remove the event from
    /// the tracker again.
    pub fn add_event(&self, event: &DriverEvent) -> Result<Mark> {
        let state = lock(&self.state);
        // SAFETY: both handles are live and of this device.
        unsafe { self.backend().record(event.raw, self.stream.raw) }?;
        let mark = self.mark(state.issued);
        tracker().add_event(mark);
        Ok(mark)
    }

    /// The first marker that covers `ticket`, recorded now if need be.
    fn marker(&self, ticket: Ticket) -> Result<(Ticket, Arc<DriverEvent>)> {
        let mut state = lock(&self.state);
        state.covering(ticket).map_or_else(|| self.add_marker(&mut state), Ok)
    }

    fn add_marker(&self, state: &mut State) -> Result<(Ticket, Arc<DriverEvent>)> {
        let retired = tracker().retired(self.id);
        while let Some((_, event)) = state.markers.pop_front_if(|(ticket, _)| *ticket <= retired) {
            // One that a thread is still waiting for must not be recorded again.
            state.spare.extend((Arc::strong_count(&event) == 1).then_some(event));
        }
        let fresh = || DriverEvent::new(&self.stream.backend, Purpose::Order).map(Arc::new);
        let event = state.spare.pop().map_or_else(fresh, Ok)?;
        // SAFETY: both handles are live and of this device.
        unsafe { self.backend().record(event.raw, self.stream.raw) }?;
        state.markers.push_back((state.issued, event.clone()));
        Ok((state.issued, event))
    }

    /// Blocks until `ticket` has ended, and retires it. It is retired even if this fails.
    pub fn wait(&self, ticket: Ticket) -> Result<()> {
        let state = lock(&self.state);
        let (marker, issued) = (state.covering(ticket), state.issued);
        drop(state);
        match marker {
            Some((ticket, event)) => self.wait_for(ticket, Some(&event)),
            None => self.wait_for(issued, None),
        }
    }

    /// Does the same, given the event that was recorded after `ticket`, or else by waiting for the whole stream.
    pub fn wait_for(&self, ticket: Ticket, event: Option<&DriverEvent>) -> Result<()> {
        let _span = tracing::trace_span!("wait", device = self.device).entered();
        // SAFETY: the stream is live.
        let drain = || unsafe { self.backend().synchronize_stream(self.stream.raw) };
        // SAFETY: the event is live and of this device.
        let result = event.map_or_else(drain, |event| unsafe { self.backend().synchronize_event(event.raw) });
        // The caller may now free memory that the work uses, so one failure is not taken for a device that has stopped.
        match &result {
            Err(error) if drain().is_err() => self.abandon(ticket, error),
            _ => tracker().retire(self.mark(ticket)),
        }
        output::flush();
        result
    }

    /// Gives up on the work up to `ticket`. That no longer shows that what it followed has ended, so the host waits.
    #[cold]
    fn abandon(&self, ticket: Ticket, error: &Error) {
        let followed = tracker().followed(self.mark(ticket));
        followed.iter().for_each(|(other, ticket)| log_failure(other.wait_for(*ticket, None)));
        tracker().abandon(self.mark(ticket), error);
    }
}

impl State {
    fn covering(&self, ticket: Ticket) -> Option<(Ticket, Arc<DriverEvent>)> {
        self.markers.get(self.markers.partition_point(|&(marked, _)| marked < ticket)).cloned()
    }
}

/// Blocks until the host can make `access`.
pub(crate) fn settle(access: &Access) -> Result<()> {
    loop {
        let conflicts = tracker().conflicts(access);
        if conflicts.is_empty() {
            return Ok(());
        }
        conflicts.iter().try_for_each(|(queue, ticket)| queue.wait(*ticket))?;
    }
}

/// Does the same where no call can return a failure, which is printed. A wait that fails still retires its work, so
/// this ends.
pub(crate) fn outlast(access: &Access) {
    while let Err(error) = settle(access) {
        output::print_unreported(&error);
    }
}
