//! Ends the loops that another thread's panic could keep from ending.
//!
//! A thread that panics leaves its work undone, while the others run on. One of them may then read what was never written
//! or wait for what will never come. So a loop whose end depends on another thread looks now and then for a panic, in
//! `hipr_check_step` of `hipr-kernels`. A loop that ends by the kernel's inputs alone costs nothing.

use super::marker;
use crate::analysis::flow::{Flow, Loop, reach};
use crate::analysis::uniformity::Uniformity;
use crate::llvm::api::{self, Block, Module};
use crate::llvm::ir::UNNAMED;

/// The loops that need a poll.
pub fn loops_at_risk(flow: &Flow, uniformity: &Uniformity<'_>) -> Vec<Loop> {
    let is_at_risk = |cycle: &Loop| {
        let leaves = |block: Block| cycle.is_left_from(flow, block);
        let decides_end = |fork: Block| leaves(fork) || flow.region(fork).into_iter().any(leaves);
        let mut forks = cycle.blocks.iter().copied().filter(|&block| flow.is_fork(block));
        // A loop with no other way out ends when a check fails, on whatever that depends.
        !cycle.has_way_out(flow) || forks.any(|fork| uniformity.is_foreign(fork.terminator()) && decides_end(fork))
    };
    flow.loops().into_iter().filter(is_at_risk).collect()
}

/// Whether each step of a loop looks for a panic already, as `wait_until` and the grid barrier do.
pub fn polls_itself(flow: &Flow, cycle: &Loop) -> bool {
    let ends_thread = |block: Block| block.instructions().any(|it| it.calls_intrinsic(&["amdgcn.endpgm", "nvvm.exit"]));
    let is_blind = |block: &Block| cycle.blocks.contains(block) && !block.successors().into_iter().any(ends_thread);
    let blind = reach(Some(cycle.header).filter(is_blind), |block| flow.successors(block).filter(is_blind));
    !cycle.latches.iter().any(|latch| blind.contains(latch))
}

/// Counts a loop's steps, and passes the count to the poll.
pub fn insert(module: Module, cycle: &Loop, are_lanes_checked: bool) {
    let (context, header) = (module.context(), cycle.header);
    let (builder, word) = (context.builder(), |value: u64| context.constant(32, value));
    let first = header.instructions().nth(header.phis().count()).expect("a block ends in a terminator");
    let step = api::BuildPhi(builder.before(first), word(0).kind(), UNNAMED);
    builder.call(marker::routine(module, marker::CHECK_STEP), &[step, word(are_lanes_checked.into())]);
    let next = api::BuildAdd(builder, step, word(1), UNNAMED);
    for from in api::GetBasicBlockParent(header).blocks() {
        for _ in from.successors().into_iter().filter(|&to| to == header) {
            api::AddIncoming(step, &if cycle.latches.contains(&from) { next } else { word(0) }, &from, 1);
        }
    }
}
