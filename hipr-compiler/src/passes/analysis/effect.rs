//! Classifies instructions by what limits moving and copying them.

use super::step::constant;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;
use crate::passes::marker;

/// What an instruction does besides giving a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing. It may run where the program would not have run it.
    None,
    /// It belongs to its place in the control flow, as a phi, a branch or a division that may be by zero does.
    InPlace,
    /// It is a load that is neither atomic nor volatile.
    Read,
    /// It may write memory, or order the accesses to it.
    Write,
    /// It may involve other threads, so it must not be copied to another path.
    Collective,
}

impl Effect {
    pub fn of(instruction: Value) -> Self {
        match instruction.opcode() {
            opcode::LOAD if instruction.ordering() == 0 && api::GetVolatile(instruction) == 0 => Self::Read,
            opcode::LOAD | opcode::STORE | opcode::FENCE | opcode::ATOMIC_CMP_XCHG | opcode::ATOMIC_RMW => Self::Write,
            opcode::UDIV | opcode::SDIV | opcode::UREM | opcode::SREM => {
                let divisor = constant(instruction.operand(1));
                if divisor.is_some_and(|divisor| divisor > 0) { Self::None } else { Self::InPlace }
            }
            opcode::ADD..=opcode::XOR
            | opcode::GET_ELEMENT_PTR..=opcode::FCMP
            | opcode::EXTRACT_ELEMENT..=opcode::INSERT_VALUE
            | opcode::SELECT
            | opcode::ADDR_SPACE_CAST
            | opcode::FNEG
            | opcode::FREEZE => Self::None,
            _ => instruction.callee().map_or(Self::InPlace, |callee| Self::of_call(instruction, callee)),
        }
    }

    fn of_call(call: Value, callee: Value) -> Self {
        if call.call_has_attribute("convergent") {
            return Self::Collective;
        }
        if let Some(assembly) = api::IsAInlineAsm(callee) {
            return if api::GetInlineAsmHasSideEffects(assembly) == 0 { Self::InPlace } else { Self::Collective };
        }
        match () {
            _ if api::IsAFunction(callee).is_none() || callee.has_attribute("convergent") => Self::Collective,
            _ if callee.has_attribute("speculatable") => Self::None,
            _ if callee.accesses_no_memory() || call.calls_intrinsic(&["assume"]) => Self::InPlace,
            _ if marker::COPIES.is_called_by(call) => Self::InPlace,
            _ => Self::Write,
        }
    }
}
