//! Recognises the parts of a floating-point clamp, for the workarounds of both vendors.

use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode::{FLOAT_ADD, FLOAT_MULTIPLY, FLOAT_SUBTRACT, SIGNED_TO_FLOAT, UNSIGNED_TO_FLOAT};

/// Whether this is the minimum or the maximum of two floats.
pub fn is_bound(value: Value) -> bool {
    is_minimum(value) || value.calls_intrinsic(&["maxnum", "maximumnum", "maximum"])
}

/// Whether this is the minimum of two floats.
pub fn is_minimum(value: Value) -> bool {
    value.calls_intrinsic(&["minnum", "minimumnum", "minimum"])
}

/// Whether this is `x.max(0.0)` for some `x`, which is then its first operand.
pub fn is_positive_part(value: Value) -> bool {
    value.calls_intrinsic(&["maxnum", "maximumnum"]) && api::IsNull(value.operand(1)) != 0
}

/// Whether this is a sum, a product or a converted integer. Both vendors can clamp those to 0..1 in the same instruction.
pub fn is_arithmetic(value: Value) -> bool {
    matches!(value.opcode(), FLOAT_ADD | FLOAT_SUBTRACT | FLOAT_MULTIPLY | SIGNED_TO_FLOAT | UNSIGNED_TO_FLOAT)
        || value.calls_intrinsic(&["fma"])
}
