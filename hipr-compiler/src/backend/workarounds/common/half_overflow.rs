//! Keeps the optimiser from assuming that every integer with few significant bits fits in an `f16`.
//!
//! LLVM drops the rounding in `f16::from_f32((x << 24) as f32).to_f32()` if `x` is a byte, since 8 bits are exact in an
//! `f16`. It forgets that the number is too large and becomes an infinity. So in a module that narrows to `f16`, each
//! conversion from an integer of more than 16 bits is put behind `llvm.arithmetic.fence` until optimisation is over.
//! The optimiser then cannot see that the float came from an integer, unless that integer is a constant.
//!
//! Needed by: LLVM 22 and 23.
//! Price: in such a module, a conversion from a wide integer is not merged with the next conversion.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("half_overflow", remove_fence).before_optimising(add_fences);

/// The intrinsic that returns its argument, and that the optimiser does not look through. It orders no memory.
const FENCE: &str = "arithmetic.fence";

/// Puts a [`FENCE`] after each conversion from a wide integer. `llvm.is.constant` selects the unfenced value for an
/// integer that turns out to be a constant, so that it is still folded.
fn add_fences(module: Module) {
    if !module.instructions().any(Value::is_fptrunc_to_half) {
        return;
    }
    let builder = module.context().builder();
    let conversions: Vec<_> = module.instructions().filter(|value| converts_wide_integer(*value)).collect();
    for conversion in conversions {
        let float = api::InstructionClone(conversion);
        let integer = conversion.operand(0);
        api::InsertIntoBuilder(builder.before(conversion), float);
        let fenced = builder.call(module.intrinsic(&format!("llvm.{FENCE}"), &[float.ty()]), &[float]);
        let is_constant = builder.call(module.intrinsic("llvm.is.constant", &[integer.ty()]), &[integer]);
        conversion.replace(api::BuildSelect(builder, is_constant, float, fenced, UNNAMED));
    }
}

fn converts_wide_integer(instruction: Value) -> bool {
    matches!(instruction.opcode(), opcode::SI_TO_FP | opcode::UI_TO_FP)
        && instruction.operand(0).ty().integer_bits() > Some(16)
}

/// Removes a [`FENCE`] that [`add_fences`] inserted, once the optimiser has finished.
fn remove_fence(_: &Opaque, instruction: Value) {
    if instruction.calls_intrinsic(&[FENCE]) {
        instruction.replace(instruction.operand(0));
    }
}
