//! Keeps the AMD back end from losing a carry in a 128-bit sum or difference.
//!
//! If the operands' lower halves are uniform but their upper halves are not, LLVM adds the lower halves in the scalar
//! unit and the upper halves in the vector unit, and never moves the carry across. The chain of carries also has the
//! fault that [`carry`](super::carry) describes. So each operand is hidden, by a zero that seems to depend on its upper
//! half. The back end makes such sums out of other arithmetic too, so the operands of that arithmetic are hidden as
//! well.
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
        if let Some(bits @ 65..) = operand.ty().integer_bits()
            && !is_plain(operand)
        {
            let ty = operand.ty();
            let builder = opaque.builder;
            let half = ty.with_integer_bits(64);
            let zero = opaque.hide(half.const_int(0), instruction);
            let upper = api::BuildLShr(builder, operand, ty.const_int((bits - 64).into()), UNNAMED);
            let zero = api::BuildAnd(builder, zero, api::BuildTrunc(builder, upper, half, UNNAMED), UNNAMED);
            let tied = api::BuildXor(builder, operand, api::BuildZExt(builder, zero, ty, UNNAMED), UNNAMED);
            api::SetOperand(instruction, index, opaque.hide(tied, instruction));
        }
    }
}

/// Returns whether the back end may add or subtract whole operands to compute `instruction`.
fn may_add(instruction: Value) -> bool {
    use opcode::*;
    match instruction.opcode() {
        ADD | SUB | UI_TO_FP | SI_TO_FP => true,
        UDIV | SDIV | UREM | SREM => true,
        MUL => instruction.operand(1).is_constant(),
        _ => instruction.calls_intrinsic(&["uadd", "usub", "sadd", "ssub", "umul", "smul", "abs"]),
    }
}
