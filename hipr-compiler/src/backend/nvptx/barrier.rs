//! Gives NVIDIA's `aligned` barrier to a kernel whose threads are sure to meet the same barriers in the same order.
//!
//! Kernels are written with the unaligned barrier, which is defined under divergence. After one of those, ptxas cannot
//! assume that a wave (a warp) is converged, and keeps a second code path for every later barrier, shuffle and vote.
//! That costs registers, and 6% of the time of a tiled matrix product.
//!
//! A branch is *divergent* if threads of one block may disagree on it. It does no harm if its sides reconverge before
//! either meets a barrier. A side that panics or returns at once does not count, since a barrier does not wait for a
//! thread that has ended. If a side does more work but meets no more barriers, the next barrier of the other threads
//! stays unaligned. Once they have passed that barrier, the threads of that side have ended.

use std::collections::{HashMap, HashSet, VecDeque};

use hipr_target::Vendor;

use crate::llvm::api::{self, BasicBlock, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;
use crate::passes::analysis::flow::reach;

/// The intrinsic for the aligned barrier, which is `bar.sync` in PTX.
const ALIGNED: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

/// The special registers that are uniform in a block: the block's index, the grid's size and the block's size.
const UNIFORM_REGISTERS: [&str; 3] = ["ctaid.", "nctaid.", "ntid."];

/// Replaces the barriers of each entry with aligned ones, unless a divergent branch can make its threads wait at
/// different barriers.
pub fn align(module: Module, entries: impl Iterator<Item = Value>) {
    let Some(plain) = module.function(Dialect::of(Vendor::Nvidia).barrier) else { return };
    let aligned = module.declare(ALIGNED, plain.function_type());
    for entry in entries {
        // A function that stays out of line may hold barriers that this analysis cannot see.
        if entry.instructions().any(|it| it.real_callee().is_some()) {
            continue;
        }
        let barriers: Vec<_> = entry.instructions().filter(|call| call.callee() == Some(plain)).collect();
        let Some(mut doubtful) = BarrierGraph::new(entry, &barriers).doubtful_blocks() else { continue };
        for call in barriers.into_iter().filter(|call| !doubtful.remove(&api::GetInstructionParent(*call))) {
            call.set_callee(aligned);
        }
    }
}

/// The part of a function's control-flow graph from which a barrier can be reached.
struct BarrierGraph {
    function: Value,
    /// The basic blocks that hold a barrier.
    with_barrier: HashSet<BasicBlock>,
    /// For each basic block of the graph, those of its successors that are in the graph too.
    successors: HashMap<BasicBlock, HashSet<BasicBlock>>,
    /// The basic blocks from which a thread can go on to do more work and return, without meeting another barrier.
    with_exit: HashSet<BasicBlock>,
}

impl BarrierGraph {
    fn new(function: Value, barriers: &[Value]) -> Self {
        let mut predecessors = HashMap::<_, Vec<_>>::new();
        for block in function.basic_blocks() {
            block.successors().into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        let before = |block: BasicBlock| predecessors.get(&block).into_iter().flatten().copied();
        let with_barrier: HashSet<_> = barriers.iter().map(|call| api::GetInstructionParent(*call)).collect();
        let live = reach(with_barrier.iter().copied(), before);
        let live_successors =
            |block: BasicBlock| block.successors().into_iter().filter(|next| live.contains(next)).collect();

        let is_return = |instruction: Value| instruction.opcode() == opcode::RET;
        let returning = reach(function.basic_blocks().filter(|block| is_return(block.terminator())), before);
        let working = returning.difference(&live).filter(|block| !block.instructions().all(is_return));
        let with_exit = working.copied().flat_map(before).collect();
        let successors = live.iter().map(|&block| (block, live_successors(block))).collect();
        Self { function, with_barrier, successors, with_exit }
    }

    /// Propagates divergence from its sources, and returns the basic blocks whose first barrier must stay unaligned,
    /// because some threads may have bypassed it and all later barriers.
    ///
    /// Returns `None` if threads may wait at different barriers.
    fn doubtful_blocks(&self) -> Option<HashSet<BasicBlock>> {
        let mut pending: Vec<_> =
            self.function.instructions().filter(|value| is_source_of_divergence(*value)).collect();
        let mut divergent = HashSet::new();
        let mut doubtful = HashSet::new();
        while let Some(value) = pending.pop() {
            if !divergent.insert(value) {
                continue;
            }
            pending.extend(value.users());
            let branch = api::GetInstructionParent(value);
            let Some(sides) = self.successors.get(&branch).filter(|_| value == branch.terminator()) else { continue };
            let mut region = HashSet::new();
            if sides.len() > 1 {
                let meeting = self.reconvergence_point(branch)?;
                region = self.onwards(branch, Some(meeting));
                // Up to the reconvergence point, a phi depends on the path that a thread took and on how often it went
                // round a loop. So each such phi is divergent.
                let instructions = region.iter().copied().flat_map(BasicBlock::instructions);
                pending.extend(instructions.filter(|phi| phi.opcode() == opcode::PHI));
                region.remove(&meeting);
            }
            if self.with_exit.contains(&branch) || !region.is_disjoint(&self.with_exit) {
                doubtful.extend(self.onwards(branch, None));
            }
        }
        Some(doubtful)
    }

    /// Returns the basic blocks that can be reached from `branch`. The search stops at `end` and at each basic block
    /// that holds a barrier, and includes those.
    fn onwards(&self, branch: BasicBlock, end: Option<BasicBlock>) -> HashSet<BasicBlock> {
        reach(self.successors[&branch].iter().copied(), |block| {
            let goes_on = Some(block) != end && !self.with_barrier.contains(&block);
            self.successors[&block].iter().copied().filter(move |_| goes_on)
        })
    }

    /// Returns the basic block where the sides of `branch` reconverge, or `None` if a side can meet a barrier first.
    fn reconvergence_point(&self, branch: BasicBlock) -> Option<BasicBlock> {
        // That basic block lies on every path to a barrier, so it is enough to try those of one path.
        self.path_to_barrier(branch).into_iter().find(|&meeting| {
            self.onwards(branch, Some(meeting)).intersection(&self.with_barrier).all(|&block| block == meeting)
        })
    }

    /// Returns the basic blocks of a shortest path from the end of `start` to a barrier.
    fn path_to_barrier(&self, start: BasicBlock) -> Vec<BasicBlock> {
        let mut paths = VecDeque::from([Vec::new()]);
        let mut seen = HashSet::new();
        while let Some(path) = paths.pop_front() {
            if path.last().is_some_and(|last| self.with_barrier.contains(last)) {
                return path;
            }
            let unseen = self.successors[path.last().unwrap_or(&start)].iter().filter(|next| seen.insert(**next));
            paths.extend(unseen.map(|&next| [&path[..], &[next]].concat()));
        }
        Vec::new()
    }
}

/// Returns whether threads that give an instruction the same operands can get different results. Every load counts,
/// since it may race with a store.
fn is_source_of_divergence(instruction: Value) -> bool {
    let Some(callee) = instruction.callee() else {
        let touches_memory = [opcode::ALLOCA, opcode::LOAD, opcode::ATOMIC_CMP_XCHG, opcode::ATOMIC_RMW];
        return touches_memory.contains(&instruction.opcode());
    };
    match callee.name().strip_prefix("llvm.nvvm.") {
        Some(name) => !UNIFORM_REGISTERS.iter().any(|register| name.starts_with(&format!("read.ptx.sreg.{register}"))),
        // An intrinsic that is not NVIDIA's own is plain arithmetic if it is `speculatable`.
        None => !(callee.is_intrinsic() && callee.has_attribute("speculatable")),
    }
}
