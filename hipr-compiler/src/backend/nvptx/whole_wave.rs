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

use crate::error::Result;
use crate::llvm::api::{self, BasicBlock, Module, TargetMachine, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{Linkage, opcode};
use crate::passes::analysis::flow::{FlowGraph, Loop, reach};
use crate::passes::analysis::uniformity::{Races, Uniformity};
use crate::passes::entry::Kernel;
use crate::passes::{collectives, marker, matrix};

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
    let has_operation = |block: &BasicBlock| block.instructions().any(is_operation);
    let flow = FlowGraph::new(function, is_operation);
    let uniformity = Uniformity::new(&flow, target, block_dim, Races::Feared);
    let wave = target.wave_size.ilog2();

    // The ends of basic blocks at which some lanes may turn away from all later operations, while others go on.
    let live = reach(flow.blocks.iter().copied().filter(has_operation), |block| flow.predecessors(block));
    let is_impossible = |block: BasicBlock| block.instructions().all(|it| it.opcode() == opcode::UNREACHABLE);
    let parts_wave = |block: &&BasicBlock| {
        let branch = block.terminator();
        block.successors().into_iter().any(|next| !live.contains(&next) && !is_impossible(next))
            && uniformity.span_of(branch).min(uniformity.span_at(branch)) < wave
    };
    let mut losses: HashSet<_> = live.iter().filter(parts_wave).map(|block| block.terminator()).collect();
    losses.extend(function.instructions().filter(|&it| may_end_thread(it)));

    // The instructions before which the wave must be whole.
    let keeps_lanes = |cycle: &Loop| {
        cycle.blocks.iter().any(has_operation)
            && !cycle.blocks.iter().flat_map(|block| block.instructions()).any(|it| losses.contains(&it))
    };
    let entrances = flow.loops().into_iter().filter(keeps_lanes).filter_map(|cycle| entrance(&flow, &cycle));
    let mut needs: HashSet<_> = entrances.filter(|&branch| uniformity.span_at(branch) >= wave).collect();
    needs.extend(function.instructions().filter(|&it| is_operation(it)));

    // Runs through a basic block. Returns the places to vote, and whether a lane may be missing at the end.
    let run_through = |block: BasicBlock, mut may_lack: bool| {
        let mut places = Vec::new();
        for instruction in block.instructions() {
            if needs.contains(&instruction) && std::mem::take(&mut may_lack) {
                places.push(instruction);
            }
            may_lack |= losses.contains(&instruction);
        }
        (places, may_lack)
    };
    let after = |block: BasicBlock, may_lack: bool| {
        run_through(block, may_lack).1.then(|| flow.successors(block)).into_iter().flatten()
    };
    let from_caller = flow.blocks.first().copied().filter(|_| block_dim.is_none());
    let starts = flow.blocks.iter().flat_map(|&block| after(block, false)).chain(from_caller);
    let lacking = reach(starts, |block| after(block, true));
    flow.blocks.iter().flat_map(|&block| run_through(block, lacking.contains(&block)).0).collect()
}

/// Returns whether an instruction is a call in which a thread may end: of the guard, or of a function that is out of line.
fn may_end_thread(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| {
        let name = callee.name();
        api::IsAInlineAsm(callee).is_none()
            && !callee.is_intrinsic()
            && !marker::is_marker(&name)
            && !marker::is_routine(&name)
    })
}

/// Returns the branch that leads into a loop, if there is just one and it leads nowhere else.
fn entrance(flow: &FlowGraph, cycle: &Loop) -> Option<Value> {
    let [before] = Vec::from_iter(flow.predecessors(cycle.header).filter(|it| !cycle.blocks.contains(it)))[..] else {
        return None;
    };
    (before.successors().len() == 1).then(|| before.terminator())
}
