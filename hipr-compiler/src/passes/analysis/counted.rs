//! Proves that a loop counts towards a bound, and so ends whatever memory and the parameters hold.
//!
//! The proof is an abstract interpretation. It takes one counter, finds a [`Trend`] that the counter is sure to have if
//! the loop goes on long enough, and evaluates an exit's condition on that. The loop is counted if the condition then
//! says to leave. Any instruction that has no rule here gives no trend, so an unknown shape is never taken to count.
//!
//! A count of billions of steps is still a count. A bound of 64 bits that is not a constant is assumed to be more than
//! a step from the end of its type.

use super::flow::{Flow, Loop};
use super::step::{Step, largest_constant};
use super::uniformity::Uniformity;
use crate::llvm::api::{self, Block, Value};
use crate::llvm::ir::{opcode, predicate};

/// How many instructions are followed back from a condition.
const DEPTH: u32 = 12;

/// What becomes of a value as a loop goes on.
#[derive(Clone, Copy)]
enum Trend {
    /// It comes to this value, which the loop does not change.
    Fixed(Value),
    /// It moves by this step in each iteration, and wraps at the end of its type.
    Moving(Step),
}

/// Whether every iteration of a loop passes one exit that a counter must bring it to.
///
/// A way out to a panic is no such exit. A check for overflow looks like a bound, but may lie 2^64 steps away.
pub fn is_counted(flow: &Flow, uniformity: &Uniformity<'_>, cycle: &Loop) -> bool {
    let exit = |&block: &Block| {
        branch(block, |next| !cycle.blocks.contains(&next)).filter(|_| cycle.each_step_passes(flow, |&it| it == block))
    };
    let exits: Vec<_> =
        cycle.blocks.iter().filter(|&&block| cycle.is_left_from(flow, block)).filter_map(exit).collect();
    cycle.header.phis().any(|counter| {
        trends(uniformity, cycle, counter).into_iter().any(|trend| {
            let future = Future { flow, cycle, counter, trend };
            exits.iter().any(|&(condition, outcome)| future.comes_to(condition, outcome, DEPTH))
        })
    })
}

/// The condition of a block's two-way branch, and the outcome for which it goes to a block that `is_wanted`.
fn branch(block: Block, is_wanted: impl Fn(Block) -> bool) -> Option<(Value, bool)> {
    let (terminator, &[taken, other]) = (block.terminator(), &*block.successors()) else { return None };
    let is_choice = terminator.opcode() == opcode::BRANCH && is_wanted(taken) != is_wanted(other);
    is_choice.then(|| (api::GetCondition(terminator), is_wanted(taken)))
}

/// The trends that a phi of the loop's header is sure to have, each at some time.
fn trends(uniformity: &Uniformity<'_>, cycle: &Loop, counter: Value) -> Vec<Trend> {
    let next_values = || cycle.latches.iter().map(|&latch| counter.incoming(latch));
    if let Some(step) = Step::of_counter(uniformity, counter, next_values()) {
        return vec![Trend::Moving(step)];
    }
    // A counter that is shifted in each iteration, as in a reduction tree, comes to 0.
    let Some(shift) = only(next_values()).filter(|&next| is_shift(next) && next.operand(0) == counter) else {
        return Vec::new();
    };
    let start = only(counter.operands().filter(|&value| value != shift)).filter(|start| constant(*start).is_some());
    let is_nonzero = |value: &Value| constant(*value) != Some(0);
    let on_the_way = std::iter::successors(start, |&value| shifted(shift, value).filter(is_nonzero));
    on_the_way.chain([counter.kind().constant(0)]).map(Trend::Fixed).collect()
}

/// Whether a counter, or a value that it takes, is compared with a constant near an end of its type, as in the check of
/// `i + 1` for overflow.
fn is_checked_for_overflow(counter: Value) -> bool {
    let is_far = |value: Value| constant(value).is_some_and(|bound| !(0..=largest_constant(value)).contains(&bound));
    let values = counter.operands().filter(|value| !value.is_constant()).chain([counter]);
    values.flat_map(Value::users).any(|user| user.opcode() == opcode::COMPARE && user.operands().any(is_far))
}

/// A loop at the time when one of its counters has a trend.
struct Future<'a> {
    flow: &'a Flow,
    cycle: &'a Loop,
    counter: Value,
    trend: Trend,
}

impl Future<'_> {
    /// Whether a condition is sure to have an outcome, then or later.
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
            opcode::COMPARE => {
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

    /// Whether a value that moves by `step` comes into a relation with a bound.
    fn reaches(&self, step: Step, relation: Relation, bound: Value) -> bool {
        // LLVM turns `i < n` into `i != n` where it knows that `i` starts below `n`, and `i > 0` into `i != 0`.
        let is_met = match step.is_up() {
            // A counter that saturates never comes round to a bound that it has missed.
            true if step.saturates => false,
            true => {
                step.cannot_wrap && !is_checked_for_overflow(self.counter)
                    || step.is_at_most(1) && self.starts_below(bound)
            }
            false => step.is_at_most(1) && (constant(bound) == Some(0) || relation.less && !relation.is_signed),
        };
        relation.equal && is_met || relation.stays_reached(step, bound)
    }

    /// Whether the counter starts at 0, or the way into the loop tests that it starts below a bound.
    fn starts_below(&self, bound: Value) -> bool {
        let outside = self.flow.predecessors(self.cycle.header).filter(|from| !self.cycle.blocks.contains(from));
        let Some(entry) = only(outside) else { return false };
        let start = self.counter.incoming(entry);
        let is_guard = |&[to, from]: &[Block; 2]| {
            let Some((test, outcome)) = branch(from, |next| next == to) else { return false };
            let covers_start = |low: Value| Relation::AT_LEAST.holds(low, start);
            test.opcode() == opcode::COMPARE
                && match (Relation::of(test, outcome), test.operand(0), test.operand(1)) {
                    (Relation { greater: false, .. }, low, high) | (Relation { less: false, .. }, high, low) => {
                        covers_start(low) && high == bound
                    }
                    _ => false,
                }
        };
        let way_in = std::iter::successors(Some([self.cycle.header, entry]), |&[_, block]| {
            Some([block, only(self.flow.predecessors(block))?])
        });
        let is_near = constant(bound).is_none_or(|bound| (1..=largest_constant(start)).contains(&bound));
        constant(start) == Some(0) && is_near || way_in.take(DEPTH as usize).any(|edge| is_guard(&edge))
    }

    /// The counter may be moved, scaled or clamped on its way to a comparison, as it is in `slice.get(4 * i..)`.
    fn trend_of(&self, value: Value, depth: u32) -> Option<Trend> {
        use Trend::{Fixed, Moving};
        let depth = depth.checked_sub(1)?;
        if value.opcode() == 0 || !self.cycle.blocks.contains(&api::GetInstructionParent(value)) {
            return Some(Fixed(value));
        }
        let is_next = self.cycle.latches.iter().all(|&latch| self.counter.incoming(latch) == value);
        if value == self.counter || is_next && matches!(self.trend, Moving(_)) {
            return Some(self.trend);
        }
        let (is_min, is_difference) = (value.calls_intrinsic(&["umin"]), value.calls_intrinsic(&["usub.sat"]));
        let operations = [opcode::ADD, opcode::SUBTRACT, opcode::MULTIPLY, opcode::SHIFT_LEFT, opcode::UNSIGNED_SHIFT];
        if !(is_min || is_difference || operations.contains(&value.opcode())) {
            return None;
        }
        let zero = value.kind().constant(0);
        // A clamped value leaves its cap again if the counter wraps, and two of them need not be at theirs together.
        let is_wide = value.kind().integer_bits() >= Some(64);
        let passes = |step: Step, bound| (is_wide || step.cannot_wrap) && Relation::AT_LEAST.stays_reached(step, bound);
        match (value.opcode(), self.trend_of(value.operand(0), depth)?, self.trend_of(value.operand(1), depth)?) {
            // A counter that saturates passes any bound, but what is made from it may stop short of one.
            (_, Moving(step), _) | (_, _, Moving(step)) if step.saturates && !is_min && !is_difference => None,
            (opcode::ADD | opcode::SUBTRACT, Moving(step), Fixed(_)) | (opcode::ADD, Fixed(_), Moving(step)) => {
                Some(Moving(step))
            }
            (opcode::SUBTRACT, Fixed(_), Moving(step)) => Some(Moving(step.reversed())),
            (opcode::SUBTRACT, Fixed(left), Fixed(right)) if left == right => Some(Fixed(zero)),
            (opcode::MULTIPLY | opcode::SHIFT_LEFT, Moving(step), Fixed(_)) => step.scaled_by(value).map(Moving),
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

/// The orders of two integers for which a comparison has the wanted outcome.
#[derive(Clone, Copy)]
struct Relation {
    is_signed: bool,
    less: bool,
    equal: bool,
    greater: bool,
}

impl Relation {
    const AT_LEAST: Self = Self { is_signed: false, less: false, equal: true, greater: true };

    fn of(comparison: Value, outcome: bool) -> Self {
        let predicate = api::GetICmpPredicate(comparison);
        let is_signed = predicate >= predicate::SIGNED_ABOVE;
        let orders = match if is_signed { predicate - predicate::SIGNED_ABOVE + predicate::ABOVE } else { predicate } {
            predicate::EQUAL => [false, true, false],
            predicate::NOT_EQUAL => [true, false, true],
            predicate::ABOVE => [false, false, true],
            predicate::AT_LEAST => [false, true, true],
            predicate::BELOW => [true, false, false],
            _ => [true, true, false],
        };
        let [less, equal, greater] = orders.map(|holds| holds == outcome);
        Self { is_signed, less, equal, greater }
    }

    fn swapped(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }

    /// Whether it holds between two values, whatever those that are not constants turn out to be.
    fn holds(self, left: Value, right: Value) -> bool {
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

    /// Whether the values beyond a bound are in this relation with it, and too many for `step` to jump over.
    fn stays_reached(self, step: Step, bound: Value) -> bool {
        let bits = bound.kind().integer_bits().unwrap_or(u64::BITS);
        let largest = largest_constant(bound);
        let has_room = match constant(bound) {
            // A counter that saturates stops at -1.
            _ if step.saturates && self.is_signed => false,
            // An unsigned counter that goes down wraps at 0, which is near any bound.
            bound if !step.is_up() && !self.is_signed => {
                let room =
                    bound.filter(|bound| (0..=largest).contains(bound)).map(|bound| bound + i64::from(self.equal));
                room.is_some_and(|room| step.is_at_most(room))
            }
            Some(bound) => (if self.is_signed { -largest } else { 0 }..=largest).contains(&bound),
            // A step or a test of `>` can miss a bound at the end of its type. With 64 bits, that is too far to count to.
            None => bits >= 64 || step.cannot_wrap || self.equal && (step.saturates || step.is_at_most(1)),
        };
        has_room && if step.is_up() { self.greater } else { self.less }
    }
}

/// The value of an integer constant of at most 64 bits, sign-extended.
fn constant(value: Value) -> Option<i64> {
    value.constant_integers().next().filter(|_| matches!(value.kind().integer_bits(), Some(..=64)))
}

/// The one value that all of `values` are.
fn only<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|other| other == *first))
}

/// Whether an instruction shifts zeros in, by a constant amount that is not 0.
fn is_shift(value: Value) -> bool {
    [opcode::SHIFT_LEFT, opcode::UNSIGNED_SHIFT].contains(&value.opcode())
        && constant(value.operand(1)).is_some_and(|amount| amount > 0)
}

/// What an instruction that [`is_shift`] makes of a constant.
fn shifted(shift: Value, value: Value) -> Option<Value> {
    let (unused, amount) = (u64::BITS.checked_sub(value.kind().integer_bits()?)?, constant(shift.operand(1))? as u32);
    let bits = constant(value)?.cast_unsigned() << unused >> unused;
    let bits = if shift.opcode() == opcode::SHIFT_LEFT { bits.checked_shl(amount) } else { bits.checked_shr(amount) }?;
    Some(value.kind().constant((bits << unused).cast_signed() >> unused))
}
