//! Says when the AMD back end must not fold shifts into the operands of other instructions.
//!
//! On gfx9 a 16-bit instruction clears the upper half of its register, and LLVM 22 counts on that. Yet it folds a signed
//! 16-bit shift by 8 into an operand that extends the sign to all 32 bits. Other folds save much in kernels that unpack
//! bytes, so they are given up only in modules where such a shift can arise.

use std::ffi::CStr;

use super::api::{self, Module, Value};
use super::ir::opcode;

/// The option that turns the folding off, if this module needs it.
pub fn option(module: Module) -> Option<&'static CStr> {
    let takes = |instruction: Value, kind| api::GetOperand(instruction, 0).kind().is_made_of(kind);
    let is_at_risk = |instruction: Value| match instruction.opcode() {
        opcode::SIGN_EXTEND => takes(instruction, "i8"),
        opcode::SIGNED_SHIFT | opcode::SIGNED_DIVIDE => takes(instruction, "i16"),
        _ => false,
    };
    module.instructions().any(is_at_risk).then_some(c"-amdgpu-sdwa-peephole=false")
}
