//! Keeps the NVIDIA back end from widening a signed shift by a multiplication.
//!
//! Where `x << k` is known not to overflow, LLVM makes `i64::from(x << k)` into `mul.wide.s32 x, 1 << k`. For a `k` of 31
//! that factor is negative (llvm-project 200924). So no narrow shift keeps its promise not to overflow.
//!
//! Needed by: LLVM 22.
//! Price: a shift and an extension in place of one multiplication.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("widened_shift", drop_promise);

fn drop_promise(_: &Opaque, shift: Value) {
    if shift.opcode() == opcode::SHIFT_LEFT && shift.kind().integer_bits() <= Some(32) {
        api::SetNSW(shift, 0);
    }
}
