//! Recognises the parts of a floating-point clamp, for the workarounds of both vendors.

use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode::{FADD, FMUL, FSUB, SI_TO_FP, UI_TO_FP};

/// Returns whether this is a call of an intrinsic for the minimum or the maximum of two floats.
pub fn is_bound(value: Value) -> bool {
    is_minimum(value) || value.calls_intrinsic(&["maxnum", "maximumnum", "maximum"])
}

/// Returns whether this is a call of an intrinsic for the minimum of two floats.
pub fn is_minimum(value: Value) -> bool {
    value.calls_intrinsic(&["minnum", "minimumnum", "minimum"])
}

/// Returns whether this is `x.max(0.0)`. If it is, `x` is its first operand.
pub fn is_positive_part(value: Value) -> bool {
    value.calls_intrinsic(&["maxnum", "maximumnum"]) && api::IsNull(value.operand(1)) != 0
}

/// Returns whether this is a float sum, difference, product or fused multiply-add, or a conversion from an integer.
/// Both vendors can clamp such a result to 0..1 in the instruction that computes it.
pub fn is_arithmetic(value: Value) -> bool {
    matches!(value.opcode(), FADD | FSUB | FMUL | SI_TO_FP | UI_TO_FP) || value.calls_intrinsic(&["fma"])
}
