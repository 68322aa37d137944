//! Keeps the AMD back end from merging a product with its conversion to `f16`.
//!
//! LLVM makes the two `v_fma_mixlo_f16 a, b, 0`, which turns -0 into +0. A conversion that states its rounding mode is
//! merged with nothing.
//!
//! Needed by: LLVM 22.
//! Price: the conversion is an instruction of its own.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};

pub const WORKAROUND: Workaround = Workaround::visit("narrow_product", state_rounding);

fn state_rounding(opaque: &Opaque, conversion: Value) {
    if !conversion.narrows_to_half() {
        return;
    }
    let wide = conversion.operand(0);
    if wide.kind().float_bits() == Some(32) {
        let context = conversion.context();
        let mode = "round.tonearest";
        let mode = api::MetadataAsValue(context, api::MDStringInContext2(context, mode.as_ptr().cast(), mode.len()));
        let round = opaque.module.intrinsic("llvm.fptrunc.round", &[conversion.kind(), wide.kind()]);
        conversion.replace(opaque.builder.before(conversion).call(round, &[wide, mode]));
    }
}
