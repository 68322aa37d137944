//! Keeps the optimiser from taking every integer with few significant bits to fit in an `f16`.
//!
//! LLVM drops the rounding in `f16::from_f32((x << 24) as f32).to_f32()` if `x` is a byte, since 8 bits are exact in an `f16`.
//! It forgets that the number is too large and becomes an infinity. So in a module that narrows to `f16`, the optimiser
//! cannot see that a float came from an integer of more than 16 bits, unless it is a constant.
//!
//! Needed by: LLVM 22 and 23.
//! Price: in such a module, a conversion from a wide integer is not merged with the next conversion.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("half_overflow", remove_fence).before_optimising(add_fences);

/// An intrinsic that returns its argument, and that the optimiser does not look through.
const FENCE: &str = "arithmetic.fence";

fn add_fences(module: Module) {
    if !module.instructions().any(Value::narrows_to_half) {
        return;
    }
    let builder = module.context().builder();
    let conversions: Vec<_> = module.instructions().filter(|value| converts_wide_integer(*value)).collect();
    for conversion in conversions {
        let (float, integer) = (api::InstructionClone(conversion), conversion.operand(0));
        api::InsertIntoBuilder(builder.before(conversion), float);
        let fenced = builder.call(module.intrinsic(&format!("llvm.{FENCE}"), &[float.kind()]), &[float]);
        let is_constant = builder.call(module.intrinsic("llvm.is.constant", &[integer.kind()]), &[integer]);
        conversion.replace(api::BuildSelect(builder, is_constant, float, fenced, UNNAMED));
    }
}

fn converts_wide_integer(instruction: Value) -> bool {
    matches!(instruction.opcode(), opcode::SIGNED_TO_FLOAT | opcode::UNSIGNED_TO_FLOAT)
        && instruction.operand(0).kind().integer_bits() > Some(16)
}

fn remove_fence(_: &Opaque, instruction: Value) {
    if instruction.calls_intrinsic(&[FENCE]) {
        instruction.replace(instruction.operand(0));
    }
}
