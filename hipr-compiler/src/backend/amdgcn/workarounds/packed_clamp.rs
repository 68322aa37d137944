//! Keeps the AMD back end from using gfx950's instructions that shift, clamp and pack two bytes.
//!
//! `v_ashr_pk_u8_i32` and `v_ashr_pk_i8_i32` write 16 bits of a register, of which LLVM then uses all 32. Removing
//! their target feature would also remove LLVM's handling of gfx950's hazards, so the upper bound of each clamp is
//! hidden.
//!
//! Needed by: LLVM 22 and 23.
//! Price: on gfx950, one instruction for each clamp to a byte.

use hipr_target::Feature;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;

pub const WORKAROUND: Workaround = Workaround::visit("packed_clamp", hide_upper_bound);

fn hide_upper_bound(opaque: &Opaque, call: Value) {
    if opaque.target.has(Feature::PackedClamp) && call.calls_intrinsic(&["smin", "umin"]) {
        opaque.hide_operands(call, |operand| operand.constant_integers().any(|bound| bound == 127 || bound == 255));
    }
}
