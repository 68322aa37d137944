//! Admission: what must happen before an operation is queued, and what its kernel must be told.
//!
//! [`Queue::submit`](crate::runtime::schedule::Queue::submit) calls [`Tracker::admit`], which compares the operation's
//! accesses with the history of each chunk. It returns either an [`Obstacle`], which the queue removes before it asks
//! again, or an [`Admission`]. The queue then passes the work to the [`Backend`](crate::runtime::backend::Backend),
//! which is the last step of a launch.
//!
//! Besides ordering work, admission keeps a *guarded* kernel from running on poison. Such a kernel has loops that
//! depend on its data, so on poison it might never end. It would be too slow for the host to wait and learn whether
//! earlier launches panic. So each operation notes its [`Ancestors`], the launches in flight on its stream from which
//! its input comes, and the kernel's guard checks on the device whether one of those has panicked. Where poison could
//! arrive by a way that the guard cannot see, the host does wait for the input's writers.

use std::sync::Arc;

use hipr_kernels::abi::{Ancestors, PANIC_RECORDS};

use super::{Access, Accesses, JournalEntry, Mark, Mode, Operation, QueueId, Tracker};
use crate::runtime::common::Result;
use crate::runtime::schedule::ticket::{TICKET_PERIOD, Ticket};

/// The result of admitting an operation, which the caller must go on to queue.
#[derive(Clone, Copy)]
pub(crate) struct Admission {
    pub ticket: Ticket,
    /// How many tickets back the kernel's guard must look for an ancestor that panicked. It is 0 if no work in flight
    /// can poison the data that the kernel's loops depend on.
    pub reach: u32,
    /// Whether the operation is a guarded replay whose input comes from the same graph's previous replay.
    pub continues_replay: bool,
    /// Whether another stream will probably wait for the operation, so that a checkpoint after it is worth its cost.
    pub contended: bool,
    /// Whether the operation must be skipped, because it runs code that cannot be given its poisoned input. Its outputs
    /// are poisoned all the same.
    pub is_left_out: bool,
}

/// What must happen before an operation can be admitted.
pub(crate) enum Obstacle<Q> {
    /// The operation's stream must be made to wait for this work on other streams. The host need not wait.
    StreamWait(Vec<(Arc<Q>, Ticket)>),
    /// The host must wait for this work and retire it, to learn whether it leaves poison in the operation's input.
    Retire(Vec<(Arc<Q>, Ticket)>),
    /// The stream has too many operations in flight. The host must wait for this ticket and retire it, to make room.
    Full(Ticket),
}

/// How a later operation can tell whether one in flight will leave poison.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)] // A journal entry is copied in words, which would stall after a store of one byte.
pub(super) enum Risk {
    /// The operation will leave no poison.
    None,
    /// The operation will leave poison if and only if one of its [`Ancestors`], which include itself, panics.
    Traced,
    /// The operation is a guarded replay. It will leave poison if and only if the panic flag in its `abi::Context` is
    /// set when it ends.
    Flagged,
    /// The only way to find out is to wait for the operation and retire it.
    Untraced,
}

/// What [`Tracker::admit`] has learnt so far from examining an operation's accesses.
struct Findings<'a> {
    /// Conflicting work on other streams, which this stream must be made to wait for.
    to_wait_for: Vec<Mark>,
    /// Writers of the input that the host must wait for.
    to_retire: Vec<Mark>,
    /// The operation's slot in the stream's ring, where its ancestors are collected.
    ancestors: &'a mut Ancestors,
    has_ancestors: bool,
    /// Whether a launch in flight may poison data that the operation's loops depend on.
    needs_guard: bool,
    /// Whether some input comes from the same graph's previous replay.
    continues_replay: bool,
    /// Whether the input may be poisoned in a way that `ancestors` does not show.
    is_untraced: bool,
    /// Whether the input is known to be poisoned, and the operation must not run on it.
    is_left_out: bool,
}

impl<Q> Tracker<Q> {
    /// Assigns an operation its ticket and adds it to the journal and to its chunks' histories, or returns the obstacle
    /// that the caller must remove before it calls again.
    #[inline]
    pub fn admit(
        &mut self,
        queue: QueueId,
        operation: &Operation,
        accesses: impl Accesses,
    ) -> Result<Admission, Obstacle<Q>> {
        let timeline = self.timeline(queue);
        let in_flight = timeline.journal.len();
        if in_flight == PANIC_RECORDS {
            return Err(Obstacle::Full(timeline.retired + 1));
        }
        let mark = Mark { queue, ticket: timeline.issued() + 1 };
        if mark.ticket.is_multiple_of(TICKET_PERIOD) {
            // The queue is about to reset the stream's `abi::Context`, so later guards will not see earlier panics.
            timeline.untraced_up_to = timeline.issued();
        }
        let (_, records) = timeline.owner.as_ref().expect("a queue that is given work is open");
        // SAFETY: the journal has room, so the operation that last had this slot has ended. Any bytes are valid
        // `Ancestors`.
        let ancestors = unsafe { &mut *records.ancestors(mark.ticket) };
        ancestors.clear(mark.ticket, timeline.retired + 1);
        let mut findings = Findings {
            to_wait_for: Vec::new(),
            to_retire: Vec::new(),
            ancestors,
            has_ancestors: false,
            needs_guard: false,
            continues_replay: false,
            is_untraced: false,
            is_left_out: false,
        };
        for access in accesses.clone() {
            if !self.examine_own(mark, operation, &access, &mut findings) {
                self.examine(mark, operation, access, &mut findings);
            }
        }
        if !findings.to_retire.is_empty() {
            return Err(Obstacle::Retire(self.latest_of_each_stream(findings.to_retire)));
        } else if !findings.to_wait_for.is_empty() {
            return Err(Obstacle::StreamWait(self.latest_of_each_stream(findings.to_wait_for)));
        }

        // Nothing is in the way, so the rest of this function records the operation.
        let risk = match operation {
            _ if findings.is_untraced => Risk::Untraced,
            Operation::Replay { previous: Some(_), .. } => Risk::Flagged,
            Operation::Replay { previous: None, .. } => Risk::Untraced,
            Operation::Launch { .. } => Risk::Traced,
            _ if findings.has_ancestors => Risk::Traced,
            _ => Risk::None,
        };
        findings.ancestors.include_own();
        let mut count = 0;
        let mut contended = false;
        for access in accesses {
            let has_ended = |mark: Mark| mark.ticket <= self.timelines[mark.queue.0 as usize].retired;
            let history = &mut self.memories[access.memory.0 as usize].history;
            // The range is cloned for speed. If the access's address were taken, it would be stored field by field and
            // read back whole, which stalls the processor.
            contended |= history.add(&access.bytes.clone(), access.writes(), mark, has_ended);
            self.timeline(queue).accesses.push_back(access);
            count += 1;
        }
        let timeline = self.timeline(queue);
        if let &Operation::StreamWait(earlier) = operation {
            timeline.order_after(earlier);
        }
        // The operation is cloned straight into the journal. Moving a finished clone there would stall the processor on
        // the stores that made it.
        timeline.journal.push_back_mut(JournalEntry { operation: Operation::Plain, accesses: count, risk }).operation =
            operation.clone();
        let Findings { needs_guard, continues_replay, is_left_out, .. } = findings;
        let reach = if needs_guard { in_flight as u32 } else { 0 };
        Ok(Admission { ticket: mark.ticket, reach, continues_replay, contended, is_left_out })
    }

    /// The fast path of [`examine`](Self::examine), for an access to unpoisoned memory that only this stream uses.
    /// Returns false if the access is not that simple, and the caller must then call `examine`.
    ///
    /// Most accesses take this path. It is kept short because, after a call to a driver, each instruction here is a
    /// likely cache miss.
    #[inline]
    fn examine_own(&self, mark: Mark, operation: &Operation, access: &Access, findings: &mut Findings<'_>) -> bool {
        let history = &self.memories[access.memory.0 as usize].history;
        let Some(writer) = history.sole_writer(mark.queue, &access.bytes) else { return false };
        let needs_trace = access.mode != Mode::Overwrite && self.is_in_flight(writer);
        self.poisoned == 0
            && !access.can_tear
            && (!needs_trace || self.trace(mark, operation, writer, access.may_steer, findings))
    }

    /// Examines one access of the operation at `mark`. Adds to `findings` the work that the access conflicts with, and
    /// whether poison could reach the operation through it.
    #[inline(never)]
    fn examine(&mut self, mark: Mark, operation: &Operation, access: Access, findings: &mut Findings<'_>) {
        let own = &self.timelines[mark.queue.0 as usize];
        let history = &self.memories[access.memory.0 as usize].history;
        let is_input = access.mode != Mode::Overwrite;
        // An element that failed work left half written may not be a value of its type, and no code may meet that.
        let may_be_invalid = access.can_tear && matches!(operation, Operation::Launch { .. } | Operation::Foreign);
        let must_be_clean = may_be_invalid || operation.is_guarded();
        let had_poison = self.poisoned > 0 && is_input && self.cause(&access).is_some();
        let is_unordered = |earlier: &Mark| earlier.queue != mark.queue && !own.is_ordered_after(*earlier);
        let known_conflicts = findings.to_wait_for.len();
        let mut is_being_written = false;

        for writer in history.writers(&access.bytes).filter(|&writer| self.is_in_flight(writer)) {
            is_being_written = true;
            findings.to_wait_for.extend(Some(writer).filter(is_unordered));
            if is_input
                && (may_be_invalid || had_poison || !self.trace(mark, operation, writer, access.may_steer, findings))
            {
                findings.is_untraced = true;
                findings.to_retire.extend(must_be_clean.then_some(writer));
            }
        }
        if had_poison {
            findings.is_untraced = true;
            findings.is_left_out |= must_be_clean && !is_being_written;
        }
        if access.writes() {
            let readers = history.readers(&access.bytes).filter(is_unordered);
            findings.to_wait_for.extend(readers.filter(|&reader| self.is_in_flight(reader)));
        }
        if findings.to_wait_for.len() > known_conflicts {
            self.memory(access.memory).history.note_contention();
        }
    }

    /// Adds the ancestors of `writer` to `findings`. `writer` is in flight, and writes input of the operation at `mark`.
    /// Returns whether a guard can tell if `writer` leaves poison, which is trivially so if it cannot leave any.
    ///
    /// `may_steer` says whether the operation's loops may depend on that input.
    #[inline(always)]
    fn trace(
        &self,
        mark: Mark,
        operation: &Operation,
        writer: Mark,
        may_steer: bool,
        findings: &mut Findings<'_>,
    ) -> bool {
        let timeline = &self.timelines[writer.queue.0 as usize];
        let entry = &timeline.journal[(writer.ticket - timeline.retired - 1) as usize];
        match (entry.risk, &entry.operation, operation, &timeline.owner) {
            (Risk::None, ..) => true,
            (
                Risk::Flagged,
                Operation::Replay { records, .. },
                Operation::Replay { previous: Some(previous), .. },
                _,
            ) if Arc::ptr_eq(records, previous) => {
                findings.continues_replay = true;
                true
            }
            (_, _, Operation::Replay { .. }, _) => false,
            (Risk::Traced, _, _, Some((_, records)))
                if writer.queue == mark.queue && writer.ticket > timeline.untraced_up_to =>
            {
                // SAFETY: the writer is in flight and traced, so its slot holds its ancestors, and nothing writes that
                // slot.
                let inherited = unsafe { &*records.ancestors(writer.ticket) };
                findings.ancestors.include(inherited, (mark.ticket - writer.ticket) as u32);
                findings.has_ancestors = true;
                findings.needs_guard |= may_steer;
                true
            }
            _ => false,
        }
    }
}
