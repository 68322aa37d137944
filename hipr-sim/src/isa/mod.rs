//! Decodes and executes AMD's instructions.
//!
//! An instruction is decoded the first time a wave reaches it: its disassembled text becomes a closure, an [`Action`].
//! To add an instruction, find the module for its family, each of which has a `decode` function. An arithmetic
//! instruction is one line in the table of [`integer`] or [`float`], which serves every width and encoding, and both
//! the scalar unit (SALU) and the vector unit (VALU).

mod access;
mod approximate;
mod atomic;
mod control;
mod dwords;
mod errata;
mod float;
mod image;
mod integer;
mod lanes;
mod matrix;
mod operand;
mod operation;
mod rounding;
mod sample;
mod scalar;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod vector;
mod waits;
mod wave;

pub use waits::LoadCounts;

use std::sync::OnceLock;

pub(crate) use access::PRIVATE_SEGMENT_BUFFER;
use matrix::Timing;
use syntax::Syntax;
use waits::Effects;
pub(crate) use wave::{Context, Flow, SEED, TTMP, Wave, Workspace};

use crate::error::{Fault, Faulty};
use crate::object::Disassembler;
use crate::processor::Processor;
use crate::{CodeObject, Error};

/// A decoded instruction, which executes it for one wave.
type Action = Box<dyn Fn(&mut Wave, &mut Context) -> Faulty<Flow> + Send + Sync>;

/// Makes an [`Action`] that cannot fault, and after which the wave goes straight on.
fn simple(action: impl Fn(&mut Wave, &mut Context) + Send + Sync + 'static) -> Action {
    Box::new(move |wave, context| {
        action(wave, context);
        Ok(Flow::Next)
    })
}

/// Decodes an instruction, which has two `parts` if it is a dual-issue (VOPD) one. Returns `None` if it is unknown.
fn decode(parts: &[Syntax]) -> Option<Action> {
    let families = [
        control::decode,
        lanes::decode,
        matrix::decode,
        access::decode,
        atomic::decode,
        image::decode,
        sample::decode,
        vector::decode,
        scalar::decode,
    ];
    match parts {
        [syntax] => families.into_iter().find_map(|family| family(syntax)).map(|action| errata::guard(syntax, action)),
        [first, second] => vector::dual(first, second),
        _ => None,
    }
}

/// A decoded instruction, with its effects on the wait counters, its timing and its length in bytes.
struct Instruction {
    action: Action,
    effects: Effects,
    timing: Timing,
    len: u64,
}

/// A code object that is loaded at an address in a GPU's memory.
pub(crate) struct Program {
    pub object: CodeObject,
    pub address: u64,
    processor: Processor,
    disassembler: Disassembler,
    /// An entry for each dword of code. It is decoded when a wave first executes an instruction that starts there.
    instructions: Vec<OnceLock<Box<Instruction>>>,
}

impl Program {
    pub fn new(object: CodeObject, address: u64) -> Result<Self, Error> {
        if object.kernels().iter().any(|kernel| kernel.wave_size != object.wave_size()) {
            return Err(Error::InvalidObject("its kernels differ in wave size".into()));
        }
        Ok(Self {
            address,
            processor: Processor::named(object.processor())?,
            disassembler: object.disassembler()?,
            instructions: (0..object.code.len() / 4).map(|_| OnceLock::new()).collect(),
            object,
        })
    }

    /// Runs `wave` for `budget` instructions, or until it sleeps, reaches a barrier or ends.
    pub fn run(&self, wave: &mut Wave, context: &mut Context, budget: u32) -> Faulty<Flow> {
        let flow = self.run_instructions(wave, context, budget);
        let LoadCounts { loads, waits } = std::mem::take(&mut wave.in_flight.counts);
        context.workspace.load_counts.loads += loads;
        context.workspace.load_counts.waits += waits;
        flow
    }

    fn run_instructions(&self, wave: &mut Wave, context: &mut Context, budget: u32) -> Faulty<Flow> {
        let start = self.address + self.object.code.start as u64;
        for _ in 0..budget {
            let offset = wave.pc.wrapping_sub(start) as usize;
            let Some(slot) = self.instructions.get(offset / 4) else {
                return Err(Fault::address(format!("jumped to {:#x}, outside the code", wave.pc)));
            };
            let address = self.object.code.start + offset;
            let instruction = slot.get_or_init(|| self.instruction(address));
            wave.pc += instruction.len;
            context.workspace.executed += 1;
            let exec = wave.exec();
            let shared =
                || instruction.effects.upper_address.map_or(0, |upper| access::shared_lanes(&wave.vgprs[upper]));
            if let Err(missing) = wave.in_flight.step(&instruction.effects, exec, shared, address) {
                let message = missing.describe(&self.text(missing.address).0, self.processor.generation);
                return Err(self.blame(address, Fault::instruction(message)));
            }
            if let Err(too_soon) = wave.recent_products.step(&instruction.timing, address) {
                return Err(self.blame(address, Fault::instruction(too_soon.describe(&self.text(too_soon.address).0))));
            }
            if instruction.effects.waits_for_stores() {
                context.cache.complete_stores(|| u64::MAX);
            }
            match (instruction.action)(wave, context) {
                Ok(Flow::Next) => {}
                Ok(flow) => return Ok(flow),
                Err(fault) => return Err(self.blame(address, fault)),
            }
        }
        Ok(Flow::Next)
    }

    /// Puts the text and the address of the instruction at `address` in front of the fault's message.
    #[cold]
    fn blame(&self, address: usize, mut fault: Box<Fault>) -> Box<Fault> {
        fault.message = format!("`{}` at {address:#x} {}", self.text(address).0, fault.message);
        fault
    }

    /// Returns the text and the length in bytes of the instruction at `address`.
    fn text(&self, address: usize) -> (String, usize) {
        let bytes = &self.object.image[address..self.object.code.end];
        self.disassembler.instruction(bytes).unwrap_or_else(|| ("<invalid>".into(), 4))
    }

    /// Decodes the instruction at `address`. An unknown one becomes an action that faults.
    #[cold]
    fn instruction(&self, address: usize) -> Box<Instruction> {
        let (text, len) = self.text(address);
        let word = self.object.image[address..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        let parts = Syntax::parts(&text, word, self.processor.generation, self.object.wave_size());
        let parts = parts.as_deref().unwrap_or_default();
        let action = decode(parts).unwrap_or_else(|| {
            Box::new(|_, _| Err(Fault::instruction("is not an instruction that the simulator knows")))
        });
        let timing = Timing::of(parts, self.processor.family());
        Box::new(Instruction { action, effects: Effects::of(parts), timing, len: len as u64 })
    }
}

impl CodeObject {
    /// Returns the instructions of this code object that the simulator cannot execute, whether or not a kernel would
    /// reach them.
    ///
    /// # Errors
    ///
    /// If the processor is not one of those simulated, or there is no disassembler.
    pub fn unknown_instructions(&self) -> Result<Vec<String>, Error> {
        let generation = Processor::named(self.processor())?.generation;
        let mut unknown = Vec::new();
        for function in self.functions() {
            for line in self.disassemble(function)? {
                let word = self.image[line.address..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
                if Syntax::parts(&line.text, word, generation, self.wave_size())
                    .and_then(|parts| decode(&parts))
                    .is_none()
                {
                    unknown.push(line.text);
                }
            }
        }
        Ok(unknown)
    }
}
