//! Ends the loops that another thread's panic could keep from ending.
//!
//! A thread that panics leaves its work undone, while the others run on. One of them may then read what was never written
//! or wait for what will never come, or go on with input that the thread had refused. So a loop looks now and then for a panic, in
//! `hipr_check_step` of `hipr-kernels`, if its end depends on another thread, or if it comes after word from another thread and
//! does not count towards a bound. Other loops cost nothing.

use super::{collectives, marker};
use crate::llvm::api::{self, Block, Module};
use crate::llvm::ir::UNNAMED;
use crate::passes::analysis::counted::is_counted;
use crate::passes::analysis::flow::{Flow, Loop, reach};
use crate::passes::analysis::uniformity::{Source, Uniformity};

/// The loops that need a poll. `is_entry` says that nothing has run before the function.
pub fn loops_at_risk(flow: &Flow, uniformity: &Uniformity<'_>, is_entry: bool) -> Vec<Loop> {
    let forks_on = |block: Block, source| flow.is_fork(block) && uniformity.source_of(block.terminator()) >= source;
    let hears = |block: &Block| {
        !is_entry || forks_on(*block, Source::OtherThread) || block.instructions().any(collectives::is_site)
    };
    let after_word = reach(flow.blocks.iter().copied().filter(hears), |block| flow.successors(block));
    let is_at_risk = |cycle: &Loop| {
        let leaves = |block: Block| cycle.is_left_from(flow, block);
        let decides_end = |fork: Block| leaves(fork) || flow.region(fork).into_iter().any(leaves);
        let ends_by = |source| cycle.blocks.iter().any(|&block| forks_on(block, source) && decides_end(block));
        // A loop with no other way out ends when a check fails, on whatever that depends.
        !cycle.has_way_out(flow)
            || ends_by(Source::OtherThread)
            || after_word.contains(&cycle.header) && !is_counted(flow, uniformity, cycle)
    };
    flow.loops().into_iter().filter(is_at_risk).collect()
}

/// Whether each step of a loop looks for a panic already, as `wait_until` and the grid barrier do.
pub fn polls_itself(flow: &Flow, cycle: &Loop) -> bool {
    let ends_thread = |block: Block| block.instructions().any(|it| it.calls_intrinsic(&["amdgcn.endpgm", "nvvm.exit"]));
    cycle.each_step_passes(flow, |block| block.successors().into_iter().any(ends_thread))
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
