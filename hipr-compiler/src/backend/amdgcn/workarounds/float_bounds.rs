//! Keeps the AMD back end from fusing a floating-point `min` or `max` with its neighbours.
//!
//! LLVM has three such fusions, which each start from a constant bound:
//!
//! - A clamp to 0..1 becomes a modifier, which then swallows the `abs` of `x.max(x.abs())` (llvm-project 224517).
//! - Any other clamp becomes `v_med3_f32`, whose negative takes the other bound for a NaN (203827).
//! - `(x - x.floor()).min(0.99999994)` becomes `v_fract_f32`, which gives NaN for an infinity.
//!
//! So every bound other than zero is hidden. The median of three variables, written with `min` and `max`, becomes
//! `v_med3_f32` too, which treats a NaN differently. Where both operands are a `min` or a `max`, one is therefore hidden.
//!
//! Needed by: LLVM 22 and 23.
//! Price: one or two instructions for each clamp.

use crate::backend::opaque::Opaque;
use crate::backend::workaround::Workaround;
use crate::llvm::api::Value;

pub const WORKAROUND: Workaround = Workaround::visit("float_bounds", hide_bounds);

fn hide_bounds(opaque: &Opaque, call: Value) {
    if !is_bound(call) {
        return;
    }
    let callees = [0, 1].map(|index| call.operand(index).callee());
    // A tree of only minimums, or of only maximums, is no median.
    if [0, 1].into_iter().all(|index| is_bound(call.operand(index))) && callees != [call.callee(); 2] {
        opaque.hide_operand(call, 0);
    }
    opaque.hide_operands(call, |operand| operand.constant_floats().any(|bound| bound != 0.0));
}

/// Whether this is the minimum or the maximum of two floats.
pub fn is_bound(value: Value) -> bool {
    value.calls_intrinsic(&["minnum", "maxnum", "minimumnum", "maximumnum", "minimum", "maximum"])
}
