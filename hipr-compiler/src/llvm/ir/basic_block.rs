//! Basic blocks, and the edges between them.

use std::iter::successors;

use super::{UNNAMED, opcode};
use crate::llvm::api::{self, BasicBlock, Value};

impl BasicBlock {
    pub fn terminator(self) -> Value {
        api::GetBasicBlockTerminator(self)
    }

    /// Returns the terminator's destinations, in order. For a conditional branch, the first is taken if the condition
    /// is true.
    pub fn successors(self) -> Vec<Self> {
        (0..api::GetNumSuccessors(self.terminator())).map(|index| api::GetSuccessor(self.terminator(), index)).collect()
    }

    /// Returns the basic blocks that branch to this one. One that does so twice is listed twice.
    pub fn predecessors(self) -> impl Iterator<Item = Self> {
        api::BasicBlockAsValue(self).users().map(api::GetInstructionParent)
    }

    /// If this basic block ends in a conditional branch, returns its condition, and its destinations for true and false.
    pub fn conditional_branch(self) -> Option<(Value, [Self; 2])> {
        let branch = self.terminator();
        let destinations = self.successors().try_into().ok().filter(|_| branch.opcode() != opcode::SWITCH)?;
        Some((api::GetCondition(branch), destinations))
    }

    /// Makes the terminator lead to `new` wherever it leads to `old`. No phi is changed.
    pub fn replace_successor(self, old: Self, new: Self) {
        for (_, index) in self.successors().into_iter().zip(0..).filter(|&(next, _)| next == old) {
            api::SetSuccessor(self.terminator(), index, new);
        }
    }

    /// Moves the terminator to a new basic block, and returns that. This one is left with no terminator.
    pub fn split_off_terminator(self) -> Self {
        let (terminator, rest) = (self.terminator(), self.new_sibling());
        self.replace_successors_phi_uses_with(rest);
        api::InstructionRemoveFromParent(terminator);
        api::InsertIntoBuilder(terminator.context().builder().at_end(rest), terminator);
        rest
    }

    /// Appends an empty basic block to the function that holds this one.
    pub fn new_sibling(self) -> Self {
        let function = api::GetBasicBlockParent(self);
        api::AppendBasicBlockInContext(function.context(), function, UNNAMED)
    }

    /// Makes the phis of this basic block's successors name `empty` as their predecessor, in place of this basic block.
    /// `empty` must have no instructions yet, and is meant to take over the terminator.
    fn replace_successors_phi_uses_with(self, empty: Self) {
        // The C interface updates those phis only as a side effect of replacing all uses of a basic block. That also
        // redirects the branches to this basic block, so a second replacement moves them back.
        let [this, replacement] = [self, empty].map(api::BasicBlockAsValue);
        api::ReplaceAllUsesWith(this, replacement);
        api::ReplaceAllUsesWith(replacement, this);
        // If this basic block branches to itself, it was not its own successor while the branches were redirected. Its
        // own phis were therefore missed, and are rebuilt here.
        if self.successors().contains(&self) {
            let builder = this.context().builder();
            for old in self.phis().collect::<Vec<_>>() {
                let new = api::BuildPhi(builder.before(old), old.ty(), UNNAMED);
                for (value, index) in old.operands().zip(0..) {
                    let from = api::GetIncomingBlock(old, index);
                    api::AddIncoming(new, &value, if from == self { &empty } else { &from }, 1);
                }
                old.replace(new);
            }
        }
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|value| value.opcode() == opcode::PHI)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        successors(api::GetFirstInstruction(self), |instruction| api::GetNextInstruction(*instruction))
    }
}
