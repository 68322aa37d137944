//! Gives NVIDIA's `aligned` barrier to a kernel whose threads are sure to meet the same barriers in the same order.
//!
//! Kernels are written with the barrier that is defined under divergence. After one of those, ptxas doubts that a warp is
//! whole, and keeps a second path for every later barrier, shuffle and vote. That costs registers and 6% of the time
//! of a tiled matrix product.
//!
//! A branch is *divergent* if threads of one block may disagree on it. It does no harm if its sides join before either
//! meets a barrier. A side that panics or returns at once does not count: barriers wait for no thread that ends. If a side
//! works on but meets no more barriers, the others' next barrier stays as it is. Once that has opened, the side has ended.

use std::collections::{HashMap, HashSet, VecDeque};

use hipr_target::Vendor;

use crate::llvm::api::{self, Block, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;
use crate::passes::analysis::flow::reach;

const ALIGNED: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

/// The special registers that are the same throughout a block.
const UNIFORM_REGISTERS: [&str; 3] = ["ctaid.", "nctaid.", "ntid."];

/// Replaces the barriers of each entry in which no branch can part threads at one.
pub fn align(module: Module, entries: impl Iterator<Item = Value>) {
    let Some(plain) = module.function(Dialect::of(Vendor::Nvidia).barrier) else { return };
    let aligned = module.declare(ALIGNED, plain.signature());
    for entry in entries {
        // A function that stays out of line may hold barriers that this cannot see.
        let is_real_call = |callee: Value| api::IsAInlineAsm(callee).is_none() && !callee.is_intrinsic();
        if entry.instructions().filter_map(Value::callee).any(is_real_call) {
            continue;
        }
        let barriers: Vec<_> = entry.instructions().filter(|call| call.callee() == Some(plain)).collect();
        let Some(mut doubtful) = Flow::new(entry, &barriers).doubtful_blocks() else { continue };
        for call in barriers.into_iter().filter(|call| !doubtful.remove(&api::GetInstructionParent(*call))) {
            call.set_callee(aligned);
        }
    }
}

/// The blocks of a function from which a barrier can be reached, and the ways between them.
struct Flow {
    function: Value,
    with_barrier: HashSet<Block>,
    successors: HashMap<Block, HashSet<Block>>,
    /// The blocks from which a thread can go on to more work, and meet no more barriers.
    with_way_out: HashSet<Block>,
}

impl Flow {
    fn new(function: Value, barriers: &[Value]) -> Self {
        let mut predecessors = HashMap::<_, Vec<_>>::new();
        for block in function.blocks() {
            block.successors().into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        let before = |block: Block| predecessors.get(&block).into_iter().flatten().copied();
        let with_barrier: HashSet<_> = barriers.iter().map(|call| api::GetInstructionParent(*call)).collect();
        let live = reach(with_barrier.iter().copied(), before);
        let live_successors =
            |block: Block| block.successors().into_iter().filter(|next| live.contains(next)).collect();

        let is_return = |instruction: Value| instruction.opcode() == opcode::RETURN;
        let returning = reach(function.blocks().filter(|block| is_return(block.terminator())), before);
        let working = returning.difference(&live).filter(|block| !block.instructions().all(is_return));
        let with_way_out = working.copied().flat_map(before).collect();
        let successors = live.iter().map(|&block| (block, live_successors(block))).collect();
        Self { function, with_barrier, successors, with_way_out }
    }

    /// Spreads divergence from its sources. Gives the blocks whose first barrier some threads may have gone round for
    /// good, or `None` if threads may wait at different barriers.
    fn doubtful_blocks(&self) -> Option<HashSet<Block>> {
        let mut pending: Vec<_> =
            self.function.instructions().filter(|value| is_source_of_divergence(*value)).collect();
        let (mut divergent, mut doubtful) = (HashSet::new(), HashSet::new());
        while let Some(value) = pending.pop() {
            if !divergent.insert(value) {
                continue;
            }
            pending.extend(value.users());
            let branch = api::GetInstructionParent(value);
            let Some(sides) = self.successors.get(&branch).filter(|_| value == branch.terminator()) else { continue };
            let mut apart = HashSet::new();
            if sides.len() > 1 {
                let join = self.join(branch)?;
                apart = self.onwards(branch, Some(join));
                // There a value depends on the way that a thread came, and on how often it went round a loop.
                let instructions = apart.iter().copied().flat_map(Block::instructions);
                pending.extend(instructions.filter(|phi| phi.opcode() == opcode::PHI));
                apart.remove(&join);
            }
            if self.with_way_out.contains(&branch) || !apart.is_disjoint(&self.with_way_out) {
                doubtful.extend(self.onwards(branch, None));
            }
        }
        Some(doubtful)
    }

    /// The blocks after `branch`, up to and including `end` and those that have a barrier.
    fn onwards(&self, branch: Block, end: Option<Block>) -> HashSet<Block> {
        reach(self.successors[&branch].iter().copied(), |block| {
            let goes_on = Some(block) != end && !self.with_barrier.contains(&block);
            self.successors[&block].iter().copied().filter(move |_| goes_on)
        })
    }

    /// Where the sides of a branch join, unless a barrier can come first.
    fn join(&self, branch: Block) -> Option<Block> {
        // It lies on every way to a barrier, so it is enough to try the blocks of one.
        self.way_to_barrier(branch)
            .into_iter()
            .find(|&join| self.onwards(branch, Some(join)).intersection(&self.with_barrier).all(|&block| block == join))
    }

    /// The blocks of a shortest way from the end of `start` to a barrier.
    fn way_to_barrier(&self, start: Block) -> Vec<Block> {
        let (mut ways, mut seen) = (VecDeque::from([Vec::new()]), HashSet::new());
        while let Some(way) = ways.pop_front() {
            if way.last().is_some_and(|last| self.with_barrier.contains(last)) {
                return way;
            }
            let unseen = self.successors[way.last().unwrap_or(&start)].iter().filter(|next| seen.insert(**next));
            ways.extend(unseen.map(|&next| [&way[..], &[next]].concat()));
        }
        Vec::new()
    }
}

/// Whether threads that give an instruction the same operands can get different results. Any load may be in a race.
fn is_source_of_divergence(instruction: Value) -> bool {
    let Some(callee) = instruction.callee() else {
        let touches_memory = [opcode::LOCAL, opcode::LOAD, opcode::COMPARE_EXCHANGE, opcode::ATOMIC_UPDATE];
        return touches_memory.contains(&instruction.opcode());
    };
    match callee.name().strip_prefix("llvm.nvvm.") {
        Some(name) => !UNIFORM_REGISTERS.iter().any(|register| name.starts_with(&format!("read.ptx.sreg.{register}"))),
        // LLVM's own intrinsics are arithmetic if they may be speculated.
        None => !(callee.is_intrinsic() && callee.has_attribute("speculatable")),
    }
}
