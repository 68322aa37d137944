//! Keeps the AMD back end from counting the leading zeros of a narrow number in 32 bits.
//!
//! `if x == 0 { MAX } else { x.leading_zeros() }` is just what `v_ffbh_u32` does. LLVM uses that instruction for 8 and
//! 16 bits too, and does not subtract the zeros that widening added. So the result of each narrow `llvm.ctlz` is
//! hidden, and the pattern no longer matches.
//!
//! Needed by: LLVM 22 and 23.
//! Price: one instruction for each such count.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;

pub const WORKAROUND: Workaround = Workaround::visit("leading_zeros", hide_narrow_count);

fn hide_narrow_count(opaque: &Opaque, call: Value) {
    if call.calls_intrinsic(&["ctlz"]) && call.ty().integer_bits() < Some(32) {
        opaque.hide_result(call);
    }
}
