//! Keeps the AMD back end from fusing a floating-point `min` or `max` with its neighbours.
//!
//! LLVM has three such fusions, which each start from a constant bound:
//!
//! - A clamp to 0..1 becomes the `clamp` modifier of an instruction, which then loses the `abs` of `x.max(x.abs())`
//!   (llvm-project 224517).
//! - Any other clamp becomes `v_med3_f32`, whose negated form returns the other bound for a NaN (203827).
//! - `(x - x.floor()).min(0.99999994)` becomes `v_fract_f32`, which gives NaN for an infinity.
//!
//! So every bound other than zero is hidden. The median of three variables, written with `min` and `max`, becomes
//! `v_med3_f32` too, which treats a NaN differently. Where both operands are a `min` or a `max`, one of them is
//! therefore hidden.
//!
//! `x.max(0.0).min(1.0)` on an `f32`, which is also `fast::saturate`, keeps its bounds and becomes the modifier. There
//! `x` is hidden instead, unless it is a sum, a product or a converted integer, which has no `abs` to lose.
//!
//! Needed by: LLVM 22 and 23.
//! Price: one or two instructions for each clamp, and none where arithmetic takes the modifier.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::clamp::{is_arithmetic, is_bound, is_minimum, is_positive_part};
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;

pub const WORKAROUND: Workaround = Workaround::visit("float_bounds", hide_bounds);

fn hide_bounds(opaque: &Opaque, call: Value) {
    if !is_bound(call) {
        return;
    }
    if is_saturation(call) {
        let positive_part = call.operand(0);
        if !is_arithmetic(positive_part.operand(0)) {
            opaque.hide_operand(positive_part, 0);
        }
        return;
    }
    let callees = [0, 1].map(|index| call.operand(index).callee());
    // A tree of only minimums, or of only maximums, cannot be a median, and is left alone.
    if [0, 1].into_iter().all(|index| is_bound(call.operand(index))) && callees != [call.callee(); 2] {
        opaque.hide_operand(call, 0);
    }
    opaque.hide_operands(call, |operand| operand.constant_floats().any(|bound| bound != 0.0));
}

/// Returns whether the minimum or maximum `bound` is `x.max(0.0).min(1.0)` for an `f32`.
fn is_saturation(bound: Value) -> bool {
    is_minimum(bound)
        && bound.ty().text() == "float"
        && is_positive_part(bound.operand(0))
        && bound.operand(1).constant_floats().eq([1.0])
}
