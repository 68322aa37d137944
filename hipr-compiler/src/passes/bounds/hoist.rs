//! Moves a computation to an earlier place.

use crate::llvm::api::{self, Builder, Value};

/// Moves `value`, and whatever it is computed from, to the builder's position. Only the instructions for which `is_later`
/// is true are moved, and it must be false for them afterwards.
///
/// `passes_checks` says whether they may then run before a check that the program makes first. If so they lose their
/// flags, which LLVM may have derived from that check.
pub fn hoist(value: Value, builder: Builder, is_later: &impl Fn(Value) -> bool, passes_checks: bool) {
    if !is_later(value) {
        return;
    }
    value.operands().for_each(|operand| hoist(operand, builder, is_later, passes_checks));
    api::InstructionRemoveFromParent(value);
    api::InsertIntoBuilder(builder, value);
    if passes_checks {
        value.drop_assumptions();
    }
}
