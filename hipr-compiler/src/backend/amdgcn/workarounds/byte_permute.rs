//! Keeps the AMD back end from forming a byte permutation out of bytes that a right shift brought in.
//!
//! To make `v_perm_b32`, LLVM traces each byte of a word back to its source. It takes the sign bytes of an arithmetic
//! shift for zeros, or for the data bytes next to them (llvm-project 198708). Such shifts also come from extending,
//! dividing and saturating signed numbers. So each of these results is hidden from whatever moves its bytes about, and
//! the trace ends there.
//!
//! It also takes the zeros of a logical shift for data, when it comes to them through a permutation that it has made
//! already. The back end makes such shifts itself, so what is hidden is each partly assembled word that could become the
//! first permutation.
//!
//! Needed by: LLVM 22.
//! Price: one instruction for each signed value that is packed, masked or shifted, and for each byte after the second
//! that is packed into a word. Arithmetic pays nothing.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;
use crate::passes::analysis::flow::reach;

pub const WORKAROUND: Workaround = Workaround::visit("byte_permute", end_traces);

fn end_traces(opaque: &Opaque, value: Value) {
    if may_have_sign_bytes(value) && value.users().any(moves_bytes) || is_partly_assembled(value) {
        opaque.hide_result(value);
    }
}

/// Whether the back end may compute this by an arithmetic shift of whole bytes.
fn may_have_sign_bytes(value: Value) -> bool {
    match value.opcode() {
        opcode::SIGNED_SHIFT => value.operand(1).constant_integers().any(|amount| amount % 8 == 0),
        opcode::SIGNED_DIVIDE => value.operand(1).is_constant(),
        opcode::SIGN_EXTEND => matches!(value.operand(0).kind().integer_bits(), Some(8..32)),
        _ => value.calls_intrinsic(&["sadd.sat", "ssub.sat"]) && value.kind().integer_bits() == Some(8),
    }
}

/// Whether this joins bytes that were shifted left to others, and is then joined to more.
fn is_partly_assembled(value: Value) -> bool {
    let is_narrowed = |part: Value| [opcode::AND, opcode::TRUNCATE, opcode::ZERO_EXTEND].contains(&part.opcode());
    let shifts_bytes = |part: Value| {
        part.opcode() == opcode::SHIFT_LEFT && part.operand(1).constant_integers().any(|amount| amount % 8 == 0)
    };
    let joins = |user: Value| user.opcode() == opcode::OR || user.calls_intrinsic(&["fshl", "fshr"]);
    let next = |part: Value| part.users().filter(|user| moves_bytes(*user));
    value.opcode() == opcode::OR
        && reach(value.operands(), |part| is_narrowed(part).then(|| part.operand(0))).into_iter().any(shifts_bytes)
        && reach(next(value), |user| next(user).filter(move |_| !joins(user))).into_iter().any(joins)
}

/// Whether the trace can pass through this instruction.
fn moves_bytes(user: Value) -> bool {
    match user.opcode() {
        opcode::OR | opcode::TRUNCATE | opcode::ZERO_EXTEND | opcode::BIT_CAST | opcode::FREEZE => true,
        opcode::EXTRACT_ELEMENT | opcode::INSERT_ELEMENT | opcode::SHUFFLE => true,
        opcode::AND | opcode::SHIFT_LEFT | opcode::UNSIGNED_SHIFT => user.operand(1).is_constant(),
        _ => user.calls_intrinsic(&["fshl", "fshr", "bswap", "amdgcn.perm"]),
    }
}
