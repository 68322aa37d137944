//! Converts a float to `i16` by way of `i32`.
//!
//! Before gfx11, LLVM clamps the 32-bit result between +32768 and 32767, where the first should be -32768, so every
//! `x as i16` is wrong (llvm-project 211703). So the workaround converts to `i32`, hides that value, and clamps it
//! explicitly.
//!
//! Needed by: LLVM 23.
//! Price: one instruction for each conversion.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::UNNAMED;

pub const WORKAROUND: Workaround = Workaround::visit("float_to_i16", convert_in_32_bits);

fn convert_in_32_bits(opaque: &Opaque, call: Value) {
    if !call.calls_intrinsic(&["fptosi.sat"]) || call.ty().integer_bits() != Some(16) {
        return;
    }
    let float = call.operand(0);
    let wide = call.ty().with_integer_bits(32);
    let convert = opaque.module.intrinsic("llvm.fptosi.sat", &[wide, float.ty()]);
    let mut value = opaque.hide(opaque.builder.before(call).call(convert, &[float]), call);
    for (name, bound) in [("llvm.smax", i16::MIN), ("llvm.smin", i16::MAX)] {
        value = opaque.builder.call(opaque.module.intrinsic(name, &[wide]), &[value, wide.const_int(bound.into())]);
    }
    call.replace(api::BuildTrunc(opaque.builder, value, call.ty(), UNNAMED));
}
