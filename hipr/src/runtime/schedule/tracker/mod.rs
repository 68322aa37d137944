//! Which work must wait for which, and which data came from work that failed.
//!
//! Each stream numbers its operations with tickets and keeps those in flight in a journal. Each block of memory has a
//! history of the tickets that use it. An operation is *admitted* once its stream follows every conflicting one, and
//! *retired* once the host knows that it has ended.
//!
//! A panic is known only then, when later operations have long been queued. So poison moves at retirement: an operation
//! that panicked, or read poison, poisons what it writes. Retiring a wait first retires what it waited for, so any two
//! operations that conflict retire in the order they ran, and the result is that of running them one at a time.
//!
//! There is one tracker for the process, since peer views and events join devices. Its lock is never held over a call
//! to a driver.

mod admission;
mod history;
mod reports;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::{iter, mem};

use admission::Risk;
pub(crate) use admission::{Admission, Obstacle};
use hipr_kernels::abi::PANIC_RECORDS;
use history::History;
use reports::{Failure, Reports};

use super::records;
use super::records::{GraphRecords, Records};
use super::ticket::Ticket;
use crate::runtime::common::ranges::RangeMap;
use crate::runtime::common::{Error, Result};
use crate::runtime::kernel::{Kernel, Steering};

/// A stream. A new one may take over the number of a dropped one, and then carries on from its last ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId(u32);

impl QueueId {
    /// The least of all.
    pub const FIRST: Self = Self(0);
}

/// A block of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MemoryId(u32);

/// An operation, and with it all before it in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub queue: QueueId,
    pub ticket: Ticket,
}

/// What an operation does to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    Read,
    /// May read and write any of them.
    Modify,
    /// Replaces them all, whatever they were.
    Overwrite,
}

/// An operation's use of one range, which is not empty.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub memory: MemoryId,
    pub bytes: Range<usize>,
    pub mode: Mode,
    /// Whether poison here may be an invalid value, and not just a wrong one.
    pub can_tear: bool,
    /// Whether a guarded kernel's loops may depend on these bytes.
    pub may_steer: bool,
}

impl Access {
    /// Whether a launch's access is to an output. It overwrites only the runtime's own memory.
    pub fn is_kernel_output(&self) -> bool {
        self.mode == Mode::Modify
    }

    fn writes(&self) -> bool {
        self.mode != Mode::Read
    }
}

/// All of an operation's accesses.
pub(crate) trait Accesses: Iterator<Item = Access> + Clone {}

impl<T: Iterator<Item = Access> + Clone> Accesses for T {}

/// What retiring an operation involves, besides its accesses.
#[derive(Clone)]
#[repr(usize)] // A tag of one byte leaves odd padding, which is slow to copy.
pub(crate) enum Operation {
    /// Nothing: it cannot panic.
    Plain,
    /// Nothing: it is another compiler's code, which has no panic record but takes its input to be valid.
    Foreign,
    /// Reading its panic record. A *guarded* kernel has loops that its data steers, and must not run on poison.
    Launch { kernel: &'static Kernel, steering: Steering },
    /// Reading a graph's panic records. A graph that has a guarded kernel gives those of its `previous` replay too.
    Replay { records: Arc<GraphRecords>, previous: Option<Arc<GraphRecords>> },
    /// Retiring what it waited for.
    Follow(Mark),
    /// Spreading its failure, and then reporting it if that was deferred.
    Failed(Arc<Failure>),
}

impl Operation {
    fn is_guarded(&self) -> bool {
        match self {
            Self::Launch { steering, .. } => steering.needs_guard(),
            other => matches!(other, Self::Replay { previous: Some(_), .. }),
        }
    }
}

/// An operation in flight.
struct Entry {
    operation: Operation,
    /// How many of its timeline's accesses are its own.
    accesses: usize,
    risk: Risk,
}

/// The work in flight on one stream.
struct Timeline<Q> {
    /// The stream and its records, unless it has been dropped.
    owner: Option<(Arc<Q>, Records)>,
    retired: Ticket,
    /// The operations after `retired`.
    journal: VecDeque<Entry>,
    accesses: VecDeque<Access>,
    /// For each other stream, the last ticket that this one follows.
    followed: BTreeMap<QueueId, Ticket>,
    /// Operations up to this ticket may depend on a failure that has been retired, which their ancestors no longer pass
    /// on.
    untraced_up_to: Ticket,
    reports: Reports,
}

impl<Q> Timeline<Q> {
    /// A timeline with no stream, whose next ticket follows `retired`.
    fn after(retired: Ticket) -> Self {
        Self {
            owner: None,
            retired,
            journal: VecDeque::new(),
            accesses: VecDeque::new(),
            followed: BTreeMap::new(),
            untraced_up_to: 0,
            reports: Reports::default(),
        }
    }

    fn issued(&self) -> Ticket {
        self.retired + self.journal.len() as Ticket
    }

    fn follows(&self, mark: Mark) -> bool {
        self.followed.get(&mark.queue).is_some_and(|&last| last >= mark.ticket)
    }

    fn follow(&mut self, mark: Mark) {
        let last = self.followed.entry(mark.queue).or_default();
        *last = mark.ticket.max(*last);
    }

    /// Retires operations up to `ticket` for as long as they succeed and wait for nothing, and drops their accesses.
    fn retire_uneventful(&mut self, ticket: Ticket) {
        let Some((_, records)) = self.owner else { return };
        let (mut operations, mut accesses) = (0, 0);
        for (entry, ticket) in self.journal.iter().zip(self.retired + 1..ticket + 1) {
            match entry.operation {
                Operation::Plain | Operation::Foreign => {}
                // SAFETY: the launch has ended, and its record is not given to another until it is retired.
                Operation::Launch { .. } if unsafe { records::is_empty(records.record(ticket)) } => {}
                _ => break,
            }
            (operations, accesses) = (operations + 1, accesses + entry.accesses);
        }
        self.retired += operations as Ticket;
        self.journal.drain(..operations);
        self.accesses.drain(..accesses);
    }

    /// Takes every failure that is still to be reported, with those that work in flight has had so far.
    fn take_unreported(&mut self) -> Vec<Error> {
        let Some((_, records)) = self.owner else { return Vec::new() };
        for (entry, ticket) in self.journal.iter().zip(self.retired + 1..) {
            let error = match &entry.operation {
                // SAFETY: the records last as long as their operations are in flight.
                Operation::Launch { kernel, .. } => unsafe { records::peek(records.record(ticket), &[kernel]) },
                // SAFETY: likewise.
                Operation::Replay { records, .. } => unsafe { records::peek(records.address, &records.kernels) },
                Operation::Failed(failure) if failure.deferred.is_some() => Some(failure.error.clone()),
                _ => None,
            };
            if let Some(error) = error {
                self.reports.add(ticket, Failure::returned(&error));
            }
        }
        iter::from_fn(|| self.reports.take_first(Ticket::MAX)).collect()
    }
}

#[derive(Default)]
struct Memory {
    history: History,
    /// The bytes that hold the results of failed work.
    poison: RangeMap<Arc<Failure>>,
}

/// `Q` is the type of a queue. The tracker only holds each one, to hand it back when a caller must wait for it.
pub(crate) struct Tracker<Q> {
    timelines: Vec<Timeline<Q>>,
    unused_timelines: Vec<QueueId>,
    memories: Vec<Memory>,
    unused_memories: Vec<MemoryId>,
    /// How many ranges are poisoned. While there are none, retiring need not look at accesses.
    poisoned: usize,
    has_reported_at_exit: bool,
}

impl<Q> Tracker<Q> {
    pub const fn new() -> Self {
        Self {
            timelines: Vec::new(),
            unused_timelines: Vec::new(),
            memories: Vec::new(),
            unused_memories: Vec::new(),
            poisoned: 0,
            has_reported_at_exit: false,
        }
    }

    pub fn add_memory(&mut self) -> MemoryId {
        self.unused_memories.pop().unwrap_or_else(|| {
            self.memories.push(Memory::default());
            MemoryId(self.memories.len() as u32 - 1)
        })
    }

    /// Forgets a block, all of whose work has been retired.
    pub fn remove_memory(&mut self, memory: MemoryId) {
        self.poisoned -= mem::take(self.memory(memory)).poison.len();
        self.unused_memories.push(memory);
    }

    /// Adds the queue that `make` builds from its number and the ticket before its first.
    pub fn add_queue(&mut self, records: Records, make: impl FnOnce(Mark) -> Q) -> Arc<Q> {
        let id = self.unused_timelines.pop().unwrap_or_else(|| {
            self.timelines.push(Timeline::after(0));
            QueueId(self.timelines.len() as u32 - 1)
        });
        let timeline = self.timeline(id);
        let queue = Arc::new(make(Mark { queue: id, ticket: timeline.retired }));
        timeline.owner = Some((queue.clone(), records));
        timeline.journal.reserve(PANIC_RECORDS);
        timeline.accesses.reserve(4 * PANIC_RECORDS);
        queue
    }

    /// Forgets a queue, all of whose work has been retired, and gives the failures that nothing has reported. The
    /// caller holds the queue too, so it is not dropped here.
    pub fn remove_queue(&mut self, queue: QueueId) -> Vec<Error> {
        self.unused_timelines.push(queue);
        let timeline = self.timeline(queue);
        let unreported = timeline.take_unreported();
        *timeline = Timeline::after(timeline.retired);
        unreported
    }

    /// Gives the failures of every stream that nothing has reported. It gives them once, and waits for no work.
    pub fn take_at_exit(&mut self) -> Vec<Error> {
        if mem::replace(&mut self.has_reported_at_exit, true) {
            return Vec::new();
        }
        self.timelines.iter_mut().flat_map(Timeline::take_unreported).collect()
    }

    /// Notes an event at a stream's last ticket. While it lives, the failures before it are kept apart from later ones.
    pub fn add_event(&mut self, mark: Mark) {
        self.timeline(mark.queue).reports.add_event(mark.ticket);
    }

    pub fn remove_event(&mut self, mark: Mark) {
        self.timeline(mark.queue).reports.remove_event(mark.ticket);
    }

    pub fn retired(&self, queue: QueueId) -> Ticket {
        self.timelines[queue.0 as usize].retired
    }

    fn is_in_flight(&self, mark: Mark) -> bool {
        mark.ticket > self.retired(mark.queue)
    }

    /// The work in flight that conflicts with an access by the host.
    pub fn conflicts(&self, access: &Access) -> Vec<(Arc<Q>, Ticket)> {
        let history = &self.memories[access.memory.0 as usize].history;
        let readers = access.writes().then(|| history.readers(&access.bytes)).into_iter().flatten();
        let marks = history.writers(&access.bytes).chain(readers);
        self.latest_of_each_stream(marks.filter(|&mark| self.is_in_flight(mark)).collect())
    }

    /// Of some operations in flight, the last on each stream.
    fn latest_of_each_stream(&self, mut marks: Vec<Mark>) -> Vec<(Arc<Q>, Ticket)> {
        marks.sort_unstable_by_key(|mark| (mark.queue, Ticket::MAX - mark.ticket));
        marks.dedup_by_key(|mark| mark.queue);
        let queue = |mark: &Mark| Some(self.timelines[mark.queue.0 as usize].owner.as_ref()?.0.clone());
        marks.iter().filter_map(|mark| Some((queue(mark)?, mark.ticket))).collect()
    }

    /// Notes that the operation just admitted failed. If the error is `deferred`, a wait will report it.
    pub fn fail(&mut self, queue: QueueId, error: Error, deferred: bool) {
        let timeline = self.timeline(queue);
        let deferred = deferred.then_some(Mark { queue, ticket: timeline.issued() });
        if let Some(entry) = timeline.journal.back_mut() {
            (entry.operation, entry.risk) = (Operation::Failed(Arc::new(Failure { error, deferred })), Risk::Untraced);
        }
    }

    /// The work in flight on other streams that a stream follows, up to `mark`.
    pub fn followed(&self, mark: Mark) -> Vec<(Arc<Q>, Ticket)> {
        let timeline = &self.timelines[mark.queue.0 as usize];
        let entries = timeline.journal.iter().take(mark.ticket.saturating_sub(timeline.retired) as usize);
        let pending = entries.filter_map(|entry| match entry.operation {
            Operation::Follow(earlier) if self.is_in_flight(earlier) => Some(earlier),
            _ => None,
        });
        self.latest_of_each_stream(pending.collect())
    }

    /// Retires the work of a device that was lost, as having failed. All that it [`followed`](Self::followed) must have
    /// been retired.
    pub fn abandon(&mut self, mark: Mark, error: &Error) {
        let (timeline, failure) = (self.timeline(mark.queue), Failure::returned(error));
        for entry in timeline.journal.iter_mut().take(mark.ticket.saturating_sub(timeline.retired) as usize) {
            entry.operation = Operation::Failed(failure.clone());
        }
        // Later work that was taken to leave no poison may have read what this wrote.
        timeline.journal.iter_mut().for_each(|entry| entry.risk = Risk::Untraced);
        self.retire(mark);
    }

    /// Retires a stream's work up to `mark`, which must have ended.
    pub fn retire(&mut self, mut mark: Mark) {
        // The streams that are to go on once the work that they waited for has been retired.
        let mut waiting = Vec::new();
        loop {
            match self.retire_to_next_wait(mark) {
                Some(earlier) => waiting.push(mem::replace(&mut mark, earlier)),
                None => match waiting.pop() {
                    Some(later) => mark = later,
                    None => return,
                },
            }
        }
    }

    /// Retires up to `mark`, or up to a wait for another stream's work in flight, which it then gives.
    fn retire_to_next_wait(&mut self, mark: Mark) -> Option<Mark> {
        loop {
            let timeline = &mut self.timelines[mark.queue.0 as usize];
            if self.poisoned == 0 {
                timeline.retire_uneventful(mark.ticket);
            }
            if timeline.retired >= mark.ticket {
                return None;
            }
            let (entry, (_, records)) = (timeline.journal.pop_front()?, timeline.owner.as_ref()?);
            timeline.retired += 1;
            let this = Mark { queue: mark.queue, ticket: timeline.retired };
            let deferred = |error| Arc::new(Failure { error, deferred: Some(this) });
            let own = match &entry.operation {
                Operation::Plain | Operation::Foreign => None,
                Operation::Launch { kernel, .. } => {
                    // SAFETY: the launch has ended, and its record is not given to another until this lock is released.
                    unsafe { records::take(records.record(this.ticket), &[kernel]) }.map(deferred)
                }
                // SAFETY: likewise.
                Operation::Replay { records, .. } => unsafe { records.take() }.map(deferred),
                Operation::Failed(failure) => Some(failure.clone()),
                &Operation::Follow(earlier) if self.is_in_flight(earlier) => return Some(earlier),
                Operation::Follow(_) => continue,
            };
            self.spread(this, &entry, own);
        }
    }

    /// Takes a retired operation's accesses off its timeline, poisons or cleans what it wrote, and keeps its `own`
    /// failure.
    fn spread(&mut self, mark: Mark, entry: &Entry, mut own: Option<Arc<Failure>>) {
        let mut accesses = self.timelines[mark.queue.0 as usize].accesses.iter().take(entry.accesses);
        let mut inputs = accesses.clone().filter(|access| access.mode != Mode::Overwrite);
        let inherited = inputs.find_map(|access| self.cause(access)).cloned();
        // A kernel that only checks its input has no output to poison, and must not seem to have passed.
        let only_checks = match &entry.operation {
            Operation::Launch { .. } => !accesses.any(Access::is_kernel_output),
            Operation::Replay { records, .. } => records.has_check,
            _ => false,
        };
        if let (Some(cause), None, true) = (&inherited, &own, only_checks) {
            let error = Error::Poisoned { cause: Box::new(cause.error.clone()) };
            own = Some(Arc::new(Failure { error, deferred: Some(mark) }));
        }
        if let Some(failure) = &own {
            let timeline = self.timeline(mark.queue);
            timeline.untraced_up_to = timeline.issued();
            if failure.deferred.is_some() {
                timeline.reports.add(mark.ticket, failure.clone());
            }
        }
        // Bad input is the likely reason for a panic, so it is named first unless the user has already heard of it.
        let cause = match inherited {
            Some(failure) if own.is_none() || self.unreported(&failure).is_some() => Some(failure),
            _ => own,
        };
        for _ in 0..entry.accesses {
            match self.timeline(mark.queue).accesses.pop_front() {
                Some(access) if access.mode == Mode::Overwrite || access.writes() && cause.is_some() => {
                    self.set_cause(&access, cause.clone());
                }
                _ => {}
            }
        }
    }

    /// Reports the first failure up to `mark` that has not been reported, with those up to the next live event.
    pub fn report(&mut self, mark: Mark) -> Result<()> {
        self.timeline(mark.queue).reports.take_first(mark.ticket).map_or(Ok(()), Err)
    }

    /// Reports the failures that are nearest before the event at `mark`, and leaves those before earlier events to
    /// them.
    pub fn report_to_event(&mut self, mark: Mark) -> Result<()> {
        self.timeline(mark.queue).reports.take_nearest(mark.ticket, false).map_or(Ok(()), Err)
    }

    /// Fails if the host may not trust these bytes, all of whose writers have been retired.
    pub fn check(&mut self, access: &Access) -> Result<()> {
        let Some(failure) = self.cause(access).cloned() else { return Ok(()) };
        let report =
            self.unreported(&failure).and_then(|at| self.timeline(at.queue).reports.take_nearest(at.ticket, true));
        Err(report.unwrap_or_else(|| Error::Poisoned { cause: Box::new(failure.error.clone()) }))
    }

    /// Poisons some bytes with an error that the caller returns, or cleans them. All their users must have been
    /// retired.
    pub fn set_poison(&mut self, access: &Access, cause: Option<&Error>) {
        self.set_cause(access, cause.map(Failure::returned));
    }

    fn set_cause(&mut self, access: &Access, cause: Option<Arc<Failure>>) {
        let poison = &mut self.memories[access.memory.0 as usize].poison;
        self.poisoned -= poison.len();
        match cause {
            Some(cause) => poison.insert(&access.bytes, cause),
            None => poison.remove(&access.bytes),
        }
        self.poisoned += poison.len();
    }

    fn cause(&self, access: &Access) -> Option<&Arc<Failure>> {
        self.memories[access.memory.0 as usize].poison.first_in(&access.bytes).map(|(_, cause)| cause)
    }

    /// The operation that had this failure, if no call has reported it yet.
    fn unreported(&self, failure: &Failure) -> Option<Mark> {
        failure.deferred.filter(|mark| self.timelines[mark.queue.0 as usize].reports.holds(mark.ticket))
    }

    fn timeline(&mut self, queue: QueueId) -> &mut Timeline<Q> {
        &mut self.timelines[queue.0 as usize]
    }

    fn memory(&mut self, memory: MemoryId) -> &mut Memory {
        &mut self.memories[memory.0 as usize]
    }
}
