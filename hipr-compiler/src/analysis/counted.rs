//! Tells the loops that count towards a bound, and so end whatever memory and the parameters hold.

use super::flow::{Flow, Loop, reach};
use super::uniformity::{Source, Uniformity};
use crate::llvm::api::{self, Block, Value};
use crate::llvm::ir::{opcode, predicate};

/// A check that fails when a counter comes to a constant above this is a check for overflow, which is no bound.
const LARGEST_CHECKED_BOUND: i64 = 1 << 24;

/// How many instructions are followed back from a counter or a step.
const DEPTH: u32 = 10;

/// Whether each step moves a counter on, and compares it with a value that the loop does not change. The comparison may be
/// a bounds check.
pub fn is_counted(flow: &Flow, uniformity: &Uniformity<'_>, cycle: &Loop) -> bool {
    let is_invariant = |value: Value| value.opcode() == 0 || !cycle.blocks.contains(&api::GetInstructionParent(value));
    // Whether a value is a counter, or its next value. Its steps must all go one way, and `is_step` must accept each.
    let counts = |value: Value, is_step: &dyn Fn(Value, Value) -> bool| {
        let goes_down = |sum: Value, step: Value| {
            (sum.opcode() == opcode::SUBTRACT) != step.constant_integers().any(i64::is_negative)
        };
        cycle.header.phis().flat_map(|counter| [(counter, false), (counter, true)]).any(|(counter, is_down)| {
            let advances = |value| {
                advances(value, counter, &|sum, step| goes_down(sum, step) == is_down && is_step(sum, step), DEPTH)
            };
            (value == counter || advances(value))
                && cycle.latches.iter().all(|&latch| advances(counter.incoming(latch)))
        })
    };
    let moves = |_, step| least_size(uniformity, step, DEPTH) > 0;
    // A longer step may pass an exact bound, unless it is that of a slice's iterator.
    let skips_nothing = |sum: Value, step: Value| {
        sum.opcode() == opcode::ELEMENT_ADDRESS && moves(sum, step)
            || step.constant_integers().any(|step| step.unsigned_abs() == 1)
    };
    // A constant that is shifted at each step, as in a reduction tree, soon passes a constant bound.
    let is_shifted = |value: Value| {
        cycle.header.phis().any(|counter| {
            let is_shift = |next: Value| {
                [opcode::SHIFT_LEFT, opcode::UNSIGNED_SHIFT].contains(&next.opcode())
                    && next.operand(0) == counter
                    && next.operand(1).is_constant()
            };
            (value == counter || is_shift(value)) && counter.operands().all(|it| it.is_constant() || is_shift(it))
        })
    };
    let tests_counter = |test: Value, is_check: bool| {
        let is_equality = [predicate::EQUAL, predicate::NOT_EQUAL].contains(&api::GetICmpPredicate(test));
        // The counter may be moved, scaled or clamped on its way to the comparison, as it is in `slice.get(4 * i..)`.
        let is_monotonic = |value: Value| match value.opcode() {
            opcode::ADD | opcode::SUBTRACT => true,
            opcode::SHIFT_LEFT | opcode::MULTIPLY => !is_equality && value.operand(1).is_constant(),
            _ => value.calls_intrinsic(&["umin", "usub.sat"]),
        };
        let is_leaf =
            |value: Value| is_invariant(value) || counts(value, &moves) || is_shifted(value) || !is_monotonic(value);
        let terms = reach(test.operands(), |value| (!is_leaf(value)).then(|| value.operands()).into_iter().flatten());
        let varying: Vec<_> = terms.iter().copied().filter(|&term| is_leaf(term) && !is_invariant(term)).collect();
        let is_exact = is_equality && !terms.iter().any(|term| term.calls_intrinsic(&["umin", "usub.sat"]));
        let mut constants = test.operands().flat_map(Value::constant_integers);
        let is_for_overflow = is_check && constants.any(|bound| !(0..=LARGEST_CHECKED_BOUND).contains(&bound));
        let has_fixed_bound = test.operands().any(Value::is_constant);
        let &[term] = &varying[..] else { return false };
        // A short counter may wrap before it passes its bound.
        let may_wrap = !has_fixed_bound && !is_exact && matches!(term.kind().integer_bits(), Some(..32));
        // A counter that is clamped below its bound never comes to it.
        let has_other_cap =
            terms.iter().filter(|clamp| clamp.calls_intrinsic(&["umin"]) && !is_invariant(**clamp)).any(|&clamp| {
                let is_bound = |cap: Value| {
                    terms
                        .iter()
                        .chain([&test])
                        .any(|&user| user != clamp && user.opcode() != 0 && user.operands().any(|it| it == cap))
                };
                !clamp.arguments().into_iter().filter(|&cap| is_invariant(cap)).any(is_bound)
            });
        !(is_for_overflow || may_wrap || has_other_cap) && counts(term, if is_exact { &skips_nothing } else { &moves })
            || !is_check && has_fixed_bound && is_shifted(term)
    };
    let is_bounded = |block: &Block| {
        let (branch, successors) = (block.terminator(), block.successors());
        let Some(exit) = successors.iter().position(|next| !cycle.blocks.contains(next)) else { return false };
        let is_check = !cycle.is_left_from(flow, *block);
        branch.opcode() == opcode::BRANCH
            && reach([api::GetCondition(branch)], |test| sufficient_parts(test, exit == 0))
                .into_iter()
                .any(|test| test.opcode() == opcode::COMPARE && tests_counter(test, is_check))
    };
    cycle.each_step_passes(flow, is_bounded)
}

/// The operands of a condition made with `&&` or `||`, if any one of them can give it the value `outcome`.
fn sufficient_parts(test: Value, outcome: bool) -> Vec<Value> {
    let is_outcome = |value: Value| value.constant_integers().any(|value| (value != 0) == outcome);
    let suffices = match test.opcode() {
        opcode::FREEZE => true,
        opcode::OR => outcome,
        opcode::AND => !outcome,
        opcode::SELECT => is_outcome(test.operand(if outcome { 1 } else { 2 })),
        _ => false,
    };
    if suffices { test.operands().collect() } else { Vec::new() }
}

/// Whether a value is `counter` moved by a step. `is_step` is given the instruction that moves it, and the step.
fn advances(value: Value, counter: Value, is_step: &dyn Fn(Value, Value) -> bool, depth: u32) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return false };
    let is_moved = |from, by| value.operand(from) == counter && is_step(value, value.operand(by));
    let advances = |choice| advances(choice, counter, is_step, depth);
    match value.opcode() {
        opcode::SUBTRACT | opcode::ELEMENT_ADDRESS => is_moved(0, 1),
        opcode::ADD => is_moved(0, 1) || is_moved(1, 0),
        opcode::CALL => value.calls_intrinsic(&["uadd.sat"]) && (is_moved(0, 1) || is_moved(1, 0)),
        opcode::SELECT => value.operands().skip(1).all(advances),
        opcode::PHI => value != counter && value.operands().all(advances),
        _ => false,
    }
}

/// The least magnitude of a step that is made of constants and the grid's size. Any other step may be 0.
fn least_size(uniformity: &Uniformity<'_>, step: Value, depth: u32) -> u64 {
    let Some(depth) = depth.checked_sub(1) else { return 0 };
    let least = |index| least_size(uniformity, step.operand(index), depth);
    let constant = |value: Value| value.constant_integers().next().map(i64::unsigned_abs);
    let by_constant = |apply: fn(u64, u64) -> Option<u64>| constant(step.operand(1)).and_then(|by| apply(least(0), by));
    let size = match step.opcode() {
        opcode::ZERO_EXTEND | opcode::FREEZE | opcode::EXTRACT_VALUE => Some(least(0)),
        opcode::MULTIPLY => least(0).checked_mul(least(1)),
        opcode::SHIFT_LEFT => least(0).checked_shl(constant(step.operand(1)).unwrap_or(0) as u32),
        opcode::UNSIGNED_SHIFT => by_constant(|size, by| size.checked_shr(by as u32)),
        opcode::UNSIGNED_DIVIDE => by_constant(u64::checked_div),
        opcode::SELECT => Some(least(1).min(least(2))),
        // The one thing that a kernel loads from the driver is its grid's size.
        opcode::LOAD => Some((uniformity.source_of(step) == Source::Launch).into()),
        _ if step.calls_intrinsic(&["nvvm.read.ptx.sreg.nctaid"]) => Some(1),
        _ if step.calls_intrinsic(&["umul.with.overflow"]) => least(0).checked_mul(least(1)),
        _ if step.calls_intrinsic(&["umax"]) => Some(least(0).max(least(1))),
        _ => constant(step),
    };
    size.unwrap_or(0)
}
