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

mod history;
mod poison;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use hipr_kernels::abi::PANIC_RECORDS;
use history::History;
use poison::Poison;

use super::kernel::Kernel;
use super::panics::{self, GraphRecords, Records};
use super::queue::Queue;
use super::{Error, Result, lock};

/// The most operations that a stream has in flight: each launch among them needs a panic record of its own.
pub(super) const MAX_IN_FLIGHT: Ticket = PANIC_RECORDS as Ticket;

/// An operation's number in its stream, from 1.
pub(super) type Ticket = u64;

/// One failure, shared by all that it poisoned.
type Fault = Arc<Error>;

/// A stream. A new one may take over the number of a dropped one, and then carries on from its last ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueueId(u32);

/// A block of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MemoryId(u32);

/// An operation, and with it all before it in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    pub queue: QueueId,
    pub ticket: Ticket,
}

/// What an operation does to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Read,
    /// May read and write any of them.
    Modify,
    /// Replaces them all, whatever they were.
    Overwrite,
}

/// An operation's use of one range, which is not empty.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub memory: MemoryId,
    pub bytes: Range<usize>,
    pub mode: Mode,
    /// Whether poison here may be an invalid value, and not just a wrong one.
    pub can_tear: bool,
}

impl Access {
    fn writes(&self) -> bool {
        self.mode != Mode::Read
    }
}

/// All of an operation's accesses.
pub(super) trait Accesses: Iterator<Item = Access> + Clone {}

impl<T: Iterator<Item = Access> + Clone> Accesses for T {}

/// What retiring an operation involves, besides its accesses.
#[derive(Clone)]
pub(super) enum Operation {
    /// Nothing: it cannot panic.
    Plain,
    /// Nothing either, but it is another compiler's code, which takes its input to be valid as a kernel does.
    Foreign,
    /// Reading its panic record.
    Launch(&'static Kernel),
    /// Reading a graph's panic records.
    Replay(Arc<GraphRecords>),
    /// Retiring what it waited for.
    Follow(Mark),
    /// Spreading its failure, and then reporting it unless that has been done.
    Failed { fault: Fault, reported: bool },
}

/// An operation has its ticket, and must now be queued.
pub(super) struct Admission {
    pub ticket: Ticket,
    /// Whether another stream will probably wait for it.
    pub contended: bool,
    /// Whether it is code that must be left out, since its input may hold invalid values. Poison spreads all the same.
    pub has_torn_input: bool,
}

/// What keeps an operation from being queued.
pub(super) enum Obstacle {
    /// Its stream must follow this ticket of another.
    Conflict(Arc<Queue>, Ticket),
    /// This ticket of its own stream must be retired.
    Full(Ticket),
    /// This ticket must be retired, to learn whether it left invalid values in the input.
    Writer(Arc<Queue>, Ticket),
}

#[derive(Default)]
struct Timeline {
    /// The stream and its records, unless it has been dropped.
    owner: Option<(Arc<Queue>, Records)>,
    retired: Ticket,
    /// The operations after `retired`, each with the number of its `accesses`.
    journal: VecDeque<(Operation, usize)>,
    accesses: VecDeque<Access>,
    /// For each other stream, the last ticket that this one follows.
    followed: Vec<Ticket>,
    /// The first failure that no wait has reported, and the latest.
    unreported: Vec<(Ticket, Fault)>,
}

impl Timeline {
    fn issued(&self) -> Ticket {
        self.retired + self.journal.len() as Ticket
    }

    fn follows(&self, mark: Mark) -> bool {
        self.followed.get(mark.queue.0 as usize).is_some_and(|&last| last >= mark.ticket)
    }

    fn follow(&mut self, mark: Mark) {
        let other = mark.queue.0 as usize;
        self.followed.resize(self.followed.len().max(other + 1), 0);
        self.followed[other] = self.followed[other].max(mark.ticket);
    }

    /// Retires operations up to `ticket` for as long as they succeed and wait for nothing, and drops their accesses.
    fn retire_uneventful(&mut self, ticket: Ticket) {
        let Some((_, records)) = self.owner else { return };
        let (mut operations, mut accesses) = (0, 0);
        for ((operation, count), ticket) in self.journal.iter().zip(self.retired + 1..ticket + 1) {
            match operation {
                Operation::Plain | Operation::Foreign => {}
                // SAFETY: the launch has ended, and its record is not given to another until it is retired.
                Operation::Launch(_) if unsafe { panics::is_empty(records.record(ticket)) } => {}
                _ => break,
            }
            (operations, accesses) = (operations + 1, accesses + count);
        }
        self.retired += operations as Ticket;
        self.journal.drain(..operations);
        self.accesses.drain(..accesses);
    }
}

#[derive(Default)]
struct Memory {
    history: History,
    poison: Poison,
}

pub(super) struct Tracker {
    timelines: Vec<Timeline>,
    memories: Vec<Memory>,
    unused_memories: Vec<MemoryId>,
    /// How many ranges are poisoned. While there are none, retiring need not look at accesses.
    poisoned: usize,
}

/// Locks the tracker. Dropping a stream, a buffer or an `Arc<Queue>` may take this lock too.
#[inline]
pub(super) fn tracker() -> MutexGuard<'static, Tracker> {
    static TRACKER: Mutex<Tracker> =
        Mutex::new(Tracker { timelines: Vec::new(), memories: Vec::new(), unused_memories: Vec::new(), poisoned: 0 });
    lock(&TRACKER)
}

impl Tracker {
    pub fn add_memory(&mut self) -> MemoryId {
        self.unused_memories.pop().unwrap_or_else(|| {
            self.memories.push(Memory::default());
            MemoryId(self.memories.len() as u32 - 1)
        })
    }

    /// Forgets a block, all of whose work has been retired.
    pub fn remove_memory(&mut self, memory: MemoryId) {
        self.poisoned -= std::mem::take(self.memory(memory)).poison.ranges();
        self.unused_memories.push(memory);
    }

    /// Adds the queue that `make` builds from its number and the ticket before its first.
    pub fn add_queue(&mut self, records: Records, make: impl FnOnce(Mark) -> Queue) -> Arc<Queue> {
        let index = self.timelines.iter().position(|timeline| timeline.owner.is_none()).unwrap_or_else(|| {
            self.timelines.push(Timeline::default());
            self.timelines.len() - 1
        });
        let timeline = &mut self.timelines[index];
        let queue = Arc::new(make(Mark { queue: QueueId(index as u32), ticket: timeline.retired }));
        timeline.owner = Some((queue.clone(), records));
        timeline.journal.reserve(PANIC_RECORDS);
        timeline.accesses.reserve(4 * PANIC_RECORDS);
        queue
    }

    /// Forgets a queue, all of whose work has been retired. The caller holds it too, so it is not dropped here.
    pub fn remove_queue(&mut self, queue: &Arc<Queue>) {
        let timeline = self.timeline(queue.id);
        *timeline = Timeline { retired: timeline.retired, ..Timeline::default() };
    }

    pub fn retired(&self, queue: QueueId) -> Ticket {
        self.timelines[queue.0 as usize].retired
    }

    /// Gives an operation its ticket, or says what must happen first.
    #[inline]
    pub fn admit(
        &mut self,
        queue: QueueId,
        operation: &Operation,
        accesses: impl Accesses,
    ) -> Result<Admission, Obstacle> {
        let timeline = self.timeline(queue);
        if timeline.journal.len() == PANIC_RECORDS {
            return Err(Obstacle::Full(timeline.retired + 1));
        }
        let mark = Mark { queue, ticket: timeline.issued() + 1 };
        let mut has_torn_input = false;
        for access in accesses.clone() {
            if access.can_tear && matches!(operation, Operation::Launch(_) | Operation::Foreign) {
                has_torn_input |= self.is_torn(&access)?;
            }
            if self.memory(access.memory).history.involves_other_than(queue)
                && let Some((other, ticket)) = self.conflict(&access, Some(queue))
            {
                self.memory(access.memory).history.note_crossing();
                return Err(Obstacle::Conflict(other, ticket));
            }
        }

        let (mut count, mut contended) = (0, false);
        for access in accesses {
            let has_ended = |mark: Mark| mark.ticket <= self.timelines[mark.queue.0 as usize].retired;
            let history = &mut self.memories[access.memory.0 as usize].history;
            contended |= history.add(&access.bytes, access.writes(), mark, has_ended);
            self.timeline(queue).accesses.push_back(access);
            count += 1;
        }
        let timeline = self.timeline(queue);
        if let &Operation::Follow(earlier) = operation {
            timeline.follow(earlier);
        }
        timeline.journal.push_back((operation.clone(), count));
        Ok(Admission { ticket: mark.ticket, contended, has_torn_input })
    }

    /// Whether work that failed was writing these bytes, which is known only once all their writers are retired.
    #[cold]
    fn is_torn(&self, access: &Access) -> Result<bool, Obstacle> {
        match self.conflict(&Access { mode: Mode::Read, ..access.clone() }, None) {
            Some((queue, ticket)) => Err(Obstacle::Writer(queue, ticket)),
            None => Ok(self.cause(access).is_some()),
        }
    }

    /// Some work in flight that conflicts with an access by the host, or by a stream that does not follow it yet.
    pub fn conflict(&self, access: &Access, by: Option<QueueId>) -> Option<(Arc<Queue>, Ticket)> {
        let is_followed =
            |mark: Mark| by.is_some_and(|queue| queue == mark.queue || self.timelines[queue.0 as usize].follows(mark));
        let conflicts = self.memories[access.memory.0 as usize].history.conflicts(&access.bytes, access.writes());
        let pending = conflicts.filter(|&mark| !is_followed(mark) && mark.ticket > self.retired(mark.queue));
        let latest = pending.max_by_key(|mark| mark.ticket)?;
        let (queue, _) = self.timelines[latest.queue.0 as usize].owner.as_ref()?;
        Some((queue.clone(), latest.ticket))
    }

    /// Notes that the operation just admitted failed. If that has not been `reported`, a wait will.
    pub fn fail(&mut self, queue: QueueId, error: Error, reported: bool) {
        if let Some((operation, _)) = self.timeline(queue).journal.back_mut() {
            *operation = Operation::Failed { fault: Arc::new(error), reported };
        }
    }

    /// The work in flight on other streams that a stream follows, up to `mark`.
    pub fn followed(&self, mark: Mark) -> Vec<(Arc<Queue>, Ticket)> {
        let timeline = &self.timelines[mark.queue.0 as usize];
        let operations = timeline.journal.iter().take(mark.ticket.saturating_sub(timeline.retired) as usize);
        let pending = operations.filter_map(|(operation, _)| match *operation {
            Operation::Follow(Mark { queue, ticket }) if ticket > self.retired(queue) => {
                Some((self.timelines[queue.0 as usize].owner.as_ref()?.0.clone(), ticket))
            }
            _ => None,
        });
        pending.collect()
    }

    /// Retires the work of a device that was lost, as having failed. All that it [`followed`](Self::followed) must have
    /// been retired.
    pub fn abandon(&mut self, mark: Mark, error: &Error) {
        let (timeline, fault) = (self.timeline(mark.queue), Arc::new(error.clone()));
        for (operation, _) in timeline.journal.iter_mut().take(mark.ticket.saturating_sub(timeline.retired) as usize) {
            *operation = Operation::Failed { fault: fault.clone(), reported: true };
        }
        self.retire(mark);
    }

    /// Retires a stream's work up to `mark`, which must have ended.
    pub fn retire(&mut self, mark: Mark) {
        loop {
            let timeline = &mut self.timelines[mark.queue.0 as usize];
            if self.poisoned == 0 {
                timeline.retire_uneventful(mark.ticket);
            }
            if timeline.retired >= mark.ticket {
                return;
            }
            let (Some((operation, count)), Some((_, records))) = (timeline.journal.pop_front(), &timeline.owner) else {
                return;
            };
            timeline.retired += 1;
            let ticket = timeline.retired;
            let unreported = |panic| (Arc::new(panic), false);
            let failure = match operation {
                Operation::Plain | Operation::Foreign => None,
                // SAFETY: the launch has ended, and its record is not given to another until this lock is released.
                Operation::Launch(kernel) => unsafe { panics::take(records.record(ticket), &[kernel]) }.map(unreported),
                // SAFETY: likewise.
                Operation::Replay(records) => unsafe { records.take() }.map(unreported),
                Operation::Failed { fault, reported } => Some((fault, reported)),
                Operation::Follow(earlier) => {
                    self.retire(earlier);
                    continue;
                }
            };
            if let Some((fault, false)) = &failure {
                timeline.unreported.truncate(1);
                timeline.unreported.push((ticket, fault.clone()));
            }
            self.spread(mark.queue, count, failure.map(|(fault, _)| fault));
        }
    }

    /// Takes an operation's accesses off its timeline, and poisons or cleans what it wrote.
    fn spread(&mut self, queue: QueueId, count: usize, own: Option<Fault>) {
        let accesses = self.timelines[queue.0 as usize].accesses.iter().take(count);
        let mut inputs = accesses.filter(|access| access.mode != Mode::Overwrite);
        let inherited = inputs.find_map(|access| self.cause(access)).cloned();
        // Bad input is the likely reason for a panic, so it is named first unless the user has already heard of it.
        let cause = match inherited {
            Some(fault) if own.is_none() || self.owner_of_unreported(&fault).is_some() => Some(fault),
            _ => own,
        };
        for _ in 0..count {
            match (self.timeline(queue).accesses.pop_front(), &cause) {
                (Some(access), Some(_)) if access.writes() => self.set_poison(&access, cause.clone()),
                (Some(access), None) if access.mode == Mode::Overwrite => self.set_poison(&access, None),
                _ => {}
            }
        }
    }

    /// Reports the first failure up to `mark` that has not been reported, and lets that stand for the others.
    pub fn report(&mut self, mark: Mark) -> Result<()> {
        let mut failures = self.timeline(mark.queue).unreported.extract_if(.., |(ticket, _)| *ticket <= mark.ticket);
        let first = failures.next();
        failures.for_each(drop);
        first.map_or(Ok(()), |(_, fault)| Err((*fault).clone()))
    }

    /// Fails if the host may not trust these bytes, all of whose writers have been retired.
    pub fn check(&mut self, access: &Access) -> Result<()> {
        let Some(fault) = self.cause(access) else { return Ok(()) };
        let cause = (**fault).clone();
        match self.owner_of_unreported(fault) {
            Some(index) => {
                self.timelines[index].unreported.clear();
                Err(cause)
            }
            None => Err(Error::Poisoned { cause: Box::new(cause) }),
        }
    }

    /// Poisons some bytes, or cleans them. The host may do so once all their users have been retired.
    pub fn set_poison(&mut self, access: &Access, cause: Option<Fault>) {
        let poison = &mut self.memories[access.memory.0 as usize].poison;
        self.poisoned -= poison.ranges();
        poison.set(&access.bytes, cause);
        self.poisoned += poison.ranges();
    }

    fn cause(&self, access: &Access) -> Option<&Fault> {
        self.memories[access.memory.0 as usize].poison.cause(&access.bytes)
    }

    fn owner_of_unreported(&self, fault: &Fault) -> Option<usize> {
        let holds = |timeline: &Timeline| timeline.unreported.iter().any(|(_, other)| Arc::ptr_eq(fault, other));
        self.timelines.iter().position(holds)
    }

    fn timeline(&mut self, queue: QueueId) -> &mut Timeline {
        &mut self.timelines[queue.0 as usize]
    }

    fn memory(&mut self, memory: MemoryId) -> &mut Memory {
        &mut self.memories[memory.0 as usize]
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(super) fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}
