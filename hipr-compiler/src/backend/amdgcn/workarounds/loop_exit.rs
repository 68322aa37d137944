//! Keeps LLVM from taking all lanes to agree on a value that depends on the exit by which each left a loop.
//!
//! Its analysis misses that where the exits meet in one block and give constants, as `return 1` and `return 2` do
//! (llvm-project 216296). It then drops a shuffle or a vote of that value, and merges the lanes' atomics as if their operands
//! were equal. The pass that drops shuffles runs during optimisation, and is switched off. For the later passes, each such
//! constant is made a value of the loop by pinning it there.
//!
//! Needed by: LLVM 22 and 23.
//! Price: a shuffle or a vote stays even where the lanes do agree.

use std::collections::HashSet;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Block, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround =
    Workaround::visit("loop_exit", pin_constants).with_options(&[c"-amdgpu-enable-uniform-intrinsic-combine=false"]);

fn pin_constants(opaque: &Opaque, phi: Value) {
    if phi.opcode() != opcode::PHI {
        return;
    }
    // Only a block that has a choice of successors can be a loop's way out.
    let blocks = phi.operands().zip(0..).map(|(_, index)| api::GetIncomingBlock(phi, index));
    let exits: HashSet<Block> = blocks.filter(|block| block.successors().len() > 1).collect();
    if exits.len() > 1 {
        phi.change_incoming(|value, from| {
            // The `merge` workaround pins instructions. If the exits give different values, not all are zero.
            let is_at_risk = exits.contains(&from) && value.opcode() == 0 && api::IsNull(value) == 0;
            if is_at_risk { opaque.pin_in_place(value, from.terminator()) } else { value }
        });
    }
}
