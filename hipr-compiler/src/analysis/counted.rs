//! Tells the loops that count towards a bound, and so end whatever memory holds.

use super::flow::{Flow, Loop, reach};
use super::uniformity::{Source, Uniformity};
use crate::llvm::api::{self, Block, Value};
use crate::llvm::ir::opcode;

/// Whether each step moves a counter on, and compares it with a value that the loop does not change. The comparison may be
/// a bounds check.
pub fn is_counted(flow: &Flow, uniformity: &Uniformity<'_>, cycle: &Loop) -> bool {
    let advances = |value, counter| advances(uniformity, value, counter, 3);
    let is_invariant = |value: Value| value.opcode() == 0 || !cycle.blocks.contains(&api::GetInstructionParent(value));
    let is_counter = |phi: &Value| cycle.latches.iter().all(|&latch| advances(phi.incoming(latch), *phi));
    let counters: Vec<_> = cycle.header.phis().filter(is_counter).collect();
    let counts = |value: Value| counters.iter().any(|&counter| value == counter || advances(value, counter));
    let tests_counter = |test: &Value| {
        // The counter may be moved or clamped on its way to the comparison, as it is in `slice.get(start..)`.
        let is_monotonic = |value: Value| {
            [opcode::ADD, opcode::SUBTRACT].contains(&value.opcode()) || value.calls_intrinsic(&["umin", "usub.sat"])
        };
        let is_leaf = |value: Value| is_invariant(value) || counts(value) || !is_monotonic(value);
        let terms =
            || reach(test.operands(), |value| (!is_leaf(value)).then(|| value.operands()).into_iter().flatten());
        test.opcode() == opcode::COMPARE && {
            let varying: Vec<_> = terms().into_iter().filter(|&term| is_leaf(term) && !is_invariant(term)).collect();
            matches!(varying[..], [term] if counts(term))
        }
    };
    let is_bounded = |block: &Block| {
        let is_exit = block.terminator().opcode() == opcode::BRANCH
            && block.successors().iter().any(|next| !cycle.blocks.contains(next));
        // Each part of a condition made with `&&` or `||` is taken to end the loop by itself.
        let parts = |test: Value| {
            let is_logical = [opcode::AND, opcode::OR, opcode::SELECT, opcode::FREEZE].contains(&test.opcode());
            is_logical.then(|| test.operands()).into_iter().flatten()
        };
        is_exit && reach([api::GetCondition(block.terminator())], parts).iter().any(tests_counter)
    };
    cycle.each_step_passes(flow, is_bounded)
}

/// Whether a value is `counter` moved by a step that no data decides.
fn advances(uniformity: &Uniformity<'_>, value: Value, counter: Value, depth: u32) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return false };
    let is_fixed = |step: Value| step != counter && uniformity.source_of(step) == Source::Launch;
    let is_moved = || value.operand(0) == counter && is_fixed(value.operand(1));
    match value.opcode() {
        opcode::ADD => is_moved() || value.operand(1) == counter && is_fixed(value.operand(0)),
        opcode::SUBTRACT | opcode::ELEMENT_ADDRESS => is_moved(),
        opcode::CALL => {
            value.calls_intrinsic(&["uadd.sat"]) && value.arguments().contains(&counter) && {
                value.arguments().into_iter().any(is_fixed)
            }
        }
        opcode::SELECT => value.operands().skip(1).all(|choice| advances(uniformity, choice, counter, depth)),
        opcode::PHI => value != counter && value.operands().all(|choice| advances(uniformity, choice, counter, depth)),
        _ => false,
    }
}
