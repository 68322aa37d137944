//! Keeps the AMD back end from merging a product with its conversion to `f16`.
//!
//! LLVM fuses the two into `v_fma_mixlo_f16 a, b, 0`, which turns -0 into +0. So each `fptrunc` from `f32` to `f16`
//! becomes `llvm.fptrunc.round`, which states its rounding mode and is never fused.
//!
//! On gfx11 and gfx12, LLVM always gives that intrinsic a short encoding that cannot name the registers from 128 on, and so fails
//! on a kernel that has more. There the operand is hidden instead.
//!
//! Needed by: LLVM 22.
//! Price: the conversion is an instruction of its own, and on gfx11 and gfx12 it takes one more.

use hipr_target::Isa;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};

pub const WORKAROUND: Workaround = Workaround::visit("narrow_product", keep_apart);

fn keep_apart(opaque: &Opaque, conversion: Value) {
    if !conversion.is_fptrunc_to_half() {
        return;
    }
    let wide = conversion.operand(0);
    if wide.ty().float_bits() != Some(32) {
        return;
    }
    if matches!(opaque.target.isa(), Isa::Gfx11 | Isa::Gfx12) {
        opaque.hide_operand(conversion, 0);
    } else {
        let context = conversion.context();
        let mode = "round.tonearest";
        let mode = api::MetadataAsValue(context, api::MDStringInContext2(context, mode.as_ptr().cast(), mode.len()));
        let round = opaque.module.intrinsic("llvm.fptrunc.round", &[conversion.ty(), wide.ty()]);
        conversion.replace(opaque.builder.before(conversion).call(round, &[wide, mode]));
    }
}
