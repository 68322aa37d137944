//! Keeps 64-bit comparisons with one limit apart on NVIDIA.
//!
//! LLVM turns `a < n && b < n` into `max(a, b) < n`, since PTX has a 64-bit `max`. No GPU has one, so that takes six
//! instructions in place of four, and merged bounds checks are made of little else.

use std::collections::HashSet;

use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::opcode;

/// Gives each such comparison, after the first in its basic block, a copy of the limit that LLVM cannot see through. NVIDIA's
/// assembler removes the copies.
pub fn keep_apart(module: Module) {
    let builder = module.context().builder();
    let wide = module.context().const_int(64, 0).ty();
    let is_combined = |it: &Value| {
        it.opcode() == opcode::ICMP
            && it.operand(0).ty() == wide
            && it
                .users()
                .any(|user| [opcode::AND, opcode::OR, opcode::SELECT].contains(&user.opcode()) && user.ty() == it.ty())
    };
    for block in module.functions().flat_map(Value::basic_blocks) {
        let mut seen = HashSet::new();
        for comparison in block.instructions().filter(is_combined).collect::<Vec<_>>() {
            for side in [0, 1] {
                let limit = comparison.operand(side);
                if !limit.is_constant() && !seen.insert(limit) {
                    let copy = builder.before(comparison).pure_inline_asm("mov.b64 $0, $1;", "=l,l", wide, &[limit]);
                    api::SetOperand(comparison, side, copy);
                }
            }
        }
    }
}
