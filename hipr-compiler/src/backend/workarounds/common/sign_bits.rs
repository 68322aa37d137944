//! Makes `-x` and `x.abs()` change nothing but the sign bit, wherever the bits can be seen.
//!
//! Rust promises that, for a NaN too. But NVIDIA's instructions for both are arithmetic and give a NaN of their own,
//! and on AMD LLVM negates a pair of `f32` by adding it to zero, which quiets a signalling NaN. LLVM also folds the
//! negation of an `f16` into a packed integer instruction that reads its bits, where the hardware may ignore it. So
//! each such use gets an XOR or an AND with a hidden mask. A use in arithmetic keeps the float instruction, which is
//! free there.
//!
//! Needed by: LLVM 22 and 23.
//! Price: at most one instruction for each 32 bits that are stored or read as bits.

use std::collections::HashSet;

use hipr_target::Vendor;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("sign_bits", use_integer_instruction);

/// If `float` is an `fneg` or an `fabs`, gives each user that can observe its bits an integer XOR or AND in its place.
fn use_integer_instruction(opaque: &Opaque, float: Value) {
    let is_negation = float.opcode() == opcode::FNEG;
    let ty = float.ty();
    let Some(bits) = ty.float_bits().filter(|_| is_negation || float.calls_intrinsic(&["fabs"])) else { return };
    // On AMD, negating a scalar `f32` or `f64` or taking its magnitude already changes only the sign bit.
    if opaque.target.vendor() == Vendor::Amd && ty.vector_size().is_none() && bits > 16 {
        return;
    }
    let observers: Vec<_> = float.users().filter(|user| shows_bits(*user)).collect();
    if observers.is_empty() {
        return;
    }
    let sign = i64::MIN >> (64 - bits);
    let mask = opaque.hide(ty.with_integer_bits(bits).const_int(if is_negation { sign } else { !sign }), float);
    let before = api::BuildBitCast(opaque.builder, float.operand(0), mask.ty(), UNNAMED);
    let after = if is_negation { api::BuildXor } else { api::BuildAnd }(opaque.builder, before, mask, UNNAMED);
    let exact = api::BuildBitCast(opaque.builder, after, ty, UNNAMED);
    for user in observers {
        let uses = user.operands().zip(0..).filter(|(operand, _)| *operand == float);
        uses.for_each(|(_, index)| api::SetOperand(user, index, exact));
    }
}

/// Returns whether the bits of an operand of `user` can reach anything other than arithmetic, such as a store or a bit
/// cast.
fn shows_bits(user: Value) -> bool {
    let mut pending = vec![user];
    let mut seen = HashSet::from([user]);
    while let Some(user) = pending.pop() {
        if passes_bits_on(user) {
            pending.extend(user.users().filter(|next| seen.insert(*next)));
        } else if !is_arithmetic(user) {
            return true;
        }
    }
    false
}

/// Returns whether an instruction's result holds its operand's bits, unchanged but for the sign.
fn passes_bits_on(user: Value) -> bool {
    use opcode::{EXTRACT_ELEMENT, FNEG, FREEZE, INSERT_ELEMENT, PHI, SELECT, SHUFFLE_VECTOR};
    matches!(user.opcode(), SELECT | PHI | FREEZE | FNEG | INSERT_ELEMENT | EXTRACT_ELEMENT | SHUFFLE_VECTOR)
        || user.calls_intrinsic(&["fabs"])
}

/// Returns whether an instruction treats all NaNs alike, and so cannot reveal a NaN's sign or payload.
fn is_arithmetic(user: Value) -> bool {
    use opcode::*;
    match user.opcode() {
        FADD | FSUB | FMUL | FDIV | FREM | FCMP => true,
        FP_TO_SI | FP_TO_UI | FP_EXT | FP_TRUNC => true,
        // Lanes exchange floats as integers, so `copysign` is the one intrinsic that reads a float's bits.
        _ => user.callee().is_some_and(Value::is_intrinsic) && !user.calls_intrinsic(&["copysign"]),
    }
}
