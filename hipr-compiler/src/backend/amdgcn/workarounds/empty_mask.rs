//! Keeps a wave from running through a matrix instruction with no lane active.
//!
//! A wave that skips a branch has an empty mask there. LLVM drops the jump over a short branch, since ordinary instructions
//! then do nothing. A matrix instruction may ignore the mask, and so would add its product in every wave. LLVM keeps the jump
//! over any inline assembly, so each basic block with such an instruction gets an empty piece.
//!
//! Needed by: LLVM 22. Later versions have not been tried without it.
//! Price: that jump.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::Value;
use crate::llvm::dialect::Dialect;

pub const WORKAROUND: Workaround = Workaround::rewrite("empty_mask", keep_jumps);

fn keep_jumps(opaque: &Opaque) -> Result<()> {
    let operations = &Dialect::of(opaque.target.vendor()).matrix_operations;
    for block in opaque.module.functions().flat_map(Value::basic_blocks) {
        if block.instructions().any(|it| operations.include(it)) {
            opaque.builder.before(block.terminator()).inline_asm("");
        }
    }
    Ok(())
}
