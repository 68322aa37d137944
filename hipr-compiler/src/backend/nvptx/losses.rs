//! Finds where some threads of a group may end while the others go on to an instruction that needs them all.

use std::collections::HashSet;

use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::ir::opcode;
use crate::passes::analysis::flow::{FlowGraph, reach};
use crate::passes::analysis::uniformity::{Span, Uniformity};
use crate::passes::marker;

/// The instructions of a function at which a group may lose some of its threads.
pub struct Losses(HashSet<Value>);

impl Losses {
    /// Finds the calls in which a thread may end, and the branches at which part of a group of this `span` may turn away from all
    /// the instructions that need it whole. Panics must still be calls.
    pub fn find(flow: &FlowGraph, uniformity: &Uniformity<'_>, needs: &HashSet<Value>, span: Span) -> Self {
        let live = reach(needs.iter().map(|&it| api::GetInstructionParent(it)), |block| flow.predecessors(block));
        let is_impossible = |block: BasicBlock| block.instructions().all(|it| it.opcode() == opcode::UNREACHABLE);
        let parts_group = |block: &&BasicBlock| {
            let branch = block.terminator();
            block.successors().into_iter().any(|next| !live.contains(&next) && !is_impossible(next))
                && uniformity.span_of(branch).min(uniformity.span_at(branch)) < span
        };
        let branches = live.iter().filter(parts_group).map(|block| block.terminator());
        let calls = flow.blocks.iter().flat_map(|block| block.instructions()).filter(|&it| may_end_thread(it));
        Self(branches.chain(calls).collect())
    }

    pub fn include(&self, instruction: Value) -> bool {
        self.0.contains(&instruction)
    }

    /// Returns those of `needs` that can be the first to follow a loss. If `has_caller`, there may have been one before the
    /// function starts.
    pub fn first_after(&self, flow: &FlowGraph, needs: &HashSet<Value>, has_caller: bool) -> Vec<Value> {
        // Runs through a basic block. Returns its answers, and whether a thread may be missing at the end.
        let run_through = |block: BasicBlock, mut may_lack: bool| {
            let mut places = Vec::new();
            for instruction in block.instructions() {
                if needs.contains(&instruction) && std::mem::take(&mut may_lack) {
                    places.push(instruction);
                }
                may_lack |= self.include(instruction);
            }
            (places, may_lack)
        };
        let after = |block: BasicBlock, may_lack: bool| {
            run_through(block, may_lack).1.then(|| flow.successors(block)).into_iter().flatten()
        };
        let from_caller = flow.blocks.first().copied().filter(|_| has_caller);
        let starts = flow.blocks.iter().flat_map(|&block| after(block, false)).chain(from_caller);
        let lacking = reach(starts, |block| after(block, true));
        flow.blocks.iter().flat_map(|&block| run_through(block, lacking.contains(&block)).0).collect()
    }
}

/// Returns whether an instruction is a call in which a thread may end: of the guard, or of a function that is out of line.
fn may_end_thread(instruction: Value) -> bool {
    instruction
        .real_callee()
        .map(Value::name)
        .is_some_and(|name| !marker::is_marker(&name) && !marker::is_routine(&name))
}
