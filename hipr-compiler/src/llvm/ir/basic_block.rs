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

    /// Appends an empty basic block to the function that holds this one.
    pub fn new_sibling(self) -> Self {
        let function = api::GetBasicBlockParent(self);
        api::AppendBasicBlockInContext(function.context(), function, UNNAMED)
    }

    /// Makes the phis of this basic block's successors name `empty` as their predecessor, in place of this basic block.
    /// `empty` must have no instructions yet, and is meant to take over the terminator.
    pub fn replace_successors_phi_uses_with(self, empty: Self) {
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
