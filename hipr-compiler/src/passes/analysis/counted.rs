//! Proves that a loop counts towards a bound, and so ends whatever memory and the parameters hold.
//!
//! The proof is an abstract interpretation. It takes one counter, which is a phi of the loop's header (an induction
//! variable), finds a [`Trend`] that the counter is sure to have if the loop goes on long enough, and evaluates an
//! exit's condition with that trend. The loop is *counted* if the condition is then sure to take the exit. An
//! instruction that has no rule here has no trend, so a loop of an unknown shape is never considered counted.
//!
//! A loop of billions of iterations is still counted. A bound of 64 bits that is not a constant is assumed to be more
//! than one step from the end of its type.

use super::flow::{FlowGraph, Loop};
use super::relation::Relation;
use super::step::{Step, constant, largest_constant};
use super::uniformity::Uniformity;
use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::ir::opcode;

/// How many instructions deep the search from a condition goes, and how many edges back the search for a test before
/// the loop goes.
const DEPTH: u32 = 12;

/// How a value behaves once a loop has run long enough.
#[derive(Clone, Copy)]
enum Trend {
    /// The value becomes equal to this loop-invariant value.
    Fixed(Value),
    /// The value changes by this step in each iteration, and wraps at the end of its type.
    Moving(Step),
}

/// Returns whether a loop is counted: it has an exit that every iteration passes, and that a counter is sure to make it
/// take.
///
/// A branch to a panic is no such exit. A check for overflow looks like a bound, but may lie 2^64 iterations away.
pub fn is_counted(flow: &FlowGraph, uniformity: &Uniformity<'_>, cycle: &Loop) -> bool {
    let exit = |&block: &BasicBlock| {
        branch(block, |next| !cycle.blocks.contains(&next))
            .filter(|_| cycle.each_iteration_passes(flow, |&it| it == block))
    };
    let exits: Vec<_> = cycle.blocks.iter().filter(|&&block| cycle.is_exiting(flow, block)).filter_map(exit).collect();
    cycle.header.phis().any(|counter| {
        trends(uniformity, cycle, counter).into_iter().any(|trend| {
            let scenario = Scenario { flow, cycle, counter, trend };
            exits.iter().any(|&(condition, outcome)| scenario.comes_to(condition, outcome, DEPTH))
        })
    })
}

/// Returns the condition of the two-way branch that ends `block`, and the outcome for which it goes to the successor
/// that `is_wanted` picks. Returns `None` unless exactly one successor is picked.
fn branch(block: BasicBlock, is_wanted: impl Fn(BasicBlock) -> bool) -> Option<(Value, bool)> {
    let (condition, [taken, other]) = block.conditional_branch()?;
    (is_wanted(taken) != is_wanted(other)).then(|| (condition, is_wanted(taken)))
}

/// Returns the trends that `counter`, a phi of the loop's header, is sure to have. Each holds at some point in the
/// loop's run.
fn trends(uniformity: &Uniformity<'_>, cycle: &Loop, counter: Value) -> Vec<Trend> {
    let next_values = || cycle.latches.iter().map(|&latch| counter.incoming_value(latch));
    if let Some(step) = Step::of_counter(uniformity, counter, next_values()) {
        return vec![Trend::Moving(step)];
    }
    // A counter that is shifted in each iteration, as in a tree reduction, ends up as 0. If it starts from a constant,
    // each value on the way is known too.
    let Some(shift) = only(next_values()).filter(|&next| is_shift(next) && next.operand(0) == counter) else {
        return Vec::new();
    };
    let start = only(counter.operands().filter(|&value| value != shift)).filter(|start| constant(*start).is_some());
    let is_nonzero = |value: &Value| constant(*value) != Some(0);
    let on_the_way = std::iter::successors(start, |&value| shifted(shift, value).filter(is_nonzero));
    on_the_way.chain([counter.ty().const_int(0)]).map(Trend::Fixed).collect()
}

/// Returns whether a counter, or one of its incoming values, is compared with a constant near an end of its type.
/// Rust's check of `i + 1` for overflow has that form.
fn is_checked_for_overflow(counter: Value) -> bool {
    let is_far = |value: Value| constant(value).is_some_and(|bound| !(0..=largest_constant(value)).contains(&bound));
    let values = counter.operands().filter(|value| !value.is_constant()).chain([counter]);
    values.flat_map(Value::users).any(|user| user.opcode() == opcode::ICMP && user.operands().any(is_far))
}

/// A loop at the point in its run when `counter` has `trend`. Conditions are evaluated under that assumption.
struct Scenario<'a> {
    flow: &'a FlowGraph,
    cycle: &'a Loop,
    counter: Value,
    trend: Trend,
}

impl Scenario<'_> {
    /// Returns whether `condition` is sure to evaluate to `outcome`, at this point or in a later iteration.
    fn comes_to(&self, condition: Value, outcome: bool, depth: u32) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        let any_operand = || condition.operands().any(|part| self.comes_to(part, outcome, depth));
        let is_outcome = |value: Value| constant(value).is_some_and(|value| (value != 0) == outcome);
        match condition.opcode() {
            opcode::FREEZE => any_operand(),
            opcode::OR => outcome && any_operand(),
            opcode::AND => !outcome && any_operand(),
            // These selects are `a || b` and `a && b`.
            opcode::SELECT if is_outcome(condition.operand(if outcome { 1 } else { 2 })) => any_operand(),
            opcode::ICMP => {
                let relation = Relation::of(condition, outcome);
                match [0, 1].map(|index| self.trend_of(condition.operand(index), depth)) {
                    [Some(Trend::Fixed(left)), Some(Trend::Fixed(right))] => relation.holds(left, right),
                    [Some(Trend::Moving(step)), Some(Trend::Fixed(bound))] => self.reaches(step, relation, bound),
                    [Some(Trend::Fixed(bound)), Some(Trend::Moving(step))] => {
                        self.reaches(step, relation.swapped(), bound)
                    }
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// Returns whether a value that changes by `step` in each iteration is sure to satisfy `relation` with `bound` in
    /// the end.
    fn reaches(&self, step: Step, relation: Relation, bound: Value) -> bool {
        // LLVM turns `i < n` into `i != n` where it knows that `i` starts below `n`, and `i > 0` into `i != 0`.
        let is_met = match step.is_up() {
            // A saturating counter never wraps round to a bound that it has jumped over.
            true if step.saturates => false,
            true => {
                step.cannot_wrap && !is_checked_for_overflow(self.counter)
                    || step.is_at_most(1) && self.starts_below(bound)
            }
            false => step.is_at_most(1) && (constant(bound) == Some(0) || relation.less && !relation.is_signed),
        };
        relation.equal && is_met || relation.stays_reached(step, bound)
    }

    /// Returns whether the counter is known not to start above `bound`. Either it starts at 0, or a branch on the path
    /// into the loop tests its start against the bound.
    fn starts_below(&self, bound: Value) -> bool {
        let outside = self.flow.predecessors(self.cycle.header).filter(|from| !self.cycle.blocks.contains(from));
        let Some(predecessor) = only(outside) else { return false };
        let start = self.counter.incoming_value(predecessor);
        let tests_start = |&[to, from]: &[BasicBlock; 2]| {
            let Some((test, outcome)) = branch(from, |next| next == to) else { return false };
            let covers_start = |low: Value| Relation::UGE.holds(low, start);
            test.opcode() == opcode::ICMP
                && match (Relation::of(test, outcome), test.operand(0), test.operand(1)) {
                    (Relation { greater: false, .. }, low, high) | (Relation { less: false, .. }, high, low) => {
                        covers_start(low) && high == bound
                    }
                    _ => false,
                }
        };
        let edges_in = std::iter::successors(Some([self.cycle.header, predecessor]), |&[_, block]| {
            Some([block, only(self.flow.predecessors(block))?])
        });
        let is_near = constant(bound).is_none_or(|bound| (1..=largest_constant(start)).contains(&bound));
        constant(start) == Some(0) && is_near || edges_in.take(DEPTH as usize).any(|edge| tests_start(&edge))
    }

    /// Returns the trend of `value` that follows from the counter's. The counter may be offset, scaled or clamped on
    /// its way to a comparison, as it is in `slice.get(4 * i..)`.
    fn trend_of(&self, value: Value, depth: u32) -> Option<Trend> {
        use Trend::{Fixed, Moving};
        let depth = depth.checked_sub(1)?;
        if value.opcode() == 0 || !self.cycle.blocks.contains(&api::GetInstructionParent(value)) {
            return Some(Fixed(value));
        }
        let is_next = self.cycle.latches.iter().all(|&latch| self.counter.incoming_value(latch) == value);
        if value == self.counter || is_next && matches!(self.trend, Moving(_)) {
            return Some(self.trend);
        }
        let is_min = value.calls_intrinsic(&["umin"]);
        let is_difference = value.calls_intrinsic(&["usub.sat"]);
        let operations = [opcode::ADD, opcode::SUB, opcode::MUL, opcode::SHL, opcode::LSHR];
        if !(is_min || is_difference || operations.contains(&value.opcode())) {
            return None;
        }
        let zero = value.ty().const_int(0);
        // A clamped value drops below its cap again if the counter wraps, and two clamped values need not be at their
        // caps at the same time. So a clamp has a trend only if the counter cannot wrap, or has at least 64 bits.
        let is_wide = value.ty().integer_bits() >= Some(64);
        let passes = |step: Step, bound| (is_wide || step.cannot_wrap) && Relation::UGE.stays_reached(step, bound);
        match (value.opcode(), self.trend_of(value.operand(0), depth)?, self.trend_of(value.operand(1), depth)?) {
            // A saturating counter passes any bound, but a value that is computed from it may stop short of one.
            (_, Moving(step), _) | (_, _, Moving(step)) if step.saturates && !is_min && !is_difference => None,
            (opcode::ADD | opcode::SUB, Moving(step), Fixed(_)) | (opcode::ADD, Fixed(_), Moving(step)) => {
                Some(Moving(step))
            }
            (opcode::SUB, Fixed(_), Moving(step)) => Some(Moving(step.reversed())),
            (opcode::SUB, Fixed(left), Fixed(right)) if left == right => Some(Fixed(zero)),
            (opcode::MUL | opcode::SHL, Moving(step), Fixed(_)) => step.scaled_by(value).map(Moving),
            (_, Fixed(start), Fixed(_)) if is_shift(value) => shifted(value, start).map(Fixed),
            (_, Moving(step), Fixed(cap)) | (_, Fixed(cap), Moving(step)) if is_min && passes(step, cap) => {
                Some(Fixed(cap))
            }
            (_, Fixed(left), Fixed(right)) if is_min && [left, right].contains(&zero) => Some(Fixed(zero)),
            (_, Fixed(total), Moving(step)) if is_difference && passes(step, total) => Some(Fixed(zero)),
            _ => None,
        }
    }
}

/// Returns the value that all of `values` are equal to, or `None` if they differ or there are none.
fn only<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|other| other == *first))
}

/// Returns whether this is a `shl` or an `lshr` by a constant amount that is not 0.
fn is_shift(value: Value) -> bool {
    [opcode::SHL, opcode::LSHR].contains(&value.opcode()) && constant(value.operand(1)).is_some_and(|amount| amount > 0)
}

/// Returns the result of applying `shift`, for which [`is_shift`] must be true, to `value`. Returns `None` unless
/// `value` is a constant.
fn shifted(shift: Value, value: Value) -> Option<Value> {
    let unused = u64::BITS.checked_sub(value.ty().integer_bits()?)?;
    let amount = constant(shift.operand(1))? as u32;
    let bits = constant(value)?.cast_unsigned() << unused >> unused;
    let bits = if shift.opcode() == opcode::SHL { bits.checked_shl(amount) } else { bits.checked_shr(amount) }?;
    Some(value.ty().const_int((bits << unused).cast_signed() >> unused))
}
