//! Keeps the AMD back end from assuming that the minimum or maximum of `f16` leaves the upper half of a register clear.
//!
//! On gfx9 most 16-bit instructions clear the upper half, so LLVM zero-extends their results with no mask. It counts
//! `v_max3_f16` and similar instructions among them, but those leave the upper half as it was. So the bits of any such
//! result are hidden.
//!
//! Needed by: LLVM 22 and 23.
//! Price: one or two instructions for each such result that is read as bits.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::clamp::is_bound;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("half_bits", hide_bits);

fn hide_bits(opaque: &Opaque, call: Value) {
    let is_moved = |user: Value| matches!(user.opcode(), opcode::BIT_CAST | opcode::INSERT_ELEMENT);
    if is_bound(call) && call.ty().float_bits() == Some(16) && call.users().any(is_moved) {
        opaque.hide_result(call);
    }
}
