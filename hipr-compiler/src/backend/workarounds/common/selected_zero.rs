//! Keeps the back ends from turning a `select` between a float and zero into a minimum or a maximum.
//!
//! `if x < 0.0 { x } else { 0.0 }` is +0 for an `x` of -0, and the minimum that LLVM makes of it is -0. So the zero is
//! hidden in the comparison. `if x > 0.0 { x } else { 0.0 }` is left alone, since a GPU's maximum of the two zeros is
//! +0.
//!
//! Needed by: LLVM 22 and 23.
//! Price: a comparison and a `select` in place of one instruction.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::{opcode, predicate};

pub const WORKAROUND: Workaround = Workaround::visit("selected_zero", hide_compared_zero);

fn hide_compared_zero(opaque: &Opaque, select: Value) {
    if select.opcode() != opcode::SELECT || select.operand(0).opcode() != opcode::FCMP {
        return;
    }
    let [comparison, yes, no] = [0, 1, 2].map(|index| select.operand(index));
    let is_zero = |value: Value| value.constant_floats().any(|number| number == 0.0);
    let is_positive_part =
        api::GetFCmpPredicate(comparison) == predicate::OGT && comparison.operand(0) == yes && api::IsNull(no) != 0;
    if (is_zero(yes) || is_zero(no)) && !is_positive_part {
        opaque.hide_operands(comparison, is_zero);
    }
}
