//! The loops that can be unrolled, and by how much.

use std::collections::HashSet;

use super::extents::is_in_buffer;
use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::opcode;
use crate::passes::analysis::effect::Effect;
use crate::passes::analysis::flow::{FlowGraph, Loop, reach, underlying_objects};

/// The most instructions in all the copies of a body together.
const MAX_INSTRUCTIONS: usize = 240;
/// A body with this many loads from buffers keeps memory busy as it is.
const ENOUGH_LOADS: usize = 12;

/// What the copies of a body may come to.
#[derive(Clone, Copy)]
pub struct Budget {
    copies: u32,
    /// The 32-bit registers for their addresses, and for their loads from buffers while those are under way.
    words: usize,
}

impl Budget {
    /// For copies that are straight code, whose loads can overlap.
    pub const WHOLE: Self = Self { copies: 16, words: 48 };
    /// For copies whose loads wait for branches or stores.
    pub const MODEST: Self = Self { copies: 4, words: 24 };
    /// For copies that have few registers to spare.
    pub const TIGHT: Self = Self { copies: 4, words: 20 };
    /// For a reduction by a grid-stride loop. Its grid is commonly sized to fill the GPU, and is all resident only if a thread
    /// takes few registers.
    pub const RESIDENT: Self = Self { copies: 4, words: 12 };
}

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

    pub fn writes(&self) -> bool {
        self.instructions().any(|it| Effect::of(it) == Effect::Write)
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
    /// large for that to pay. `strides` is how many addresses move by a stride that is not a constant. Each copy holds its own.
    pub fn stages(&self, budget: Budget, strides: usize) -> Vec<usize> {
        // Of the instructions that are not counted, most are folded into others or left out of the copies.
        let is_counted = |it: &Value| match it.opcode() {
            opcode::PHI | opcode::FREEZE | opcode::BIT_CAST | opcode::GET_ELEMENT_PTR | opcode::ICMP => false,
            opcode::TRUNC | opcode::ZEXT | opcode::SEXT => false,
            _ => !it.calls_intrinsic(&["assume"]),
        };
        let size = self.instructions().filter(is_counted).count() - self.blocks.len();
        let layout = api::GetModuleDataLayout(api::GetGlobalParent(api::GetBasicBlockParent(self.preheader)));
        let slow_loads: Vec<_> = self.loads().filter(|load| is_in_buffer(load.operand(0))).collect();
        let words: usize =
            slow_loads.iter().map(|load| api::StoreSizeOfType(layout, load.ty()).div_ceil(4) as usize).sum();
        let fits = |copies: &usize| copies * size <= MAX_INSTRUCTIONS && copies * (words + 2 * strides) <= budget.words;
        let first = (1..=budget.copies.ilog2()).rev().map(|power| 1 << power).find(fits);
        let first = first.filter(|_| slow_loads.len() < ENOUGH_LOADS);
        first.into_iter().flat_map(|copies| [copies, copies / 4]).filter(|&copies| copies > 1).collect()
    }

    /// Returns whether this is a grid-stride loop over a `Disjoint` or the like. The default grid has a thread for each
    /// element, so such a loop seldom runs twice.
    pub fn visits_output(&self, dialect: &Dialect) -> bool {
        let is_output = |object: Value| object.is_parameter_with("noalias");
        let writes = |it: Value| it.opcode() == opcode::STORE && underlying_objects(it.operand(1)).any(is_output);
        self.instructions().any(writes) && self.steps_by_grid(dialect)
    }

    /// Returns whether this is a grid-stride loop.
    pub fn steps_by_grid(&self, dialect: &Dialect) -> bool {
        let reads_grid =
            |it: &Value| it.calls_intrinsic(dialect.grid_size) || it.calls_intrinsic(dialect.driver_memory);
        let operands = |it: Value| it.operands().filter(move |_| it.opcode() != 0 && it.opcode() != opcode::PHI);
        let steps_by_grid = |phi: Value| reach([phi.incoming_value(self.latch())], operands).iter().any(reads_grid);
        self.header().phis().filter(|&phi| self.is_predictable(phi)).any(steps_by_grid)
    }
}
