//! Keeps the AMD back end from finding late that a word of an OR's operand is all ones.
//!
//! After instruction selection LLVM folds `x | -1` to `x` (llvm-project 189655). The optimiser has removed every such OR
//! that is whole, so this meets only a part of a wider one, such as the upper half of `x | !u64::from(mask)`. A word of
//! ones must start from a constant, so an operand is hidden if a constant with a word's top bit set flows into it.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each word of such an operand.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("wide_or", hide_words_of_ones);

/// How many instructions back the search goes. LLVM's own analysis of known bits stops at the same depth.
const MAX_DEPTH: u32 = 6;

fn hide_words_of_ones(opaque: &Opaque, or: Value) {
    if or.opcode() != opcode::OR {
        return;
    }
    let bits = or.kind().integer_bits().expect("an OR is of integers");
    if bits > 1 && bits * or.kind().lanes().unwrap_or(1) > 32 {
        opaque.hide_operands(or, |operand| !operand.is_constant() && may_have_word_of_ones(operand, MAX_DEPTH));
    }
}

fn may_have_word_of_ones(value: Value, depth: u32) -> bool {
    if value.is_constant() {
        // Only the low 64 bits of a wider constant can be read.
        let is_wider = value.kind().integer_bits() > Some(64) && api::IsNull(value) == 0;
        return is_wider || value.constant_integers().any(|bits| bits < 0 || bits & 1 << 31 != 0);
    }
    let is_source = |operand: Value| may_have_word_of_ones(operand, depth - 1);
    match value.opcode() {
        0 | opcode::LOAD | opcode::PHI => false,
        _ if depth == 0 || value.kind().integer_bits() == Some(1) => false,
        // A mask and a shift's amount set no bits.
        opcode::AND => value.operands().all(is_source),
        opcode::SHIFT_LEFT | opcode::UNSIGNED_SHIFT | opcode::SIGNED_SHIFT => is_source(value.operand(0)),
        _ => value.operands().any(is_source),
    }
}
