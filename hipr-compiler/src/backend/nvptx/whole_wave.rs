//! Ends the rest of a wave before a matrix operation, if one of its lanes has ended.
//!
//! `mma.sync`, `ldmatrix` and `movmatrix` are undefined once any thread of the wave has exited, and a panic or a poll
//! ends just one. So wherever a lane may have ended since the last *vote*, the next such operation gets
//!
//! ```text
//! if ballot(true) != all lanes { exit }
//! ```
//!
//! A ballot waits for each lane to arrive or to exit. Nothing is reported, because the launch has already failed: a lane
//! that has returned, or is somewhere else, has been found by the [checks](crate::passes::matrix) that come earlier.
//!
//! A check on which the whole wave agrees ends all of its lanes or none, and calls for no vote. If a loop has no other
//! checks, the vote for those ahead of it is outside it.

use std::collections::HashSet;

use hipr_target::Target;

use super::losses::Losses;
use crate::error::Result;
use crate::llvm::api::{Module, TargetMachine, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::Linkage;
use crate::passes::analysis::flow::{FlowGraph, Loop};
use crate::passes::analysis::uniformity::{Races, Uniformity};
use crate::passes::entry::Kernel;
use crate::passes::{collectives, matrix};

/// The function that is inlined for each vote.
const VOTE: &str = "define void @hipr.vote() alwaysinline convergent {
        %lanes = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 true)
        %is_whole = icmp eq i32 %lanes, -1
        br i1 %is_whole, label %whole, label %partial, !prof !0
    whole:
        ret void
    partial:
        call void @llvm.nvvm.exit()
        unreachable
    }
    !0 = !{!\"branch_weights\", i32 2000, i32 1}";

/// Adds the votes that each function needs, ready to be inlined. Panics must still be calls.
pub fn insert_votes(module: Module, target: Target, machine: TargetMachine, kernels: &[Kernel]) -> Result<()> {
    let dialect = Dialect::of(target.vendor());
    let functions = Vec::from_iter(module.functions().filter(|&function| matrix::has_operations(function, dialect)));
    if !functions.is_empty() {
        module.run_passes("function(loop-simplify)", Some(machine));
        module.link(module.sibling(VOTE)?);
        let vote = module.function("hipr.vote").expect("it was just linked");
        vote.set_linkage(Linkage::Internal);
        let builder = module.context().builder();
        for function in functions {
            let block_dim = kernels.iter().find(|kernel| kernel.entry(module) == function).map(|kernel| kernel.block);
            for place in places_to_vote(function, target, block_dim) {
                builder.before(place).call(vote, &[]);
            }
        }
    }
    collectives::remove_markers(module, &[]);
    Ok(())
}

/// Returns the instructions that need a vote before them. `block_dim` is `None` unless the function is an entry.
fn places_to_vote(function: Value, target: Target, block_dim: Option<[u32; 3]>) -> Vec<Value> {
    let is_operation = |it: Value| Dialect::of(target.vendor()).matrix_operations.include(it);
    let flow = FlowGraph::new(function, is_operation);
    let uniformity = Uniformity::new(&flow, target, block_dim, Races::Feared);
    let wave = target.wave_size.ilog2();
    let mut needs = HashSet::from_iter(function.instructions().filter(|&it| is_operation(it)));
    let losses = Losses::find(&flow, &uniformity, &needs, wave);

    let keeps_lanes = |cycle: &Loop| {
        let instructions = || cycle.blocks.iter().flat_map(|block| block.instructions());
        instructions().any(is_operation) && !instructions().any(|it| losses.include(it))
    };
    let entrances = flow.loops().into_iter().filter(keeps_lanes).filter_map(|cycle| entrance(&flow, &cycle));
    needs.extend(entrances.filter(|&branch| uniformity.span_at(branch) >= wave));
    losses.first_after(&flow, &needs, block_dim.is_none())
}

/// Returns the branch that leads into a loop, if there is just one and it leads nowhere else.
fn entrance(flow: &FlowGraph, cycle: &Loop) -> Option<Value> {
    let [before] = Vec::from_iter(flow.predecessors(cycle.header).filter(|it| !cycle.blocks.contains(it)))[..] else {
        return None;
    };
    (before.successors().len() == 1).then(|| before.terminator())
}
