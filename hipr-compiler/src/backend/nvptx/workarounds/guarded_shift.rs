//! Keeps the NVIDIA back end from dropping the range check around a shift whose amount has 64 bits.
//!
//! A PTX shift gives 0 for an amount that is too large, so LLVM reduces `if n < 64 { x << n } else { 0 }` to just the
//! shift. But the instruction reads only the low 32 bits of `n` (llvm-project 201165). With the amount hidden, LLVM
//! cannot tell that the check and the shift use the same value.
//!
//! Needed by: LLVM 22.
//! Price: the comparison and the `select` stay.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("guarded_shift", hide_wide_amount);

fn hide_wide_amount(opaque: &Opaque, shift: Value) {
    if matches!(shift.opcode(), opcode::SHL | opcode::LSHR) && is_from_wide_variable(shift.operand(1)) {
        opaque.hide_operand(shift, 1);
    }
}

/// Returns whether `amount` is a variable of more than 32 bits, or the low bits of such a variable.
fn is_from_wide_variable(amount: Value) -> bool {
    match amount.opcode() {
        opcode::TRUNC | opcode::ZEXT | opcode::AND | opcode::FREEZE => is_from_wide_variable(amount.operand(0)),
        _ => !amount.is_constant() && amount.ty().integer_bits() > Some(32),
    }
}
