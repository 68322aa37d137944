//! Integer comparisons in one form, so that the passes need not handle each `icmp` predicate apart.

use super::step::{Step, constant, largest_constant};
use crate::llvm::api::{self, Value};
use crate::llvm::ir::predicate;

/// An integer comparison, as the set of orderings of its two operands for which it holds. For example, `<=` has `less`
/// and `equal`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Relation {
    pub is_signed: bool,
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

impl Relation {
    /// Unsigned `>=`.
    pub const UGE: Self = Self { is_signed: false, less: false, equal: true, greater: true };

    /// Unsigned `<`.
    pub const ULT: Self = Self { is_signed: false, less: true, equal: false, greater: false };

    /// Returns the relation that holds between the operands of an `icmp` when its result is `outcome`.
    pub fn of(comparison: Value, outcome: bool) -> Self {
        let predicate = api::GetICmpPredicate(comparison);
        let is_signed = predicate >= predicate::SGT;
        let orders = match if is_signed { predicate - predicate::SGT + predicate::UGT } else { predicate } {
            predicate::EQ => [false, true, false],
            predicate::NE => [true, false, true],
            predicate::UGT => [false, false, true],
            predicate::UGE => [false, true, true],
            predicate::ULT => [true, false, false],
            _ => [true, true, false],
        };
        let [less, equal, greater] = orders.map(|holds| holds == outcome);
        Self { is_signed, less, equal, greater }
    }

    /// Returns the predicate of an `icmp` that tests this relation.
    pub fn predicate(self) -> i32 {
        let order = match (self.less, self.equal, self.greater) {
            (false, true, false) => return predicate::EQ,
            (true, false, true) => return predicate::NE,
            (false, false, _) => predicate::UGT,
            (false, true, _) => predicate::UGE,
            (true, false, _) => predicate::ULT,
            (true, true, _) => predicate::ULE,
        };
        if self.is_signed { order - predicate::UGT + predicate::SGT } else { order }
    }

    /// Returns the relation with its operands exchanged, so that `<` becomes `>`.
    pub fn swapped(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }

    /// Returns whether the relation is sure to hold between two values, whatever those that are not constants turn out
    /// to be.
    pub fn holds(self, left: Value, right: Value) -> bool {
        let order = match (constant(left), constant(right)) {
            _ if left == right => return self.equal,
            (Some(left), Some(right)) if self.is_signed => left.cmp(&right),
            // Sign extension keeps the order of unsigned integers.
            (Some(left), Some(right)) => left.cast_unsigned().cmp(&right.cast_unsigned()),
            (Some(0), None) => return !self.is_signed && self.less && self.equal,
            (None, Some(0)) => return !self.is_signed && self.greater && self.equal,
            _ => return false,
        };
        order.is_lt() && self.less || order.is_eq() && self.equal || order.is_gt() && self.greater
    }

    /// Returns whether a counter that changes by `step` is sure to satisfy this relation with `bound` by going past it.
    /// The values beyond the bound must satisfy the relation, and be too many for one step to jump over.
    pub fn stays_reached(self, step: Step, bound: Value) -> bool {
        let bits = bound.ty().integer_bits().unwrap_or(u64::BITS);
        let largest = largest_constant(bound);
        let has_room = match constant(bound) {
            // A saturating counter stops at the unsigned maximum, which is -1 to a signed comparison.
            _ if step.saturates && self.is_signed => false,
            // An unsigned counter that goes down wraps at 0, which is near any bound.
            bound if !step.is_up() && !self.is_signed => {
                let room =
                    bound.filter(|bound| (0..=largest).contains(bound)).map(|bound| bound + i64::from(self.equal));
                room.is_some_and(|room| step.is_at_most(room))
            }
            Some(bound) => (if self.is_signed { -largest } else { 0 }..=largest).contains(&bound),
            // A step above 1, or a strict test such as `>`, can miss a bound that is at the end of its type. With 64
            // bits, such a bound is too far to count to anyway.
            None => bits >= 64 || step.cannot_wrap || self.equal && (step.saturates || step.is_at_most(1)),
        };
        has_room && if step.is_up() { self.greater } else { self.less }
    }
}
