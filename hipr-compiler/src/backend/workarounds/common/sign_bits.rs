//! Makes `-x` and `x.abs()` change nothing but the sign bit, wherever the bits can be seen.
//!
//! Rust promises that, for a NaN too. But NVIDIA's instructions for both are arithmetic and give a NaN of their own, and on
//! AMD LLVM negates a pair of `f32` by adding it to zero, which quiets a signalling NaN. LLVM also folds the negation of an
//! `f16` into a packed integer instruction that reads its bits, where the hardware may ignore it. So each such use gets
//! an XOR or an AND with a hidden mask. Arithmetic keeps the float instruction, which costs it nothing.
//!
//! Needed by: LLVM 22 and 23.
//! Price: at most one instruction for each word that is stored or read as bits.

use std::collections::HashSet;

use hipr_target::Vendor;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("sign_bits", use_integer_instruction);

fn use_integer_instruction(opaque: &Opaque, float: Value) {
    let is_negation = float.opcode() == opcode::FLOAT_NEGATE;
    let kind = float.kind();
    let Some(bits) = kind.float_bits().filter(|_| is_negation || float.calls_intrinsic(&["fabs"])) else { return };
    // AMD's instructions for one `f32` or `f64` are exact.
    if opaque.target.vendor() == Vendor::Amd && kind.lanes().is_none() && bits > 16 {
        return;
    }
    let observers: Vec<_> = float.users().filter(|user| shows_bits(*user)).collect();
    if observers.is_empty() {
        return;
    }
    let sign = i64::MIN >> (64 - bits);
    let mask = opaque.hide(kind.with_integer_bits(bits).constant(if is_negation { sign } else { !sign }), float);
    let before = api::BuildBitCast(opaque.builder, float.operand(0), mask.kind(), UNNAMED);
    let after = if is_negation { api::BuildXor } else { api::BuildAnd }(opaque.builder, before, mask, UNNAMED);
    let exact = api::BuildBitCast(opaque.builder, after, kind, UNNAMED);
    for user in observers {
        let uses = user.operands().zip(0..).filter(|(operand, _)| *operand == float);
        uses.for_each(|(_, index)| api::SetOperand(user, index, exact));
    }
}

/// Whether the bits of this instruction's operand can reach anything but arithmetic.
fn shows_bits(user: Value) -> bool {
    let (mut pending, mut seen) = (vec![user], HashSet::from([user]));
    while let Some(user) = pending.pop() {
        if passes_bits_on(user) {
            pending.extend(user.users().filter(|next| seen.insert(*next)));
        } else if !is_arithmetic(user) {
            return true;
        }
    }
    false
}

fn passes_bits_on(user: Value) -> bool {
    use opcode::{EXTRACT_ELEMENT, FLOAT_NEGATE, FREEZE, INSERT_ELEMENT, PHI, SELECT, SHUFFLE};
    matches!(user.opcode(), SELECT | PHI | FREEZE | FLOAT_NEGATE | INSERT_ELEMENT | EXTRACT_ELEMENT | SHUFFLE)
        || user.calls_intrinsic(&["fabs"])
}

/// Whether this treats all NaNs alike.
fn is_arithmetic(user: Value) -> bool {
    use opcode::*;
    match user.opcode() {
        FLOAT_ADD | FLOAT_SUBTRACT | FLOAT_MULTIPLY | FLOAT_DIVIDE | FREM | FLOAT_COMPARE => true,
        FLOAT_TO_SIGNED | FLOAT_TO_UNSIGNED | WIDEN_FLOAT | NARROW_FLOAT => true,
        // Lanes exchange floats as integers, so `copysign` is the one intrinsic that reads a float's bits.
        _ => user.callee().is_some_and(Value::is_intrinsic) && !user.calls_intrinsic(&["copysign"]),
    }
}
