//! Which work must wait for which, and which data came from work that failed.
//!
//! Each stream numbers its operations with tickets, and keeps those in flight in a journal. Each chunk of memory has a
//! history of the tickets that use it. An operation is *admitted* once its stream is ordered after every conflicting
//! operation, which [`admission`] decides. It is *retired* once the host knows that it has ended.
//!
//! The host learns of a panic only at retirement, when later operations have long been queued. So that is when poison
//! spreads: an operation that panicked, or read poison, poisons what it writes. Retiring a wait for another stream
//! first retires what it waited for. Any two operations that conflict therefore retire in the order they ran, and the
//! result is that of running them one at a time.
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

/// Identifies a stream to the tracker. A new stream may reuse the identifier of a dropped one, and then carries on from
/// that stream's last ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId(u32);

impl QueueId {
    /// The identifier that sorts before every other.
    pub const FIRST: Self = Self(0);
}

/// Identifies a chunk of memory to the tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MemoryId(u32);

/// A position in a stream: one operation, and by implication all those before it.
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

/// An operation's use of one range of bytes in a chunk. The range is not empty.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub memory: MemoryId,
    pub bytes: Range<usize>,
    pub mode: Mode,
    /// Whether a half-written (torn) element may be an invalid value of its type, as with an enum, and not just a wrong
    /// one.
    pub can_tear: bool,
    /// Whether the contents of these bytes may decide how long a guarded kernel's loops run. See [`Steering`].
    pub may_steer: bool,
}

impl Access {
    /// Whether this access by a launch is to one of the kernel's outputs. Those are always [`Mode::Modify`]: a launch
    /// uses [`Mode::Overwrite`] only for the runtime's own memory.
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

/// The kind of an operation, which decides how the tracker admits and retires it.
#[derive(Clone)]
#[repr(usize)] // A tag of one byte leaves odd padding, which is slow to copy.
pub(crate) enum Operation {
    /// Work that cannot panic, such as a copy or a fill.
    Plain,
    /// A launch of another compiler's kernel. It has no panic record, but it assumes that its input holds valid values.
    Foreign,
    /// A launch of a kernel that hipr built. Retiring it reads its panic record.
    ///
    /// `steering` says which of its arguments its loops depend on. If there are any, the kernel is *guarded*, and must
    /// not run on poison.
    Launch { kernel: &'static Kernel, steering: Steering },
    /// A replay of a captured graph. Retiring it reads the graph's panic `records`.
    ///
    /// `previous` is set only if the graph has a guarded kernel, and holds the records of the graph's previous replay.
    Replay { records: Arc<GraphRecords>, previous: Option<Arc<GraphRecords>> },
    /// A wait for an operation on another stream. Retiring it first retires that operation.
    StreamWait(Mark),
    /// Work that is already known to have failed. Retiring it poisons what it writes, and keeps the failure for a wait
    /// to report unless a call has already returned it.
    Failed(Arc<Failure>),
}

impl Operation {
    /// Whether the operation runs a kernel whose loops depend on its data, and so must not run on poison.
    fn is_guarded(&self) -> bool {
        match self {
            Self::Launch { steering, .. } => steering.needs_guard(),
            other => matches!(other, Self::Replay { previous: Some(_), .. }),
        }
    }
}

/// An operation in flight.
struct JournalEntry {
    operation: Operation,
    /// How many consecutive items of [`Timeline::accesses`] belong to this operation.
    accesses: usize,
    risk: Risk,
}

/// The work in flight on one stream.
struct Timeline<Q> {
    /// The stream's queue and panic records, or `None` once the stream has been dropped.
    owner: Option<(Arc<Q>, Records)>,
    /// The last ticket that has been retired.
    retired: Ticket,
    /// The operations in flight, in ticket order from `retired + 1`.
    journal: VecDeque<JournalEntry>,
    /// The accesses of all the operations in `journal`, in the same order.
    accesses: VecDeque<Access>,
    /// For each other stream, the last of its tickets that this stream has been made to wait for.
    ordered_after: BTreeMap<QueueId, Ticket>,
    /// Operations up to this ticket may depend on a failure that has been retired. Their `Ancestors` no longer pass
    /// that failure on, so a later kernel's guard cannot rely on them.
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
            ordered_after: BTreeMap::new(),
            untraced_up_to: 0,
            reports: Reports::default(),
        }
    }

    /// The last ticket that has been admitted.
    fn issued(&self) -> Ticket {
        self.retired + self.journal.len() as Ticket
    }

    /// Whether this stream's later work is already ordered after `mark`, which is on another stream.
    fn is_ordered_after(&self, mark: Mark) -> bool {
        self.ordered_after.get(&mark.queue).is_some_and(|&last| last >= mark.ticket)
    }

    /// Notes that this stream's later work is ordered after `mark`, which is on another stream.
    fn order_after(&mut self, mark: Mark) {
        let last = self.ordered_after.entry(mark.queue).or_default();
        *last = mark.ticket.max(*last);
    }

    /// The fast path of retirement, for when nothing is poisoned. Retires operations up to `ticket` and drops their
    /// accesses, but stops at the first that failed, printed, waits for another stream or is a replay.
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

    /// Takes every failure that is still to be reported, including the panics that work still in flight has recorded so
    /// far.
    fn take_unreported(&mut self) -> Vec<Error> {
        let Some((_, records)) = self.owner else { return Vec::new() };
        for (entry, ticket) in self.journal.iter().zip(self.retired + 1..) {
            let error = match &entry.operation {
                // SAFETY: the stream is open, so its panic records are still allocated.
                Operation::Launch { kernel, .. } => unsafe { records::peek(records.record(ticket), &[kernel]) },
                // SAFETY: a graph frees its panic records only after its replays have been retired.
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

/// What the tracker knows of one chunk.
#[derive(Default)]
struct Memory {
    history: History,
    /// The bytes that hold the results of failed work.
    poison: RangeMap<Arc<Failure>>,
}

/// The state of every stream and every chunk in the process.
///
/// `Q` is the type of a queue. The tracker never calls a queue. It holds each one only to return it to a caller that
/// must wait for it.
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

    /// Starts to track a new chunk, which has no history and no poison.
    pub fn add_memory(&mut self) -> MemoryId {
        self.unused_memories.pop().unwrap_or_else(|| {
            self.memories.push(Memory::default());
            MemoryId(self.memories.len() as u32 - 1)
        })
    }

    /// Forgets a chunk. All the work that used it must have been retired.
    pub fn remove_memory(&mut self, memory: MemoryId) {
        self.poisoned -= mem::take(self.memory(memory)).poison.len();
        self.unused_memories.push(memory);
    }

    /// Starts to track a queue. `make` builds the queue, given its identifier and the ticket before its first.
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

    /// Forgets a queue, all of whose work must have been retired, and returns its unreported failures. The caller holds
    /// the queue too, so it is not dropped under the tracker's lock.
    pub fn remove_queue(&mut self, queue: QueueId) -> Vec<Error> {
        self.unused_timelines.push(queue);
        let timeline = self.timeline(queue);
        let unreported = timeline.take_unreported();
        *timeline = Timeline::after(timeline.retired);
        unreported
    }

    /// Returns the unreported failures of every stream, without waiting for any work. Calls after the first return
    /// nothing.
    pub fn take_at_exit(&mut self) -> Vec<Error> {
        if mem::replace(&mut self.has_reported_at_exit, true) {
            return Vec::new();
        }
        self.timelines.iter_mut().flat_map(Timeline::take_unreported).collect()
    }

    /// Registers a user's event at `mark`, which is its stream's last ticket. Until the event is removed, failures
    /// before it are reported separately from later ones.
    pub fn add_event(&mut self, mark: Mark) {
        self.timeline(mark.queue).reports.add_event(mark.ticket);
    }

    /// Unregisters an event that was passed to [`add_event`](Self::add_event).
    pub fn remove_event(&mut self, mark: Mark) {
        self.timeline(mark.queue).reports.remove_event(mark.ticket);
    }

    /// The last ticket of `queue` that has been retired.
    pub fn retired(&self, queue: QueueId) -> Ticket {
        self.timelines[queue.0 as usize].retired
    }

    fn is_in_flight(&self, mark: Mark) -> bool {
        mark.ticket > self.retired(mark.queue)
    }

    /// Returns the work in flight that conflicts with an access by the host, as the last such ticket of each stream.
    pub fn conflicts(&self, access: &Access) -> Vec<(Arc<Q>, Ticket)> {
        let history = &self.memories[access.memory.0 as usize].history;
        let readers = access.writes().then(|| history.readers(&access.bytes)).into_iter().flatten();
        let marks = history.writers(&access.bytes).chain(readers);
        self.latest_of_each_stream(marks.filter(|&mark| self.is_in_flight(mark)).collect())
    }

    /// Reduces `marks`, which are in flight, to the last ticket of each stream, paired with that stream's queue.
    fn latest_of_each_stream(&self, mut marks: Vec<Mark>) -> Vec<(Arc<Q>, Ticket)> {
        marks.sort_unstable_by_key(|mark| (mark.queue, Ticket::MAX - mark.ticket));
        marks.dedup_by_key(|mark| mark.queue);
        let queue = |mark: &Mark| Some(self.timelines[mark.queue.0 as usize].owner.as_ref()?.0.clone());
        marks.iter().filter_map(|mark| Some((queue(mark)?, mark.ticket))).collect()
    }

    /// Notes that the operation last admitted on `queue` failed. If `deferred` is true, a later wait will report the
    /// error. Otherwise the caller returns it.
    pub fn fail(&mut self, queue: QueueId, error: Error, deferred: bool) {
        let timeline = self.timeline(queue);
        let deferred = deferred.then_some(Mark { queue, ticket: timeline.issued() });
        if let Some(entry) = timeline.journal.back_mut() {
            (entry.operation, entry.risk) = (Operation::Failed(Arc::new(Failure { error, deferred })), Risk::Untraced);
        }
    }

    /// Returns the work in flight on other streams that the operations up to `mark` wait for.
    pub fn dependencies(&self, mark: Mark) -> Vec<(Arc<Q>, Ticket)> {
        let timeline = &self.timelines[mark.queue.0 as usize];
        let entries = timeline.journal.iter().take(mark.ticket.saturating_sub(timeline.retired) as usize);
        let pending = entries.filter_map(|entry| match entry.operation {
            Operation::StreamWait(earlier) if self.is_in_flight(earlier) => Some(earlier),
            _ => None,
        });
        self.latest_of_each_stream(pending.collect())
    }

    /// Retires a stream's work up to `mark` as having failed with `error`, because its device was lost. The work's
    /// [`dependencies`](Self::dependencies) must have been retired.
    pub fn abandon(&mut self, mark: Mark, error: &Error) {
        let timeline = self.timeline(mark.queue);
        let failure = Failure::returned(error);
        for entry in timeline.journal.iter_mut().take(mark.ticket.saturating_sub(timeline.retired) as usize) {
            entry.operation = Operation::Failed(failure.clone());
        }
        // Later operations may have read what the abandoned ones wrote, so their recorded risk no longer holds.
        timeline.journal.iter_mut().for_each(|entry| entry.risk = Risk::Untraced);
        self.retire(mark);
    }

    /// Retires a stream's work up to `mark`, which must have ended.
    pub fn retire(&mut self, mut mark: Mark) {
        // An explicit stack of the marks to resume, each once the work that its stream waited for has been retired.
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

    /// Retires a stream's work up to `mark`, and returns `None`. If it meets a wait for another stream's work that is
    /// still in flight, it stops and returns that work, which must be retired first.
    fn retire_to_next_wait(&mut self, mark: Mark) -> Option<Mark> {
        loop {
            let timeline = &mut self.timelines[mark.queue.0 as usize];
            if self.poisoned == 0 {
                timeline.retire_uneventful(mark.ticket);
            }
            if timeline.retired >= mark.ticket {
                return None;
            }
            let entry = timeline.journal.pop_front()?;
            let (_, records) = timeline.owner.as_ref()?;
            timeline.retired += 1;
            let this = Mark { queue: mark.queue, ticket: timeline.retired };
            let deferred = |error| Arc::new(Failure { error, deferred: Some(this) });
            let own = match &entry.operation {
                Operation::Plain | Operation::Foreign => None,
                Operation::Launch { kernel, .. } => {
                    // SAFETY: the launch has ended, and its record is not given to another until this lock is released.
                    unsafe { records::take(records.record(this.ticket), &[kernel]) }.map(deferred)
                }
                // SAFETY: the replay has ended, and the graph does not reuse these records until it has been retired.
                Operation::Replay { records, .. } => unsafe { records.take() }.map(deferred),
                Operation::Failed(failure) => Some(failure.clone()),
                &Operation::StreamWait(earlier) if self.is_in_flight(earlier) => return Some(earlier),
                Operation::StreamWait(_) => continue,
            };
            self.spread(this, &entry, own);
        }
    }

    /// Propagates poison through the operation at `mark`, which is being retired, and removes its accesses from its
    /// timeline.
    ///
    /// If the operation had a failure of its `own`, or read poison, all that it wrote is poisoned. Otherwise the bytes
    /// that it overwrote become clean. A failure that no call has returned is kept for a later wait to report.
    fn spread(&mut self, mark: Mark, entry: &JournalEntry, mut own: Option<Arc<Failure>>) {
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
        // Poisoned input is the likely reason for a panic, so the input's failure is named as the cause, unless that
        // has already been reported.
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

    /// Returns the first unreported failure up to `mark` as an error, which also counts the later failures up to the
    /// next live event. All of those are then reported.
    pub fn report(&mut self, mark: Mark) -> Result<()> {
        self.timeline(mark.queue).reports.take_first(mark.ticket).map_or(Ok(()), Err)
    }

    /// Returns the last group of unreported failures before the event at `mark` as an error. Groups before earlier
    /// events are left for those events to report.
    pub fn report_to_event(&mut self, mark: Mark) -> Result<()> {
        self.timeline(mark.queue).reports.take_nearest(mark.ticket, false).map_or(Ok(()), Err)
    }

    /// Fails if any of the bytes of `access` is poisoned. All their writers must have been retired.
    ///
    /// The error is the original failure if that is still unreported, and otherwise [`Error::Poisoned`].
    pub fn check(&mut self, access: &Access) -> Result<()> {
        let Some(failure) = self.cause(access).cloned() else { return Ok(()) };
        let report =
            self.unreported(&failure).and_then(|at| self.timeline(at.queue).reports.take_nearest(at.ticket, true));
        Err(report.unwrap_or_else(|| Error::Poisoned { cause: Box::new(failure.error.clone()) }))
    }

    /// Poisons the bytes of `access` with `cause`, an error that the caller returns itself, or cleans them if it is
    /// `None`. All the work that uses them must have been retired.
    pub fn set_poison(&mut self, access: &Access, cause: Option<&Error>) {
        self.set_cause(access, cause.map(Failure::returned));
    }

    /// Sets or clears the poison on the bytes of `access`, and keeps the count of poisoned ranges up to date.
    fn set_cause(&mut self, access: &Access, cause: Option<Arc<Failure>>) {
        let poison = &mut self.memories[access.memory.0 as usize].poison;
        self.poisoned -= poison.len();
        match cause {
            Some(cause) => poison.insert(&access.bytes, cause),
            None => poison.remove(&access.bytes),
        }
        self.poisoned += poison.len();
    }

    /// Returns the failure behind the first poisoned byte of `access`, if there is one.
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
