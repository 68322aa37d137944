//! Trims the addresses and the checks of loops that have matrix instructions.
//!
//! Such a loop needs its whole wave, so the [bounds passes](crate::passes::bounds) do not unroll it, and every iteration pays
//! for both.

use hipr_target::Vendor;

use crate::llvm::api::{self, Builder, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{UNNAMED, opcode, predicate};
use crate::passes::analysis::condition::Test;
use crate::passes::analysis::flow::{FlowGraph, Loop};
use crate::passes::analysis::relation::Relation;

/// LLVM's number for the address space of device memory.
const GLOBAL: u32 = 1;

/// Trims each such loop of a module whose checks have become votes. The optimiser would undo this, so it must not run again.
pub fn trim(module: Module) {
    let builder = module.context().builder();
    let multiplies = |it: &Value| Dialect::of(Vendor::Amd).matrix_operations.include(*it);
    for function in module.functions().filter(|function| function.instructions().any(|it| multiplies(&it))) {
        let loops = FlowGraph::new(function, |_| false).loops();
        let products: Vec<_> = function.instructions().filter(multiplies).collect();
        let has_product = |cycle: &&Loop| products.iter().any(|&product| holds(cycle, product));
        let loops: Vec<_> = loops.iter().filter(has_product).collect();
        for instruction in function.instructions().collect::<Vec<_>>() {
            let around = loops.iter().filter(|cycle| holds(cycle, instruction));
            let Some(cycle) = around.min_by_key(|cycle| cycle.blocks.len()) else { continue };
            if is_corner(instruction) {
                share_corner(instruction, builder);
            } else if instruction.calls_intrinsic(&["amdgcn.ballot"]) {
                join_limits(instruction, cycle, builder);
            }
        }
    }
}

/// Returns whether `value` is an instruction of the loop.
fn holds(cycle: &Loop, value: Value) -> bool {
    value.parent_block().is_some_and(|block| cycle.blocks.contains(&block))
}

/// Returns whether `value` is an address in device memory from which several others are at variable offsets, as the rows of a
/// fragment are from its corner.
fn is_corner(value: Value) -> bool {
    let is_offset = |it: &Value| it.opcode() == opcode::GET_ELEMENT_PTR;
    let is_row = |user: &Value| is_offset(user) && !user.operands().skip(1).all(Value::is_constant);
    is_offset(&value)
        && api::GetPointerAddressSpace(value.ty()) == GLOBAL
        && value.users().filter(is_row).nth(1).is_some()
}

/// Keeps a fragment's rows as offsets from its `corner`.
///
/// LLVM's strength reduction gives each row a counter of its own, and may then add a base to each too. That costs a pair of
/// registers and a second 64-bit sum for every row. It cannot see through a `freeze`.
fn share_corner(corner: Value, builder: Builder) {
    let frozen = api::BuildFreeze(builder.after(corner), corner, UNNAMED);
    api::ReplaceAllUsesWith(corner, frozen);
    api::SetOperand(frozen, 0, corner);
}

/// Makes a `vote` on whether a check fails take one comparison, if all that changes in the check is one index.
///
/// The index is compared with the least of its limits, or with 0 if any other test fails. That is worked out before the loop.
fn join_limits(vote: Value, cycle: &Loop, builder: Builder) -> Option<()> {
    let outside = cycle.header.predecessors().filter(|block| !cycle.blocks.contains(block));
    let [before] = Vec::from_iter(outside)[..] else { return None };
    let tests = Test::all_of(vote.operand(0), false);
    let (moving, fixed): (Vec<Test>, _) = tests.iter().partition(|test| holds(cycle, test.condition));
    let bounds = moving.into_iter().map(|test| bound(test, cycle)).collect::<Option<Vec<_>>>()?;
    let &(index, _) = bounds.first()?;
    if tests.len() < 2 || bounds.iter().any(|&(other, _)| other != index) {
        return None;
    }

    // A test may be poison where an earlier one fails, so each part is frozen.
    let frozen = |value| api::BuildFreeze(builder, value, UNNAMED);
    builder.before(before.terminator());
    let lesser = |one, other| builder.select(builder.compare(predicate::ULT, one, other), one, other);
    let least = bounds.iter().map(|&(_, limit)| frozen(limit)).reduce(lesser)?;
    let limit = fixed.into_iter().fold(least, |limit, test| {
        builder.select(frozen(builder.comes_out(test.condition, test.outcome)), limit, limit.ty().const_int(0))
    });
    builder.before(vote);
    api::SetOperand(vote, 0, builder.compare(predicate::UGE, frozen(index), limit));
    Some(())
}

/// Returns the two sides of a test that `index < limit`, if the limit does not change in the loop.
fn bound(test: Test, cycle: &Loop) -> Option<(Value, Value)> {
    let is_frozen = test.condition.opcode() == opcode::FREEZE;
    let condition = if is_frozen { test.condition.operand(0) } else { test.condition };
    let (left, relation, right) = Test { condition, ..test }.comparison()?;
    let ways = [(left, relation, right), (right, relation.swapped(), left)];
    let (index, _, limit) = ways.into_iter().find(|&(_, relation, _)| relation == Relation::ULT)?;
    (index.ty().integer_bits().is_some() && !holds(cycle, limit)).then_some((index, limit))
}
