//! Keeps the AMD back end from adding a `bool` as a carry.
//!
//! LLVM turns `x + u32::from(flag)` into an addition with carry, and gets two cases wrong. If all lanes agree on the
//! flag, it tests the whole lane mask, where an XOR of two flags leaves bits set for idle lanes: in a wave that is not
//! full, `false` counts as 1. And if `x` is itself a sum, it merges the two additions and keeps the wrong carry out
//! (llvm-project 204362). So a `bool` becomes a number only by selecting a hidden constant.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each `bool` that is added or subtracted.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("carry_in", select_hidden_constant);

fn select_hidden_constant(opaque: &Opaque, instruction: Value) {
    let when_true = match instruction.opcode() {
        opcode::ZERO_EXTEND => 1,
        opcode::SIGN_EXTEND => -1,
        opcode::SELECT => return protect_select(opaque, instruction),
        _ => return,
    };
    let flag = instruction.operand(0);
    if flag.kind().integer_bits() == Some(1) {
        let kind = instruction.kind();
        let when_true = opaque.hide(kind.constant(when_true), instruction);
        instruction.replace(api::BuildSelect(opaque.builder, flag, when_true, kind.constant(0), UNNAMED));
    }
}

/// The back end makes `if flag { 5 } else { 4 }` into `4 + flag` by itself. A lone comparison is a clean mask.
fn protect_select(opaque: &Opaque, select: Value) {
    let is_of_constants = select.operands().skip(1).all(Value::is_constant);
    if is_of_constants && select.kind().integer_bits() > Some(1) && select.operand(0).opcode() != opcode::COMPARE {
        opaque.hide_operand(select, 1);
    }
}
