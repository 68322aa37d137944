//! Keeps the AMD back end from folding shifts and masks into the operands of other instructions (SDWA).
//!
//! On gfx9 a 16-bit instruction clears the upper half of its register, and LLVM counts on that. Yet it folds a signed
//! 16-bit shift by 8 into an operand that extends the sign to all 32 bits, so an `i8` that is cast to `u16` and then
//! widened keeps its sign. The other folds save many instructions in kernels that unpack bytes, so the pass is switched
//! off only in a module where such a shift can arise.
//!
//! Needed by: LLVM 22.
//! Price: before gfx11, one instruction for each byte that such a module unpacks.

use crate::backend::workarounds::Workaround;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::options("sdwa", &[c"-amdgpu-sdwa-peephole=false"])
    .only_if(|module| module.instructions().any(may_extend_a_byte));

/// Returns whether the back end may compute `value` with a 16-bit arithmetic right shift.
fn may_extend_a_byte(value: Value) -> bool {
    let bits = || value.operand(0).ty().integer_bits();
    match value.opcode() {
        opcode::SEXT => matches!(bits(), Some(2..16)),
        opcode::SDIV => bits() <= Some(16),
        // The back end may narrow a wider shift to 16 bits.
        opcode::ASHR => bits() <= Some(16) || value.operand(1).constant_integers().any(|amount| amount % 16 == 8),
        _ => false,
    }
}
