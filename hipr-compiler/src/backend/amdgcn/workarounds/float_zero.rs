//! Keeps the AMD back end from confusing +0 with -0.
//!
//! Instruction selection turns `0.0 - x` into `-x`, which is -0 where the difference is +0. LLVM first brings
//! `-x + 0.0` and `x.mul_add(-1.0, 0.0)` to that form too. And it builds a pair of `f16` whose second element is -0
//! with +0 there. So a zero is hidden wherever it is added, subtracted from or put in a vector.
//!
//! Needed by: LLVM 22 and 23.
//! Price: a scalar register in place of a constant.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("float_zero", hide_zeros);

fn hide_zeros(opaque: &Opaque, instruction: Value) {
    let is_at_risk = match instruction.opcode() {
        opcode::FADD | opcode::FSUB | opcode::INSERT_ELEMENT | opcode::SHUFFLE_VECTOR => true,
        _ => instruction.calls_intrinsic(&["fma", "fmuladd"]),
    };
    if is_at_risk {
        opaque.hide_operands(instruction, |operand| operand.constant_floats().any(|number| number == 0.0));
    }
}
