//! The loops that can be unrolled, and by how much.

use std::collections::HashSet;

use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;
use crate::passes::analysis::effect::Effect;
use crate::passes::analysis::flow::{FlowGraph, Loop, reach, underlying_objects};

/// The most copies of a body in one loop.
const MAX_COPIES: u32 = 16;
/// The most instructions in all those copies together.
const MAX_INSTRUCTIONS: usize = 200;
/// The most 32-bit words that all those copies load. Each takes a register while it is under way.
const MAX_WORDS: usize = 48;

/// An innermost loop that can be copied.
pub struct Body {
    pub preheader: BasicBlock,
    /// The basic blocks in topological order, from the header to the latch.
    pub blocks: Vec<BasicBlock>,
}

impl Body {
    pub fn of(cycle: &Loop, flow: &FlowGraph) -> Option<Self> {
        let [latch] = cycle.latches[..] else { return None };
        let [preheader] = Vec::from_iter(cycle.header.predecessors().filter(|&from| from != latch))[..] else {
            return None;
        };
        let blocks: Vec<_> = flow.blocks.iter().copied().filter(|block| cycle.blocks.contains(block)).collect();
        let is_natural = blocks[0] == cycle.header
            && blocks[1..].iter().all(|block| block.predecessors().all(|from| cycle.blocks.contains(&from)));
        let body = Self { preheader, blocks };
        let is_plain = is_natural
            && body.latch() == latch
            && preheader.successors().len() == 1
            && latch.terminator().opcode() != opcode::SWITCH
            && !latch.terminator().forbids_unrolling()
            && body.instructions().all(|it| Effect::of(it) != Effect::Collective);
        is_plain.then_some(body)
    }

    pub fn header(&self) -> BasicBlock {
        self.blocks[0]
    }

    pub fn latch(&self) -> BasicBlock {
        self.blocks[self.blocks.len() - 1]
    }

    /// Returns whether `value` is an instruction of the loop.
    pub fn holds(&self, value: Value) -> bool {
        value.parent_block().is_some_and(|block| self.blocks.contains(&block))
    }

    /// Returns whether `value` is a phi of the header.
    pub fn carries(&self, value: Value) -> bool {
        value.opcode() == opcode::PHI && value.parent_block() == Some(self.header())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    pub fn loads(&self) -> impl Iterator<Item = Value> {
        self.instructions().filter(|&it| Effect::of(it) == Effect::Read)
    }

    /// Returns the instructions of the loop that `value` is computed from within one iteration, and `value` itself.
    pub fn sources(&self, value: Value) -> HashSet<Value> {
        let operands = |it: Value| it.operands().filter(move |&operand| !self.carries(it) && self.holds(operand));
        reach(Some(value).filter(|&it| self.holds(it)), operands)
    }

    /// Returns whether what `value` will be in later iterations can be computed ahead, with no load.
    pub fn is_predictable(&self, value: Value) -> bool {
        let operands = |it: Value| it.operands().filter(|&operand| self.holds(operand));
        let sources = reach(Some(value).filter(|&it| self.holds(it)), operands);
        sources.into_iter().all(|it| self.carries(it) || Effect::of(it) == Effect::None)
    }

    /// Iterates over the basic blocks that lead to more than one other in the loop.
    pub fn forks(&self) -> impl Iterator<Item = BasicBlock> {
        let forks =
            |block: &BasicBlock| block.successors().iter().filter(|next| self.blocks.contains(next)).count() > 1;
        self.blocks.iter().copied().filter(forks)
    }

    /// Returns whether the loop has a precise division or square root, whose machine code may have branches.
    pub fn divides(&self) -> bool {
        self.instructions().any(|it| it.opcode() == opcode::FDIV || it.calls_intrinsic(&["sqrt"]))
    }

    /// Returns how many copies of the body each unrolled loop has, in the order that they run. There are none if the body is too
    /// large for that to pay. `is_crowded` says that few registers are free, and `has_branches` that the copies cannot be
    /// scheduled as one.
    pub fn stages(&self, is_crowded: bool, has_branches: bool) -> Vec<usize> {
        // Of the instructions that are not counted, most are folded into others or left out of the copies.
        let is_counted = |it: &Value| match it.opcode() {
            opcode::PHI | opcode::FREEZE | opcode::BIT_CAST | opcode::GET_ELEMENT_PTR | opcode::ICMP => false,
            opcode::TRUNC | opcode::ZEXT | opcode::SEXT => false,
            _ => !it.calls_intrinsic(&["assume"]),
        };
        let size = self.instructions().filter(is_counted).count() - self.blocks.len();
        let layout = api::GetModuleDataLayout(api::GetGlobalParent(api::GetBasicBlockParent(self.preheader)));
        let words: usize = self.loads().map(|load| api::StoreSizeOfType(layout, load.ty()).div_ceil(4) as usize).sum();
        let (max_copies, max_words) = match (is_crowded, has_branches) {
            (true, _) => (4, MAX_WORDS / 4),
            (_, true) => (4, MAX_WORDS / 2),
            _ => (MAX_COPIES, MAX_WORDS),
        };
        let fits = |copies: &usize| copies * size <= MAX_INSTRUCTIONS && copies * words <= max_words;
        let first = (1..=max_copies.ilog2()).rev().map(|power| 1 << power).find(fits);
        first.into_iter().flat_map(|copies| [copies, copies / 4]).filter(|&copies| copies > 1).collect()
    }

    /// Returns whether this is a grid-stride loop over a `Disjoint` or the like. The default grid has a thread for each
    /// element, so such a loop seldom runs twice.
    pub fn visits_output(&self, dialect: &Dialect) -> bool {
        let is_output = |object: Value| object.is_parameter_with("noalias");
        let writes = |it: Value| it.opcode() == opcode::STORE && underlying_objects(it.operand(1)).any(is_output);
        let reads_grid =
            |it: &Value| it.calls_intrinsic(dialect.grid_size) || it.calls_intrinsic(dialect.driver_memory);
        let operands = |it: Value| it.operands().filter(move |_| it.opcode() != 0 && it.opcode() != opcode::PHI);
        let steps_by_grid = |phi: Value| reach([phi.incoming_value(self.latch())], operands).iter().any(reads_grid);
        let mut counters = self.header().phis().filter(|&phi| self.is_predictable(phi));
        self.instructions().any(writes) && counters.any(steps_by_grid)
    }
}
