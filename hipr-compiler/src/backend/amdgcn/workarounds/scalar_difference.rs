//! Keeps the AMD back end from selecting the scalar instruction for an absolute difference.
//!
//! If `s_absdiff_i32` has to move to the vector unit, as it does when an operand was loaded as a byte, LLVM leaves a
//! scalar register where only a vector one can go, and the build fails. So a difference is hidden from each instruction
//! that takes its absolute value: `llvm.abs`, and a signed division or remainder.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each such difference.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("scalar_difference", hide_difference);

fn hide_difference(opaque: &Opaque, user: Value) {
    if user.calls_intrinsic(&["abs"]) || matches!(user.opcode(), opcode::SDIV | opcode::SREM) {
        opaque.hide_operands(user, is_difference);
    }
}

/// Returns whether `value` is a difference, or may become one once the back end has dropped the casts that change
/// nothing.
fn is_difference(value: Value) -> bool {
    use opcode::{EXTRACT_ELEMENT, FREEZE, SEXT, SUB, TRUNC, ZEXT};
    match value.opcode() {
        SEXT | ZEXT | TRUNC | FREEZE | EXTRACT_ELEMENT => is_difference(value.operand(0)),
        other => other == SUB || is_checked_difference(value),
    }
}

/// Returns whether `value` is taken from the result of a subtraction that also reports overflow.
fn is_checked_difference(value: Value) -> bool {
    value.opcode() == opcode::EXTRACT_VALUE
        && value.operand(0).calls_intrinsic(&["ssub.with.overflow", "usub.with.overflow"])
}
