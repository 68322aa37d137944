//! Keeps the AMD back end from testing a 64-bit sum for overflow by its carry.
//!
//! When one operand's upper dword is zero and the other's is itself a sum, as a product's is, LLVM merges the two
//! additions and keeps the wrong carry. `a.wrapping_mul(b).checked_add(1)` is then `None` for about half of all inputs,
//! and the borrow of a difference goes wrong in the same way (llvm-project 204362). So each such test is made on the
//! operands: `a + b` overflows if `!b < a`, and `a - b` if `a < b`.
//!
//! Needed by: LLVM 22.
//! Price: a comparison in place of a carry.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Builder, Value};
use crate::llvm::ir::{UNNAMED, opcode, predicate};

pub const WORKAROUND: Workaround = Workaround::visit("carry", avoid_carry);

fn avoid_carry(opaque: &Opaque, instruction: Value) {
    let new = match instruction.opcode() {
        opcode::ICMP => comparison(opaque.builder, instruction),
        opcode::CALL => intrinsic(opaque.builder, instruction),
        _ => None,
    };
    if let Some(new) = new {
        instruction.replace(new);
    }
}

/// Returns whether the back end cannot see a sum or a difference in any dword of `value`. That is so for a phi, a load,
/// and a value that is not an instruction.
pub fn is_plain(value: Value) -> bool {
    matches!(value.opcode(), 0 | opcode::PHI | opcode::LOAD)
}

/// Returns whether `value` has 64 bits, and the back end may see a sum or a difference in the upper 32.
fn is_at_risk(value: Value) -> bool {
    let is_widened = matches!(value.opcode(), opcode::ZEXT | opcode::SEXT);
    !is_plain(value) && !is_widened && value.ty().integer_bits() == Some(64)
}

/// Builds a replacement for an `icmp` that tests a 64-bit sum or difference for overflow. Returns `None` for any other
/// `icmp`.
fn comparison(builder: Builder, comparison: Value) -> Option<Value> {
    let [left, right] = [0, 1].map(|index| api::GetOperand(comparison, index));
    let builder = builder.before(comparison);
    let not = |value| api::BuildNot(builder, value, UNNAMED);
    match api::GetICmpPredicate(comparison) {
        predicate::ULT => wrapped(builder, left, right),
        predicate::UGT => wrapped(builder, right, left),
        predicate::UGE => wrapped(builder, left, right).map(not),
        predicate::ULE => wrapped(builder, right, left).map(not),
        predicate::EQ => is_greatest(builder, left, right),
        predicate::NE => is_greatest(builder, left, right).map(not),
        _ => None,
    }
}

/// Builds `x >= MAX` in place of `left == right`, if that equation is `x == MAX` or `x + 1 == 0`. The back end treats
/// both forms as a test of an increment for overflow.
fn is_greatest(builder: Builder, left: Value, right: Value) -> Option<Value> {
    let greatest = is_at_risk(left).then(|| api::ConstAllOnes(left.ty()))?;
    let is_increment = left.opcode() == opcode::ADD && left.operand(1) == left.ty().const_int(1);
    let x = if is_increment && api::IsNull(right) != 0 {
        api::GetOperand(left, 0)
    } else {
        (right == greatest).then_some(left)?
    };
    is_at_risk(x).then(|| api::BuildICmp(builder, predicate::UGE, x, greatest, UNNAMED))
}

/// Builds a replacement for a call of an unsigned overflow, saturation, minimum or maximum intrinsic that the back end
/// would compute from a carry. Returns `None` for any other call.
fn intrinsic(builder: Builder, call: Value) -> Option<Value> {
    let [a, b] = call.arguments()[..] else { return None };
    let name = (is_at_risk(a) || is_at_risk(b)).then(|| call.callee())??.name();
    let builder = builder.before(call);
    let select = |condition, yes, no| api::BuildSelect(builder, condition, yes, no, UNNAMED);
    let (sum, difference) = (|| api::BuildAdd(builder, a, b, UNNAMED), || api::BuildSub(builder, a, b, UNNAMED));
    let pair = |value, overflow| {
        let pair = api::BuildInsertValue(builder, api::ConstNull(call.ty()), value, 0, UNNAMED);
        api::BuildInsertValue(builder, pair, overflow, 1, UNNAMED)
    };
    let ordered =
        || wrapped(builder, a, b).map(|is| (is, a, b)).or_else(|| wrapped(builder, b, a).map(|is| (is, b, a)));
    match name.rsplit_once('.')?.0 {
        "llvm.uadd.with.overflow" => Some(pair(sum(), carries(builder, a, b))),
        "llvm.usub.with.overflow" => Some(pair(difference(), is_below(builder, a, b))),
        "llvm.uadd.sat" => Some(select(carries(builder, a, b), api::ConstAllOnes(a.ty()), sum())),
        "llvm.usub.sat" => Some(select(is_below(builder, a, b), api::ConstNull(a.ty()), difference())),
        "llvm.umin" => ordered().map(|(is_less, first, second)| select(is_less, first, second)),
        "llvm.umax" => ordered().map(|(is_less, first, second)| select(is_less, second, first)),
        _ => None,
    }
}

/// Builds `low < high` from the operands of a sum or a difference that is at risk, if that comparison tests whether it
/// has wrapped: `a + b < a`, or `a < a - b`. Returns `None` otherwise.
fn wrapped(builder: Builder, low: Value, high: Value) -> Option<Value> {
    let operands = |value: Value, opcode| {
        let pair = (value.opcode() == opcode).then(|| [0, 1].map(|index| api::GetOperand(value, index)));
        pair.filter(|pair| pair.iter().copied().any(is_at_risk))
    };
    match (operands(low, opcode::ADD), operands(high, opcode::SUB)) {
        (Some([a, b]), _) if a == high || b == high => Some(carries(builder, a, b)),
        (_, Some([a, b])) if a == low => Some(is_below(builder, a, b)),
        _ => None,
    }
}

/// Builds the test of whether `a + b` overflows, as `!b < a`.
fn carries(builder: Builder, a: Value, b: Value) -> Value {
    is_below(builder, api::BuildNot(builder, b, UNNAMED), a)
}

/// Builds the unsigned test `a < b`, which is also whether `a - b` overflows.
fn is_below(builder: Builder, a: Value, b: Value) -> Value {
    api::BuildICmp(builder, predicate::ULT, a, b, UNNAMED)
}
