//! Keeps the back ends from reasoning about an index in the narrow type that it was widened from.
//!
//! Three passes look through such an extension, and each forgets that the narrow number wraps:
//!
//! - The load and store vectoriser works out the distance between two elements in the narrow type. With a `u8` index,
//!   `table[i]` and `table[i | 64]` of `u32` are then one element (llvm-project 223500, 186671).
//! - Strength reduction derives one address from another by the difference of their narrow indexes (204278).
//! - `separate-const-offset-from-gep` moves a constant out of an index even through a truncation that loses bits
//!   (221381).
//!
//! The remedy has three steps. First, each truncation under an extension has its operand pinned. Then
//! `separate-const-offset-from-gep` moves the constants out of the indexes, after which most adjacent elements are
//! plainly adjacent, with no reasoning in a narrow type. Last, every extension that is a GEP's index is pinned.
//!
//! Needed by: LLVM 22 and 23.
//! Price: none that has been measured.

use std::collections::{HashMap, HashSet};

use hipr_target::Vendor;

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::rewrite("narrow_index", pin_narrow_indexes);

fn pin_narrow_indexes(opaque: &Opaque) -> Result<()> {
    let geps = || opaque.module.instructions().filter(|value| value.opcode() == opcode::GET_ELEMENT_PTR);

    for truncation in extended_truncations(geps().flat_map(|gep| gep.operands().skip(1))) {
        api::SetOperand(truncation, 0, opaque.pin_integer(truncation.operand(0), truncation));
    }
    if geps().any(|gep| gep.operands().any(is_extension)) {
        // Each back end runs these passes itself, to share an address between basic blocks, but by then the pins would
        // stop them.
        let passes = match opaque.target.vendor() {
            Vendor::Amd => "function(separate-const-offset-from-gep,early-cse)",
            Vendor::Nvidia => "function(separate-const-offset-from-gep,speculative-execution,early-cse)",
        };
        opaque.module.run_passes(passes, Some(opaque.machine));
    }
    // Each extension gets one pin, directly after it. No pass hoists a pin, so a pin beside each GEP would keep equal
    // GEPs in sibling basic blocks from being merged.
    let mut pins = HashMap::new();
    for gep in geps() {
        for (extension, index) in gep.operands().zip(0..).filter(|(index, _)| is_extension(*index)) {
            let next = api::GetNextInstruction(extension).expect("a block ends in a terminator");
            let pin = *pins.entry(extension).or_insert_with(|| opaque.pin_integer(extension, next));
            api::SetOperand(gep, index, pin);
        }
    }
    Ok(())
}

/// Returns whether this is a `zext` or a `sext` of a scalar.
fn is_extension(value: Value) -> bool {
    matches!(value.opcode(), opcode::ZEXT | opcode::SEXT) && value.ty().vector_size().is_none()
}

/// Returns the truncations that feed one of `indexes` through an extension. The search follows only the instructions
/// that `separate-const-offset-from-gep` moves constants across.
fn extended_truncations(indexes: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut pending: Vec<_> =
        indexes.filter(|index| index.ty().vector_size().is_none()).map(|index| (index, false)).collect();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some((value, is_extended)) = pending.pop() {
        if !seen.insert((value, is_extended)) {
            continue;
        }
        match value.opcode() {
            opcode::TRUNC if is_extended => found.push(value),
            opcode::ZEXT | opcode::SEXT => pending.push((value.operand(0), true)),
            opcode::TRUNC | opcode::ADD | opcode::SUB | opcode::OR | opcode::XOR => {
                pending.extend(value.operands().map(|operand| (operand, is_extended)));
            }
            _ => {}
        }
    }
    found
}
