//! Makes comparisons in 32 bits where both sides fit.
//!
//! An index is a `usize`, but most are made from 32-bit positions and compared with 32-bit sides. A GPU has no 64-bit arithmetic,
//! and LLVM does not narrow a value that has other uses.

use super::Entry;
use crate::llvm::api::{self, Builder, Value};
use crate::llvm::ir::{UNNAMED, opcode};
use crate::passes::analysis::relation::Relation;
use crate::passes::analysis::step::constant;

/// How many instructions deep a side is searched.
const DEPTH: u32 = 4;

/// Narrows each unsigned 64-bit comparison of an entry whose sides are below 2^32.
pub fn narrow_comparisons(entry: &Entry) {
    let builder = entry.function.context().builder();
    let is_wide = |it: &Value| it.opcode() == opcode::ICMP && it.operand(0).ty().text() == "i64";
    for comparison in entry.function.instructions().filter(is_wide).collect::<Vec<_>>() {
        let relation = Relation::of(comparison, true);
        let fits = |side: Value| largest(side, entry, DEPTH).is_some();
        if !relation.is_signed && comparison.operands().all(fits) {
            builder.before(comparison);
            let [left, right] = [0, 1].map(|side| low_half(comparison.operand(side), builder));
            comparison.replace(builder.compare(relation.predicate(), left, right));
        }
    }
}

/// Returns an upper bound of a 64-bit value, if it has one below 2^32.
fn largest(value: Value, entry: &Entry, depth: u32) -> Option<u32> {
    let operand = |index| largest(value.operand(index), entry, depth.checked_sub(1)?);
    match value.opcode() {
        opcode::ZEXT => {
            let bits = value.operand(0).ty().integer_bits()? - u32::from(api::GetNNeg(value) != 0);
            u32::try_from((1u64 << bits) - 1).ok()
        }
        opcode::ADD => operand(0)?.checked_add(operand(1)?),
        opcode::AND => operand(1),
        _ if entry.is_compact && entry.extents.is_length(value) => Some(u32::MAX),
        _ => u32::try_from(constant(value)?).ok(),
    }
}

/// Inserts the computation of the low 32 bits of a value for which [`largest`] has a bound.
fn low_half(value: Value, builder: Builder) -> Value {
    let narrow = value.ty().with_integer_bits(32);
    match value.opcode() {
        opcode::ZEXT => api::BuildIntCast2(builder, value.operand(0), narrow, 0, UNNAMED),
        opcode::ADD => {
            builder.binary(opcode::ADD, low_half(value.operand(0), builder), low_half(value.operand(1), builder))
        }
        _ => api::BuildTrunc(builder, value, narrow, UNNAMED),
    }
}
