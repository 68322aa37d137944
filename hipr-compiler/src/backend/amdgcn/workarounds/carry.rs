//! Keeps the AMD back end from testing a 64-bit sum for overflow by its carry.
//!
//! When one operand's upper word is zero and the other's is itself a sum, as a product's is, LLVM merges the two
//! additions and keeps the wrong carry. `a.wrapping_mul(b).checked_add(1)` is then `None` for about half of all inputs,
//! and differences go wrong likewise (llvm-project 204362). So each such test is made on the operands:
//! `a + b` overflows if `!b < a`, and `a - b` if `a < b`.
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
        opcode::COMPARE => comparison(opaque.builder, instruction),
        opcode::CALL => intrinsic(opaque.builder, instruction),
        _ => None,
    };
    if let Some(new) = new {
        instruction.replace(new);
    }
}

/// Whether the back end can see no sum or difference in any word of this value.
pub fn is_plain(value: Value) -> bool {
    matches!(value.opcode(), 0 | opcode::PHI | opcode::LOAD)
}

/// Whether this has 64 bits, and the back end may see a sum or a difference in the upper 32.
fn is_at_risk(value: Value) -> bool {
    let is_widened = matches!(value.opcode(), opcode::ZERO_EXTEND | opcode::SIGN_EXTEND);
    !is_plain(value) && !is_widened && value.kind().integer_bits() == Some(64)
}

fn comparison(builder: Builder, comparison: Value) -> Option<Value> {
    let [left, right] = [0, 1].map(|index| api::GetOperand(comparison, index));
    let (builder, not) = (builder.before(comparison), |value| api::BuildNot(builder, value, UNNAMED));
    match api::GetICmpPredicate(comparison) {
        predicate::BELOW => wrapped(builder, left, right),
        predicate::ABOVE => wrapped(builder, right, left),
        predicate::AT_LEAST => wrapped(builder, left, right).map(not),
        predicate::AT_MOST => wrapped(builder, right, left).map(not),
        predicate::EQUAL => is_greatest(builder, left, right),
        predicate::NOT_EQUAL => is_greatest(builder, left, right).map(not),
        _ => None,
    }
}

/// `left == right` as `x >= MAX`, if it is `x == MAX` or `x + 1 == 0`. The back end takes both for an increment's overflow.
fn is_greatest(builder: Builder, left: Value, right: Value) -> Option<Value> {
    let greatest = is_at_risk(left).then(|| api::ConstAllOnes(left.kind()))?;
    let is_increment = left.opcode() == opcode::ADD && left.operand(1) == left.kind().constant(1);
    let x = if is_increment && api::IsNull(right) != 0 {
        api::GetOperand(left, 0)
    } else {
        (right == greatest).then_some(left)?
    };
    is_at_risk(x).then(|| api::BuildICmp(builder, predicate::AT_LEAST, x, greatest, UNNAMED))
}

fn intrinsic(builder: Builder, call: Value) -> Option<Value> {
    let [a, b] = call.arguments()[..] else { return None };
    let name = (is_at_risk(a) || is_at_risk(b)).then(|| call.callee())??.name();
    let builder = builder.before(call);
    let select = |condition, yes, no| api::BuildSelect(builder, condition, yes, no, UNNAMED);
    let (sum, difference) = (|| api::BuildAdd(builder, a, b, UNNAMED), || api::BuildSub(builder, a, b, UNNAMED));
    let pair = |value, overflow| {
        let pair = api::BuildInsertValue(builder, api::ConstNull(call.kind()), value, 0, UNNAMED);
        api::BuildInsertValue(builder, pair, overflow, 1, UNNAMED)
    };
    let ordered =
        || wrapped(builder, a, b).map(|is| (is, a, b)).or_else(|| wrapped(builder, b, a).map(|is| (is, b, a)));
    match name.rsplit_once('.')?.0 {
        "llvm.uadd.with.overflow" => Some(pair(sum(), carries(builder, a, b))),
        "llvm.usub.with.overflow" => Some(pair(difference(), is_below(builder, a, b))),
        "llvm.uadd.sat" => Some(select(carries(builder, a, b), api::ConstAllOnes(a.kind()), sum())),
        "llvm.usub.sat" => Some(select(is_below(builder, a, b), api::ConstNull(a.kind()), difference())),
        "llvm.umin" => ordered().map(|(is_less, first, second)| select(is_less, first, second)),
        "llvm.umax" => ordered().map(|(is_less, first, second)| select(is_less, second, first)),
        _ => None,
    }
}

/// `low < high` in terms of the operands, if that says that a sum or a difference at risk has wrapped round.
fn wrapped(builder: Builder, low: Value, high: Value) -> Option<Value> {
    let operands = |value: Value, opcode| {
        let pair = (value.opcode() == opcode).then(|| [0, 1].map(|index| api::GetOperand(value, index)));
        pair.filter(|pair| pair.iter().copied().any(is_at_risk))
    };
    match (operands(low, opcode::ADD), operands(high, opcode::SUBTRACT)) {
        (Some([a, b]), _) if a == high || b == high => Some(carries(builder, a, b)),
        (_, Some([a, b])) if a == low => Some(is_below(builder, a, b)),
        _ => None,
    }
}

fn carries(builder: Builder, a: Value, b: Value) -> Value {
    is_below(builder, api::BuildNot(builder, b, UNNAMED), a)
}

fn is_below(builder: Builder, a: Value, b: Value) -> Value {
    api::BuildICmp(builder, predicate::BELOW, a, b, UNNAMED)
}
