//! Keeps the NVIDIA back end from turning a sign-extended left shift into a widening multiplication.
//!
//! Where `x << k` is known not to overflow, LLVM makes `i64::from(x << k)` into `mul.wide.s32 x, 1 << k`. For a `k` of
//! 31 that factor is negative (llvm-project 200924). So the `nsw` flag, which says that there is no signed overflow, is
//! cleared on every `shl` of at most 32 bits.
//!
//! Needed by: LLVM 22.
//! Price: a shift and an extension in place of one multiplication.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::visit("widened_shift", clear_nsw);

fn clear_nsw(_: &Opaque, shift: Value) {
    if shift.opcode() == opcode::SHL && shift.ty().integer_bits() <= Some(32) {
        api::SetNSW(shift, 0);
    }
}
