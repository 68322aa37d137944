//! Keeps the AMD back end from adding a `bool` as a carry.
//!
//! LLVM turns `x + u32::from(flag)` into an addition with carry, and gets two cases wrong. If all lanes agree on the
//! flag, it tests the whole lane mask, where an XOR of two flags leaves bits set for inactive lanes: in a wave that is
//! not full, `false` counts as 1. And if `x` is itself a sum, it merges the two additions and keeps the wrong carry out
//! (llvm-project 204362). So a `bool` becomes a number only by selecting a hidden constant.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each `bool` that is added or subtracted.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("carry_in", select_hidden_constant);

/// Replaces the extension of a `bool` with a `select` between a hidden constant and 0.
fn select_hidden_constant(opaque: &Opaque, instruction: Value) {
    let when_true = match instruction.opcode() {
        opcode::ZEXT => 1,
        opcode::SEXT => -1,
        opcode::SELECT => return protect_select(opaque, instruction),
        _ => return,
    };
    let flag = instruction.operand(0);
    if flag.ty().integer_bits() == Some(1) {
        let ty = instruction.ty();
        let when_true = opaque.hide(ty.const_int(when_true), instruction);
        instruction.replace(api::BuildSelect(opaque.builder, flag, when_true, ty.const_int(0), UNNAMED));
    }
}

/// Hides one side of a `select` between two constants, since the back end turns `if flag { 5 } else { 4 }` into
/// `4 + flag` by itself. That is safe if the flag is a single comparison, whose mask has no bits set for inactive
/// lanes.
fn protect_select(opaque: &Opaque, select: Value) {
    let is_of_constants = select.operands().skip(1).all(Value::is_constant);
    if is_of_constants && select.ty().integer_bits() > Some(1) && select.operand(0).opcode() != opcode::ICMP {
        opaque.hide_operand(select, 1);
    }
}
