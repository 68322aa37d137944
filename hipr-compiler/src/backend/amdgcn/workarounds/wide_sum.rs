//! Guards the chain of carries that the AMD back end makes of a 128-bit sum or difference.
//!
//! If all lanes agree on the lower halves but not on the upper ones, LLVM adds the first in the scalar unit and the second
//! in the vector unit, and never moves the carry across. The chain also has the fault that `carry` describes. So each operand
//! is hidden, by a zero that seems to depend on its upper half. The back end makes such sums out of other arithmetic too, so
//! that gets the same treatment.
//!
//! Needed by: LLVM 22.
//! Price: up to eight instructions for each operand.

use super::carry::is_plain;
use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("wide_sum", hide_operands);

fn hide_operands(opaque: &Opaque, instruction: Value) {
    if !may_add(instruction) {
        return;
    }
    for (operand, index) in instruction.operands().zip(0..) {
        if let Some(bits @ 65..) = operand.kind().integer_bits()
            && !is_plain(operand)
        {
            let (kind, builder) = (operand.kind(), opaque.builder);
            let half = kind.with_integer_bits(64);
            let zero = opaque.hide(half.constant(0), instruction);
            let upper = api::BuildLShr(builder, operand, kind.constant((bits - 64).into()), UNNAMED);
            let zero = api::BuildAnd(builder, zero, api::BuildTrunc(builder, upper, half, UNNAMED), UNNAMED);
            let tied = api::BuildXor(builder, operand, api::BuildZExt(builder, zero, kind, UNNAMED), UNNAMED);
            api::SetOperand(instruction, index, opaque.hide(tied, instruction));
        }
    }
}

/// Whether the back end may add or subtract whole operands to compute this.
fn may_add(instruction: Value) -> bool {
    use opcode::*;
    match instruction.opcode() {
        ADD | SUBTRACT | UNSIGNED_TO_FLOAT | SIGNED_TO_FLOAT => true,
        UNSIGNED_DIVIDE | SIGNED_DIVIDE | UNSIGNED_REMAINDER | SIGNED_REMAINDER => true,
        MULTIPLY => instruction.operand(1).is_constant(),
        _ => instruction.calls_intrinsic(&["uadd", "usub", "sadd", "ssub", "umul", "smul", "abs"]),
    }
}
