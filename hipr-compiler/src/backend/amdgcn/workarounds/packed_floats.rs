//! Keeps the AMD back end from mistaking the middle of a 64-bit number for its upper half.
//!
//! gfx90a, gfx942 and gfx950 have instructions that work on two `f32` at once, and that can pick either half of each
//! operand. LLVM mistakes `f32::from_bits((x >> 16) as u32)` for the upper half of `x`, as it would be for `f16`, and
//! so reads bits 32 to 63. A wider number is split into dwords first, so any right shift by 16 more than a multiple of
//! 32 could become that pattern. The amount of each such shift is hidden.
//!
//! Needed by: LLVM 22 and 23.
//! Price: a 64-bit shift in place of a 32-bit one, in a kernel that has vectors of `f32`.

use hipr_target::Feature;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::rewrite("packed_floats", hide_amounts);

fn hide_amounts(opaque: &Opaque) -> Result<()> {
    if !opaque.target.has(Feature::PackedF32) {
        return Ok(());
    }
    let is_float_vector = |value: Value| value.ty().vector_size().is_some() && value.ty().float_bits() == Some(32);
    for function in opaque.module.functions().filter(|function| function.instructions().any(is_float_vector)) {
        let shifts: Vec<_> = function.instructions().filter(|value| is_at_risk(*value)).collect();
        shifts.into_iter().for_each(|shift| opaque.hide_operand(shift, 1));
    }
    Ok(())
}

fn is_at_risk(shift: Value) -> bool {
    matches!(shift.opcode(), opcode::LSHR | opcode::ASHR)
        && shift.ty().integer_bits() > Some(32)
        && shift.operand(1).constant_integers().any(|amount| amount % 32 == 16)
}
