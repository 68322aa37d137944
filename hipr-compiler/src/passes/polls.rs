//! Adds polls to the loops that another thread's panic could keep from ending.
//!
//! A thread that panics leaves its work undone, while the others run on. One of them may then read what was never
//! written, wait for what will never come, or go on with input that the panicking thread had refused. A *poll* is a
//! call of `hipr_check_step` of `hipr-kernels`, which checks now and then whether the launch has panicked. A loop gets
//! one if:
//!
//! - it has no exit but a panic,
//! - its exit depends on another thread, or
//! - it runs after the thread has communicated with another, and it does not count towards a bound.
//!
//! Other loops cost nothing. Nor does a pipeline's own loop between two of its roll calls, which always ends, and in which no
//! thread may end alone.

use super::{collectives, marker};
use crate::llvm::api::{self, BasicBlock, Module};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::UNNAMED;
use crate::passes::analysis::counted::is_counted;
use crate::passes::analysis::flow::{FlowGraph, Loop, reach};
use crate::passes::analysis::uniformity::{Source, Uniformity};

/// Returns the loops of a function that need a poll. `is_entry` says whether the function is a kernel's entry. Any
/// other function may be called after threads have communicated.
pub fn loops_at_risk(flow: &FlowGraph, uniformity: &Uniformity<'_>, is_entry: bool) -> Vec<Loop> {
    let branches_on =
        |block: BasicBlock, source| flow.is_branch_point(block) && uniformity.source_of(block.terminator()) >= source;
    let communicates = |block: &BasicBlock| {
        !is_entry || branches_on(*block, Source::OtherThread) || block.instructions().any(collectives::is_site)
    };
    let after_communication = reach(flow.blocks.iter().copied().filter(communicates), |block| flow.successors(block));
    let is_at_risk = |cycle: &Loop| {
        let is_exiting = |block: BasicBlock| cycle.is_exiting(flow, block);
        let decides_end =
            |branch: BasicBlock| is_exiting(branch) || flow.influence_region(branch).into_iter().any(is_exiting);
        let ends_by = |source| cycle.blocks.iter().any(|&block| branches_on(block, source) && decides_end(block));
        // A loop with no exit ends only when a check in it panics, and that check may depend on anything.
        !cycle.has_exit(flow)
            || ends_by(Source::OtherThread)
            || after_communication.contains(&cycle.header) && !is_counted(flow, uniformity, cycle)
    };
    let is_inside_pipeline = |cycle: &Loop| {
        let instructions = || cycle.blocks.iter().flat_map(|block| block.instructions());
        instructions().any(|it| uniformity.dialect().pipeline_operations.include(it))
            && !instructions().any(collectives::is_site)
    };
    flow.loops().into_iter().filter(|cycle| is_at_risk(cycle) && !is_inside_pipeline(cycle)).collect()
}

/// Returns whether every iteration of a loop already checks for a panic, as those of `wait_until` and of the grid's
/// barrier do. Such a check shows as a branch to a basic block that ends the thread.
pub fn polls_itself(flow: &FlowGraph, cycle: &Loop, dialect: &Dialect) -> bool {
    let ends_thread = |block: BasicBlock| block.instructions().any(|it| it.calls_intrinsic(&[dialect.thread_exit]));
    cycle.each_iteration_passes(flow, |block| block.successors().into_iter().any(ends_thread))
}

/// Adds an iteration counter to a loop's header, and a poll that takes the count. `are_lanes_checked` tells the poll
/// whether the function checks the collectives of its lanes.
pub fn insert(module: Module, cycle: &Loop, are_lanes_checked: bool) {
    let context = module.context();
    let header = cycle.header;
    let builder = context.builder();
    let const_i32 = |value: u64| context.const_int(32, value);
    let first = header.instructions().nth(header.phis().count()).expect("a block ends in a terminator");
    let iteration = api::BuildPhi(builder.before(first), const_i32(0).ty(), UNNAMED);
    builder.call(marker::routine(module, marker::CHECK_STEP), &[iteration, const_i32(are_lanes_checked.into())]);
    let next = api::BuildAdd(builder, iteration, const_i32(1), UNNAMED);
    for from in api::GetBasicBlockParent(header).basic_blocks() {
        for _ in from.successors().into_iter().filter(|&to| to == header) {
            api::AddIncoming(iteration, &if cycle.latches.contains(&from) { next } else { const_i32(0) }, &from, 1);
        }
    }
}
