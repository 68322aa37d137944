//! Finds the code from which a thread can only come to its end, as it does in a panic.

use std::collections::{HashMap, HashSet};

use super::effect::Effect;
use super::flow::postorder;
use crate::llvm::api::{BasicBlock, Value};
use crate::llvm::ir::opcode;

/// Says which basic blocks are *doomed*: every path from one ends in `unreachable`, and has no loop and nothing that
/// involves other threads. The rest of the path can therefore be copied.
pub struct Doomed {
    /// Whether a call is one by which a doomed path may end the thread.
    is_exit: fn(Value) -> bool,
    known: HashMap<BasicBlock, bool>,
}

impl Doomed {
    pub fn new(is_exit: fn(Value) -> bool) -> Self {
        Self { is_exit, known: HashMap::new() }
    }

    pub fn contains(&mut self, block: BasicBlock) -> bool {
        if let Some(&is_doomed) = self.known.get(&block) {
            return is_doomed;
        }
        // A path that comes back to this basic block is a loop.
        self.known.insert(block, false);
        let is_exit = self.is_exit;
        let is_doomed = block.terminator().opcode() != opcode::RET
            && block.successors().into_iter().all(|next| self.contains(next))
            && block.instructions().all(|it| Effect::of(it) != Effect::Collective || is_exit(it));
        self.known.insert(block, is_doomed);
        is_doomed
    }
}

/// Returns the basic blocks on all paths from `starts`, which must be doomed, in topological order.
pub fn paths_from(starts: impl IntoIterator<Item = BasicBlock>) -> Vec<BasicBlock> {
    let mut blocks = postorder(starts, BasicBlock::successors, &mut HashSet::new());
    blocks.reverse();
    blocks
}
