//! Keeps LLVM from treating a value as uniform when it depends on the exit by which each lane left a loop.
//!
//! LLVM's uniformity analysis misses that dependence where the exits meet in one basic block and each supplies a
//! constant, as `return 1` and `return 2` do (llvm-project 216296). LLVM then drops a shuffle or a vote of that value,
//! and merges the lanes' atomics as if their operands were equal. The pass that drops shuffles runs during
//! optimisation, and is switched off. For the later passes, each such constant is pinned inside the loop, which makes
//! it a value that the loop defines.
//!
//! Needed by: LLVM 22 and 23.
//! Price: a shuffle or a vote stays even where the lanes do agree.

use std::collections::HashSet;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround =
    Workaround::visit("loop_exit", pin_constants).with_options(&[c"-amdgpu-enable-uniform-intrinsic-combine=false"]);

/// If several predecessors of `phi` could be exiting a loop, pins each constant that comes from one of them in that
/// predecessor.
fn pin_constants(opaque: &Opaque, phi: Value) {
    if phi.opcode() != opcode::PHI {
        return;
    }
    // Only a basic block with more than one successor can exit a loop.
    let blocks = phi.operands().zip(0..).map(|(_, index)| api::GetIncomingBlock(phi, index));
    let exits: HashSet<BasicBlock> = blocks.filter(|block| block.successors().len() > 1).collect();
    if exits.len() > 1 {
        phi.change_incoming(|value, from| {
            // Incoming instructions are left to the `merge` workaround, which pins them. A zero cannot be pinned, but
            // if the exits supply different values, at least one of those is not zero.
            let is_at_risk = exits.contains(&from) && value.opcode() == 0 && api::IsNull(value) == 0;
            if is_at_risk { opaque.pin_in_place(value, from.terminator()) } else { value }
        });
    }
}
