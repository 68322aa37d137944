//! Keeps the AMD back end from finding late that one dword of an OR's operand is all ones.
//!
//! After instruction selection LLVM wrongly folds `x | -1` to `x` (llvm-project 189655). The optimiser has already
//! removed every OR whose whole operand is all ones, so the fault arises only in part of a wider OR, such as the upper
//! half of `x | !u64::from(mask)`. A dword of ones must come from a constant, so an operand is hidden if a constant
//! with the top bit of a dword set flows into it.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each dword of such an operand.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("wide_or", hide_dwords_of_ones);

/// How many instructions back the search goes. LLVM's own analysis of known bits stops at the same depth.
const MAX_DEPTH: u32 = 6;

fn hide_dwords_of_ones(opaque: &Opaque, or: Value) {
    if or.opcode() != opcode::OR {
        return;
    }
    let bits = or.ty().integer_bits().expect("an OR is of integers");
    if bits > 1 && bits * or.ty().vector_size().unwrap_or(1) > 32 {
        opaque.hide_operands(or, |operand| !operand.is_constant() && may_have_dword_of_ones(operand, MAX_DEPTH));
    }
}

/// Returns whether a constant with the top bit of a dword set flows into `value`, through at most `depth` instructions.
fn may_have_dword_of_ones(value: Value, depth: u32) -> bool {
    if value.is_constant() {
        // Only the low 64 bits of a wider constant can be read, so any such constant but 0 is assumed to be at risk.
        let is_wider = value.ty().integer_bits() > Some(64) && api::IsNull(value) == 0;
        return is_wider || value.constant_integers().any(|bits| bits < 0 || bits & 1 << 31 != 0);
    }
    let is_source = |operand: Value| may_have_dword_of_ones(operand, depth - 1);
    match value.opcode() {
        0 | opcode::LOAD | opcode::PHI => false,
        _ if depth == 0 || value.ty().integer_bits() == Some(1) => false,
        // An AND has ones only where both operands do, and a shift takes no ones from its amount.
        opcode::AND => value.operands().all(is_source),
        opcode::SHL | opcode::LSHR | opcode::ASHR => is_source(value.operand(0)),
        _ => value.operands().any(is_source),
    }
}
