//! Takes a branch's condition apart, into the tests that must each come out one way.

use super::relation::Relation;
use super::step::constant;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

/// A value of type `i1`, and how it must come out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Test {
    pub condition: Value,
    pub outcome: bool,
}

impl Test {
    /// Returns tests that all pass exactly when `condition` comes out as `outcome`.
    pub fn all_of(condition: Value, outcome: bool) -> Vec<Self> {
        let is = |operand: u32, value: bool| constant(condition.operand(operand)).is_some_and(|it| (it != 0) == value);
        let both = |first, second| [first, second].map(|it| Self::all_of(condition.operand(it), outcome)).concat();
        match condition.opcode() {
            opcode::AND if outcome => both(0, 1),
            opcode::OR if !outcome => both(0, 1),
            // These selects are `a && b` and `a || b`.
            opcode::SELECT if outcome && is(2, false) => both(0, 1),
            opcode::SELECT if !outcome && is(1, true) => both(0, 2),
            opcode::XOR if is(1, true) => Self::all_of(condition.operand(0), !outcome),
            _ if constant(condition).is_some_and(|it| (it != 0) == outcome) => Vec::new(),
            _ => vec![Self { condition, outcome }],
        }
    }

    /// Returns how `condition` must come out if this test passes, where it is the same test or its opposite.
    pub fn decides(self, condition: Value) -> Option<bool> {
        [true, false].into_iter().find(|&outcome| {
            let other = Self { condition, outcome };
            let swapped = other.comparison().map(|(left, relation, right)| (right, relation.swapped(), left));
            other == self || self.comparison().is_some_and(|own| [other.comparison(), swapped].contains(&Some(own)))
        })
    }

    /// If this test compares two integers or addresses, returns them and the relation that must hold between them.
    pub fn comparison(self) -> Option<(Value, Relation, Value)> {
        let Self { condition, outcome } = self;
        (condition.opcode() == opcode::ICMP)
            .then(|| (condition.operand(0), Relation::of(condition, outcome), condition.operand(1)))
    }
}
