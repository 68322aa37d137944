//! What must happen before an operation is queued, and what it must be told.
//!
//! Besides ordering, this keeps a *guarded* kernel, whose loops depend on its data, from running on poison, where it
//! might never end. The host cannot wait to learn whether earlier launches panic. So each operation notes its
//! [`Ancestors`], the launches in flight on its stream from which its input comes, and the kernel's guard looks whether
//! one of those has panicked. Where poison could arrive by a way that the guard cannot see, the host does wait for the
//! input's writers.

use std::sync::Arc;

use hipr_kernels::abi::{Ancestors, PANIC_RECORDS};

use super::{Access, Accesses, Entry, Mark, Mode, Operation, QueueId, Tracker};
use crate::runtime::common::Result;
use crate::runtime::schedule::ticket::{TICKET_PERIOD, Ticket};

/// An operation has its ticket, and must now be queued.
#[derive(Clone, Copy)]
pub(crate) struct Admission {
    pub ticket: Ticket,
    /// How many tickets back its ancestors may lie, or 0 if none of them can steer its loops.
    pub reach: u32,
    /// Whether it is a guarded replay whose input comes from the graph's last replay.
    pub continues_replay: bool,
    /// Whether another stream will probably wait for it.
    pub contended: bool,
    /// Whether it is code that must not run, since its input is poisoned. Poison spreads all the same.
    pub is_left_out: bool,
}

/// What keeps an operation from being queued.
pub(crate) enum Obstacle<Q> {
    /// Its stream must follow this work of others.
    Follow(Vec<(Arc<Q>, Ticket)>),
    /// This work must be retired, to learn whether it leaves poison in the input.
    Retire(Vec<(Arc<Q>, Ticket)>),
    /// This ticket of its own stream must be retired, to make room.
    Full(Ticket),
}

/// How a later operation can tell whether one in flight will leave poison.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)] // An entry is copied in words, which would stall after a store of one byte.
pub(super) enum Risk {
    /// It will not.
    None,
    /// It will if and only if one of its [`Ancestors`], which include itself, panics.
    Traced,
    /// It is a guarded replay, which will if and only if its context's flag is set at its end.
    Flagged,
    /// Only by retiring it.
    Untraced,
}

/// What the search of an operation's accesses has found.
struct Findings<'a> {
    to_follow: Vec<Mark>,
    to_retire: Vec<Mark>,
    ancestors: &'a mut Ancestors,
    has_ancestors: bool,
    /// Whether a launch in flight may poison what steers the operation's loops.
    needs_guard: bool,
    continues_replay: bool,
    is_untraced: bool,
    is_left_out: bool,
}

impl<Q> Tracker<Q> {
    /// Gives an operation its ticket, or says what must happen first.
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
            // The stream's context is about to forget its panics.
            timeline.untraced_up_to = timeline.issued();
        }
        let (_, records) = timeline.owner.as_ref().expect("a queue that is given work is open");
        // SAFETY: the journal has room, so the operation that last had this place has ended, and any bytes are valid
        // there.
        let ancestors = unsafe { &mut *records.ancestors(mark.ticket) };
        ancestors.clear(mark.ticket, timeline.retired + 1);
        let mut findings = Findings {
            to_follow: Vec::new(),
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
        } else if !findings.to_follow.is_empty() {
            return Err(Obstacle::Follow(self.latest_of_each_stream(findings.to_follow)));
        }

        let risk = match operation {
            _ if findings.is_untraced => Risk::Untraced,
            Operation::Replay { previous: Some(_), .. } => Risk::Flagged,
            Operation::Replay { previous: None, .. } => Risk::Untraced,
            Operation::Launch { .. } => Risk::Traced,
            _ if findings.has_ancestors => Risk::Traced,
            _ => Risk::None,
        };
        findings.ancestors.include_own();
        let (mut count, mut contended) = (0, false);
        for access in accesses {
            let has_ended = |mark: Mark| mark.ticket <= self.timelines[mark.queue.0 as usize].retired;
            let history = &mut self.memories[access.memory.0 as usize].history;
            // With its address taken, the access would be stored field by field and read back whole, which stalls.
            contended |= history.add(&access.bytes.clone(), access.writes(), mark, has_ended);
            self.timeline(queue).accesses.push_back(access);
            count += 1;
        }
        let timeline = self.timeline(queue);
        if let &Operation::Follow(earlier) = operation {
            timeline.follow(earlier);
        }
        // The clone is written in place, since moving it there would stall on the stores that made it.
        timeline.journal.push_back_mut(Entry { operation: Operation::Plain, accesses: count, risk }).operation =
            operation.clone();
        let Findings { needs_guard, continues_replay, is_left_out, .. } = findings;
        let reach = if needs_guard { in_flight as u32 } else { 0 };
        Ok(Admission { ticket: mark.ticket, reach, continues_replay, contended, is_left_out })
    }

    /// Does what [`examine`](Self::examine) would, if the access is to clean memory that only this stream uses, and
    /// says whether it is. Most are, and after a call to a driver each instruction here is a likely cache miss.
    #[inline]
    fn examine_own(&self, mark: Mark, operation: &Operation, access: &Access, findings: &mut Findings<'_>) -> bool {
        let history = &self.memories[access.memory.0 as usize].history;
        let Some(writer) = history.sole_writer(mark.queue, &access.bytes) else { return false };
        let needs_trace = access.mode != Mode::Overwrite && self.is_in_flight(writer);
        self.poisoned == 0
            && !access.can_tear
            && (!needs_trace || self.trace(mark, operation, writer, access.may_steer, findings))
    }

    /// Adds what one access of the operation at `mark` conflicts with, and where its bytes come from.
    #[inline(never)]
    fn examine(&mut self, mark: Mark, operation: &Operation, access: Access, findings: &mut Findings<'_>) {
        let (own, history) = (&self.timelines[mark.queue.0 as usize], &self.memories[access.memory.0 as usize].history);
        let is_input = access.mode != Mode::Overwrite;
        // An element that failed work left half written may not be a value of its type, and no code may meet that.
        let may_be_invalid = access.can_tear && matches!(operation, Operation::Launch { .. } | Operation::Foreign);
        let must_be_clean = may_be_invalid || operation.is_guarded();
        let had_poison = self.poisoned > 0 && is_input && self.cause(&access).is_some();
        let is_unordered = |earlier: &Mark| earlier.queue != mark.queue && !own.follows(*earlier);
        let (known_conflicts, mut is_being_written) = (findings.to_follow.len(), false);

        for writer in history.writers(&access.bytes).filter(|&writer| self.is_in_flight(writer)) {
            is_being_written = true;
            findings.to_follow.extend(Some(writer).filter(is_unordered));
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
            findings.to_follow.extend(readers.filter(|&reader| self.is_in_flight(reader)));
        }
        if findings.to_follow.len() > known_conflicts {
            self.memory(access.memory).history.note_crossing();
        }
    }

    /// Adds a writer of the input to the findings, and says whether a guard can tell if it leaves poison.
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
                // SAFETY: the writer is in flight and traced, so its place holds its ancestors, and nothing writes it.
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
