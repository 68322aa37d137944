//! Tells the loops that count towards a bound, and so end whatever the kernel's input is.

use super::flow::{Flow, Loop, origins, reach};
use crate::llvm::api::{self, Block, Value};
use crate::llvm::ir::opcode;

/// Whether each step moves a counter on, and compares it with a value that the loop does not change. The comparison may be
/// a bounds check.
pub fn is_counted(flow: &Flow, cycle: &Loop) -> bool {
    let is_invariant = |value: Value| value.opcode() == 0 || !cycle.blocks.contains(&api::GetInstructionParent(value));
    let is_counter = |phi: &Value| cycle.latches.iter().all(|&latch| advances(phi.incoming(latch), *phi, 3));
    let counters: Vec<_> = cycle.header.phis().filter(is_counter).collect();
    let counts = |value: Value| counters.iter().any(|&counter| value == counter || advances(value, counter, 3));
    let tests_counter = |test: &Value| {
        let sides = || [[0, 1], [1, 0]].map(|sides| sides.map(|side| test.operand(side)));
        test.opcode() == opcode::COMPARE
            && sides().into_iter().any(|[moved, bound]| counts(moved) && is_invariant(bound))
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

/// Whether a value is `counter` moved by a step that the kernel's input cannot make zero.
fn advances(value: Value, counter: Value, depth: u32) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return false };
    let is_moved = || value.operand(0) == counter && is_fixed(value.operand(1));
    match value.opcode() {
        opcode::ADD => is_moved() || value.operand(1) == counter && is_fixed(value.operand(0)),
        opcode::SUBTRACT | opcode::ELEMENT_ADDRESS => is_moved(),
        opcode::CALL => {
            value.calls_intrinsic(&["uadd.sat"]) && value.arguments().contains(&counter) && {
                value.arguments().into_iter().any(is_fixed)
            }
        }
        opcode::SELECT => value.operands().skip(1).all(|choice| advances(choice, counter, depth)),
        opcode::PHI => value != counter && value.operands().all(|choice| advances(choice, counter, depth)),
        _ => false,
    }
}

/// Whether a value is made of constants and the sizes of the block and the grid, and of no parameter or data.
fn is_fixed(step: Value) -> bool {
    let is_input = |value: &Value| match value.opcode() {
        0 => api::IsAArgument(*value).is_some(),
        // AMD keeps the grid's size among the hidden arguments.
        opcode::LOAD => !origins(value.operand(0)).all(|it| it.calls_intrinsic(&["amdgcn.implicitarg"])),
        other => [opcode::PHI, opcode::COMPARE_EXCHANGE, opcode::ATOMIC_UPDATE].contains(&other),
    };
    let parts =
        |value: Value| (value.opcode() != 0 && !is_input(&value)).then(|| value.operands()).into_iter().flatten();
    !reach([step], parts).iter().any(is_input)
}
