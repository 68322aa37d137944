//! Simplifies what a loop carries round, by what is known whenever it does go round.
//!
//! An inclusive range steps its counter only while that is below the end, so LLVM sees `i + (i < end)`, and no trip count.
//! But the loop goes round only if `i < end`, and there the step is plainly 1.

use super::analysis::condition::Test;
use super::analysis::effect::Effect;
use super::analysis::flow::{FlowGraph, Loop};
use crate::llvm::api::{self, Builder, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode};

/// How many instructions deep a value is searched for a known condition.
const DEPTH: u32 = 4;

/// Simplifies each loop that has one latch.
pub fn simplify(module: Module) {
    let builder = module.context().builder();
    for function in module.functions().filter(|function| function.is_defined()) {
        FlowGraph::new(function, |_| false).loops().iter().for_each(|cycle| simplify_loop(cycle, builder));
    }
}

fn simplify_loop(cycle: &Loop, builder: Builder) {
    let [latch] = cycle.latches[..] else { return };
    let Some((condition, [yes, no])) = latch.conditional_branch().filter(|(_, [yes, no])| yes != no) else { return };
    let goes_round = yes == cycle.header && no != cycle.header;
    let tests = Test::all_of(condition, goes_round);
    builder.before(latch.terminator());
    let given = |value: Value, known: &[Test]| assuming(value, known, cycle, builder, DEPTH);
    let mut has_changed = false;
    for phi in cycle.header.phis() {
        phi.change_incoming(|old, from| {
            let new = if from == latch { given(old, &tests) } else { old };
            has_changed |= new != old;
            new
        });
    }
    if has_changed && tests.len() > 1 {
        // Each test matters only if those before it pass. A `select` keeps it from being poison when they do not.
        let stop = condition.context().const_int(1, u64::from(!goes_round));
        let joined = tests.iter().enumerate().fold(api::BuildNot(builder, stop, UNNAMED), |all, (position, test)| {
            let own = given(test.condition, &tests[..position]);
            let own = if test.outcome == goes_round { own } else { api::BuildNot(builder, own, UNNAMED) };
            if goes_round { builder.select(all, own, stop) } else { builder.select(all, stop, own) }
        });
        api::SetCondition(latch.terminator(), joined);
    }
}

/// Returns a value that equals `value` if the `known` tests pass. It is `value` itself unless they make it simpler.
fn assuming(value: Value, known: &[Test], cycle: &Loop, builder: Builder, depth: u32) -> Value {
    if let Some(outcome) = known.iter().find_map(|test| test.decides(value)) {
        return value.context().const_int(1, outcome.into());
    }
    let is_inside = value.parent_block().is_some_and(|block| cycle.blocks.contains(&block));
    if depth == 0 || !is_inside || Effect::of(value) != Effect::None || value.opcode() == opcode::FREEZE {
        return value;
    }
    let operands: Vec<_> =
        value.operands().map(|operand| assuming(operand, known, cycle, builder, depth - 1)).collect();
    if value.operands().eq(operands.iter().copied()) {
        return value;
    }
    let simpler = api::InstructionClone(value);
    operands.into_iter().zip(0..).for_each(|(operand, index)| api::SetOperand(simpler, index, operand));
    api::InsertIntoBuilder(builder, simpler);
    simpler
}
