//! Keeps the AMD back end from selecting the scalar instruction for the magnitude of a difference.
//!
//! If `s_absdiff_i32` has to move to the vector unit, as it does when an operand was loaded as a byte, LLVM leaves a
//! scalar register where only a vector one can go, and the build fails. So a difference is hidden from whatever takes its
//! magnitude, which a signed division does too.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each such difference.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("scalar_difference", hide_difference);

fn hide_difference(opaque: &Opaque, user: Value) {
    if user.calls_intrinsic(&["abs"]) || matches!(user.opcode(), opcode::SIGNED_DIVIDE | opcode::SIGNED_REMAINDER) {
        opaque.hide_operands(user, is_difference);
    }
}

/// Whether this is a difference, or may be one once the back end has dropped the casts that change nothing.
fn is_difference(value: Value) -> bool {
    use opcode::{EXTRACT_ELEMENT, FREEZE, SIGN_EXTEND, SUBTRACT, TRUNCATE, ZERO_EXTEND};
    match value.opcode() {
        SIGN_EXTEND | ZERO_EXTEND | TRUNCATE | FREEZE | EXTRACT_ELEMENT => is_difference(value.operand(0)),
        other => other == SUBTRACT || is_checked_difference(value),
    }
}

fn is_checked_difference(value: Value) -> bool {
    value.opcode() == opcode::EXTRACT_VALUE
        && value.operand(0).calls_intrinsic(&["ssub.with.overflow", "usub.with.overflow"])
}
