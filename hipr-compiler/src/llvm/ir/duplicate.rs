//! Copies an acyclic part of a function.

use std::collections::HashMap;

use super::opcode;
use crate::llvm::api::{self, BasicBlock, Value};

/// A copy of some basic blocks, which is appended to their function.
pub struct Duplicate {
    values: HashMap<Value, Value>,
    blocks: HashMap<BasicBlock, BasicBlock>,
}

impl Duplicate {
    /// Copies `blocks`, which must be in topological order, apart from any edges to the first.
    ///
    /// The phis of the first are not copied: `entering` gives the value that stands for each. The other phis keep only
    /// their edges from within `blocks`. An edge to the first, or out of `blocks`, keeps its destination, and the caller
    /// must redirect it or add it to the phis there.
    pub fn of(blocks: &[BasicBlock], entering: impl Fn(Value) -> Value) -> Self {
        let builder = blocks[0].terminator().context().builder();
        let mut copy = Self {
            values: blocks[0].phis().map(|phi| (phi, entering(phi))).collect(),
            blocks: blocks.iter().map(|&block| (block, block.new_sibling())).collect(),
        };
        for &block in blocks {
            builder.at_end(copy.block(block));
            for instruction in block.instructions().skip(if block == blocks[0] { block.phis().count() } else { 0 }) {
                let new = if instruction.opcode() == opcode::PHI {
                    let copied = |(value, from)| Some((copy.value(value), *copy.blocks.get(&from)?));
                    builder.phi(instruction.ty(), instruction.incoming().filter_map(copied))
                } else {
                    let new = api::InstructionClone(instruction);
                    instruction
                        .operands()
                        .zip(0..)
                        .for_each(|(old, index)| api::SetOperand(new, index, copy.value(old)));
                    api::InsertIntoBuilder(builder, new);
                    new
                };
                copy.values.insert(instruction, new);
            }
            for (next, index) in block.successors().into_iter().zip(0..).filter(|&(next, _)| next != blocks[0]) {
                api::SetSuccessor(copy.block(block).terminator(), index, copy.block(next));
            }
        }
        copy
    }

    /// Returns the copy of a value, or the value itself if it was not copied.
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    /// Returns the copy of a basic block, or the basic block itself if it was not copied.
    pub fn block(&self, original: BasicBlock) -> BasicBlock {
        self.blocks.get(&original).copied().unwrap_or(original)
    }
}
