//! Keeps the AMD back end from forming a byte permutation out of bytes that a right shift brought in.
//!
//! To make `v_perm_b32`, LLVM traces each byte of a dword back to its source. It mistakes the sign bytes of an
//! arithmetic shift for zeros, or for the data bytes next to them (llvm-project 198708). Such shifts also come from
//! extending, dividing and saturating signed numbers. So each of these results is hidden from whatever moves its bytes
//! about, and the trace ends there.
//!
//! LLVM also mistakes the zeros of a logical shift for data, when it comes to them through a permutation that it has
//! made already. The back end makes such shifts itself, so what is hidden is each partly assembled dword that could
//! become the first permutation.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each signed value that is packed, masked or shifted, and for each byte after the second
//! that is packed into a dword. Arithmetic pays nothing.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;
use crate::passes::analysis::flow::reach;

pub const WORKAROUND: Workaround = Workaround::visit("byte_permute", end_traces);

/// Hides `value` if LLVM's trace of bytes could go wrong by passing through it.
fn end_traces(opaque: &Opaque, value: Value) {
    if may_have_sign_bytes(value) && value.users().any(moves_bytes) || is_partly_assembled(value) {
        opaque.hide_result(value);
    }
}

/// Returns whether the back end may compute `value` with an arithmetic right shift by whole bytes.
fn may_have_sign_bytes(value: Value) -> bool {
    match value.opcode() {
        opcode::ASHR => value.operand(1).constant_integers().any(|amount| amount % 8 == 0),
        opcode::SDIV => value.operand(1).is_constant(),
        opcode::SEXT => matches!(value.operand(0).ty().integer_bits(), Some(8..32)),
        _ => value.calls_intrinsic(&["sadd.sat", "ssub.sat"]) && value.ty().integer_bits() == Some(8),
    }
}

/// Returns whether `value` is an OR that combines left-shifted bytes with other bytes, and is then combined with still
/// more.
fn is_partly_assembled(value: Value) -> bool {
    let is_narrowed = |part: Value| [opcode::AND, opcode::TRUNC, opcode::ZEXT].contains(&part.opcode());
    let shifts_bytes =
        |part: Value| part.opcode() == opcode::SHL && part.operand(1).constant_integers().any(|amount| amount % 8 == 0);
    let combines = |user: Value| user.opcode() == opcode::OR || user.calls_intrinsic(&["fshl", "fshr"]);
    let next = |part: Value| part.users().filter(|user| moves_bytes(*user));
    value.opcode() == opcode::OR
        && reach(value.operands(), |part| is_narrowed(part).then(|| part.operand(0))).into_iter().any(shifts_bytes)
        && reach(next(value), |user| next(user).filter(move |_| !combines(user))).into_iter().any(combines)
}

/// Returns whether LLVM's trace of bytes can pass through the instruction `user`.
fn moves_bytes(user: Value) -> bool {
    match user.opcode() {
        opcode::OR | opcode::TRUNC | opcode::ZEXT | opcode::BIT_CAST | opcode::FREEZE => true,
        opcode::EXTRACT_ELEMENT | opcode::INSERT_ELEMENT | opcode::SHUFFLE_VECTOR => true,
        opcode::AND | opcode::SHL | opcode::LSHR => user.operand(1).is_constant(),
        _ => user.calls_intrinsic(&["fshl", "fshr", "bswap", "amdgcn.perm"]),
    }
}
