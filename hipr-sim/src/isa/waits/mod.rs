//! AMD's wait counters, and the faults of code that does not wait for them.
//!
//! Hardware goes on past a memory instruction at once. It only counts the instruction as in flight, and the compiler
//! must put a wait for that counter before whatever depends on it. The simulator carries out every access on the spot,
//! so a missing wait would change no result. Each wave therefore keeps a record of what its waits have not proved
//! complete, and an instruction that depends on any of that is a fault.

mod effects;
#[cfg(test)]
mod tests;

pub(super) use effects::Effects;
use effects::{Class, Issue, Order, Registers, Summary};

use crate::processor::Generation;

/// A hardware counter of instructions in flight. Before RDNA 4, `Shared` and `Scalar` are the one counter `lgkmcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Counter {
    /// `vmcnt` or `loadcnt`. On CDNA it also counts stores.
    Load,
    /// `vscnt` or `storecnt`.
    Store,
    /// `lgkmcnt` or `dscnt`.
    Shared,
    /// `lgkmcnt` or `kmcnt`.
    Scalar,
}

impl Counter {
    fn name(self, generation: Generation) -> &'static str {
        match generation {
            Generation::Rdna4 => ["loadcnt", "storecnt", "dscnt", "kmcnt"][self as usize],
            _ => ["vmcnt", "vscnt", "lgkmcnt", "lgkmcnt"][self as usize],
        }
    }

    /// The highest count. Hardware holds back an instruction that would exceed it.
    fn limit(self, generation: Generation) -> u64 {
        match (self, generation) {
            (Self::Shared | Self::Scalar, Generation::Cdna2 | Generation::Cdna3) => 15,
            (Self::Scalar, Generation::Rdna4) => 31,
            _ => 63,
        }
    }
}

/// The instructions that one counter counts, by their serial numbers, which start at 1.
#[derive(Clone, Copy, Default)]
struct Queue {
    issued: u64,
    /// All up to this one are known to be complete.
    complete: u64,
}

/// An instruction's place on one counter.
#[derive(Clone, Copy)]
struct Ticket {
    counter: Counter,
    order: Order,
    serial: u64,
    /// Where the instruction is in the code object.
    address: usize,
}

/// A result that may not have reached its registers.
struct Load {
    ticket: Ticket,
    registers: Registers,
    summary: Summary,
    lanes: u64,
    class: Class,
}

/// What is wrong with going on while an earlier instruction is in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mistake {
    Register,
    Barrier,
    Release,
}

/// A dependence on an instruction that no wait has covered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MissingWait {
    /// Where the instruction in flight is in the code object.
    pub address: usize,
    mistake: Mistake,
    counter: Counter,
}

impl MissingWait {
    /// Continues a sentence about the offending instruction. `text` is that of the one in flight.
    pub fn describe(self, text: &str, generation: Generation) -> String {
        let what = match self.mistake {
            Mistake::Register => "uses a register that is still to be written by",
            Mistake::Barrier => "lets other waves go on before the end of",
            Mistake::Release => "can be seen before the end of",
        };
        format!("{what} `{text}` at {:#x}: a wait for {} is missing", self.address, self.counter.name(generation))
    }
}

/// What one wave has in flight.
#[derive(Default)]
pub(super) struct InFlight {
    /// For each counter and each [`Order`].
    queues: [[Queue; 2]; 4],
    loads: Vec<Load>,
    /// The registers of all `loads`.
    summary: Summary,
    /// For each counter and each [`Order`], the last access that must be complete at a barrier.
    accesses: [[Option<Ticket>; 2]; 4],
    /// The last write-back of the L2 cache, which must be complete before any later store.
    write_back: Option<Ticket>,
}

impl InFlight {
    /// Checks the instruction at `address`, which is about to run on the lanes of `exec`, and records it.
    #[inline(always)]
    pub fn step(&mut self, effects: &Effects, exec: u64, address: usize) -> Result<(), MissingWait> {
        if effects.class == Class::Other && !self.summary.meets(effects.summary) {
            return Ok(());
        }
        self.step_in_full(effects, exec, address)
    }

    #[inline(never)]
    fn step_in_full(&mut self, effects: &Effects, exec: u64, address: usize) -> Result<(), MissingWait> {
        if self.summary.meets(effects.summary) {
            let conflict = self.loads.iter().find(|load| self.is_pending(load.ticket) && load.conflicts(effects, exec));
            self.require(conflict.map(|load| load.ticket), Mistake::Register)?;
        }
        match effects.class {
            Class::Barrier => {
                self.accesses.as_flattened().iter().try_for_each(|ticket| self.require(*ticket, Mistake::Barrier))?;
            }
            Class::Wait(counts) => self.wait(counts),
            _ if effects.publishes && exec != 0 => self.require(self.write_back, Mistake::Release)?,
            _ => {}
        }
        effects.issues.iter().for_each(|issue| self.issue(*issue, effects, exec, address));
        Ok(())
    }

    fn is_pending(&self, ticket: Ticket) -> bool {
        ticket.serial > self.queues[ticket.counter as usize][ticket.order as usize].complete
    }

    /// Fails if there is a `ticket` whose instruction is in flight.
    fn require(&self, ticket: Option<Ticket>, mistake: Mistake) -> Result<(), MissingWait> {
        match ticket.filter(|ticket| self.is_pending(*ticket)) {
            Some(Ticket { address, counter, .. }) => Err(MissingWait { address, mistake, counter }),
            None => Ok(()),
        }
    }

    /// Waits until each counter is at most its count.
    fn wait(&mut self, counts: [Option<u8>; 4]) {
        for ([in_order, any_order], count) in self.queues.iter_mut().zip(counts) {
            let Some(count) = count else { continue };
            // Whatever else shares the counter, an instruction is complete once `count` later ones must follow it.
            in_order.complete = in_order.complete.max(in_order.issued.saturating_sub(count.into()));
            if count == 0 {
                any_order.complete = any_order.issued;
            }
        }
        self.forget_complete_loads();
    }

    fn forget_complete_loads(&mut self) {
        let Self { queues, loads, summary, .. } = self;
        loads.retain(|Load { ticket, .. }| {
            ticket.serial > queues[ticket.counter as usize][ticket.order as usize].complete
        });
        *summary = loads.iter().fold(Summary::default(), |all, load| all.with(load.summary));
    }

    fn issue(
        &mut self,
        Issue { counter, order, limit, is_ordered_by_barrier }: Issue,
        effects: &Effects,
        exec: u64,
        address: usize,
    ) {
        let queue = &mut self.queues[counter as usize][order as usize];
        queue.issued += 1;
        let ticket = Ticket { counter, order, serial: queue.issued, address };
        if order == Order::Issue && queue.issued - queue.complete > limit {
            queue.complete += 1;
            self.forget_complete_loads();
        }
        if effects.class == Class::WriteBack {
            self.write_back = Some(ticket);
        }
        // With no lane active, a vector instruction is counted but touches nothing.
        let lanes = if counter == Counter::Scalar { u64::MAX } else { exec };
        if lanes == 0 {
            return;
        }
        if is_ordered_by_barrier {
            self.accesses[counter as usize][order as usize] = Some(ticket);
        }
        if let Some(registers) = effects.result {
            let summary = registers.summary();
            self.loads.push(Load { ticket, registers, summary, lanes, class: effects.class });
            self.summary = self.summary.with(summary);
        }
    }
}

impl Load {
    /// Whether an instruction on the lanes of `exec` would race with this result's arrival.
    fn conflicts(&self, effects: &Effects, exec: u64) -> bool {
        let arrives_later = effects.class == self.class && matches!(self.class, Class::InOrder(_));
        let shares_lanes = self.ticket.counter == Counter::Scalar || effects.crosses_lanes || self.lanes & exec != 0;
        let mut registers = effects.operands.iter().chain(effects.result.iter().filter(|_| !arrives_later));
        shares_lanes && registers.any(|registers| registers.overlaps(self.registers))
    }
}
