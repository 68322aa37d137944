//! Gives NVIDIA's `aligned` barrier to a kernel whose threads are sure to meet the same barriers in the same order.
//!
//! Kernels are written with the barrier that is defined under divergence. After one of those, ptxas doubts that a warp is
//! whole, and keeps a second path for every later barrier, shuffle and vote. That costs registers and 6% of the time
//! of a tiled matrix product.
//!
//! A branch is *divergent* if threads of one block may disagree on it. It does no harm if its sides join before either
//! meets a barrier. A side that can never meet one, such as a panic, does not count: barriers wait for no thread that ends.

use std::collections::{HashMap, HashSet, VecDeque};

use super::api::{self, Block, Module, Value};
use super::ir::opcode;

const PLAIN: &str = "llvm.nvvm.barrier.cta.sync.all";
const ALIGNED: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

/// The special registers that are the same throughout a block.
const UNIFORM_REGISTERS: [&str; 3] = ["ctaid.", "nctaid.", "ntid."];

/// Replaces the barriers of each entry in which no branch can part threads at one.
pub fn align(module: Module, entries: impl Iterator<Item = Value>) {
    let Some(plain) = module.function(PLAIN) else { return };
    let aligned = module.declare(ALIGNED, plain.signature());
    for entry in entries {
        let barriers: Vec<_> = entry.instructions().filter(|call| call.callee() == Some(plain)).collect();
        // A function that stays out of line may hold barriers that this cannot see.
        let is_real_call = |callee: Value| api::IsAInlineAsm(callee).is_none() && !callee.is_intrinsic();
        if !entry.instructions().filter_map(Value::callee).any(is_real_call) && Flow::new(entry, &barriers).is_uniform()
        {
            barriers.into_iter().for_each(|call| api::SetOperand(call, call.arguments().len() as u32, aligned));
        }
    }
}

/// The blocks of a function from which a barrier can be reached, and the ways between them.
struct Flow {
    function: Value,
    with_barrier: HashSet<Block>,
    successors: HashMap<Block, HashSet<Block>>,
}

impl Flow {
    fn new(function: Value, barriers: &[Value]) -> Self {
        let mut predecessors = HashMap::<_, Vec<_>>::new();
        for block in function.blocks() {
            block.successors().into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
        }
        let with_barrier: HashSet<_> = barriers.iter().map(|call| api::GetInstructionParent(*call)).collect();
        let live = reach(with_barrier.iter().copied(), |block| predecessors.remove(&block).unwrap_or_default());
        let live_successors =
            |block: Block| block.successors().into_iter().filter(|next| live.contains(next)).collect();
        Self { function, with_barrier, successors: live.iter().map(|&block| (block, live_successors(block))).collect() }
    }

    /// Spreads divergence from its sources, and says whether every branch that it reaches is harmless.
    fn is_uniform(&self) -> bool {
        let mut pending: Vec<_> =
            self.function.instructions().filter(|value| is_source_of_divergence(*value)).collect();
        let mut divergent = HashSet::new();
        while let Some(value) = pending.pop() {
            if !divergent.insert(value) {
                continue;
            }
            pending.extend(value.users());
            let block = api::GetInstructionParent(value);
            if value == block.terminator() && self.successors.get(&block).is_some_and(|sides| sides.len() > 1) {
                let Some(region) = self.up_to_join(block) else { return false };
                // There a value depends on the way that a thread came, and on how often it went round a loop.
                pending
                    .extend(region.into_iter().flat_map(Block::instructions).filter(|phi| phi.opcode() == opcode::PHI));
            }
        }
        true
    }

    /// The blocks from a branch up to where its sides join, that one included, or `None` if a barrier can come first.
    fn up_to_join(&self, branch: Block) -> Option<HashSet<Block>> {
        let region = |join: Block| {
            let onwards = |block: Block| {
                let goes_on = block != join && !self.with_barrier.contains(&block);
                self.successors[&block].iter().copied().filter(move |_| goes_on)
            };
            reach(self.successors[&branch].iter().copied(), onwards)
        };
        let has_no_barrier = |(join, region): &(Block, HashSet<Block>)| {
            region.iter().all(|block| block == join || !self.with_barrier.contains(block))
        };
        // A join lies on every way to a barrier, so it is enough to try the blocks of one.
        self.way_to_barrier(branch)
            .into_iter()
            .map(|join| (join, region(join)))
            .find(has_no_barrier)
            .map(|found| found.1)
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

/// The blocks that `next` leads to from `starts`, those included.
fn reach<I: IntoIterator<Item = Block>>(
    starts: impl Iterator<Item = Block>,
    mut next: impl FnMut(Block) -> I,
) -> HashSet<Block> {
    let (mut pending, mut seen) = (starts.collect::<Vec<_>>(), HashSet::new());
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            pending.extend(next(block));
        }
    }
    seen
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
