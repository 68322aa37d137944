//! Keeps the back ends from reasoning about an index in the narrow type that it was widened from.
//!
//! Three passes look through such an extension, and each forgets that the narrow number wraps:
//!
//! - The load and store vectoriser works out the distance between two elements in the narrow type. With a `u8` index,
//!   `table[i]` and `table[i | 64]` of `u32` are then one element (llvm-project 223500, 186671).
//! - Strength reduction derives one address from another by the difference of their narrow indexes (204278).
//! - The pass that moves a constant out of an index does so through a truncation that loses bits (221381).
//!
//! So a truncation under an extension has its operand pinned. Then the constants are moved, which shows most neighbouring
//! elements to be such without any guess. Last, every extension that is an index is pinned.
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
    let addresses = || opaque.module.instructions().filter(|value| value.opcode() == opcode::ELEMENT_ADDRESS);

    for truncation in extended_truncations(addresses().flat_map(|address| address.operands().skip(1))) {
        api::SetOperand(truncation, 0, opaque.pin_integer(truncation.operand(0), truncation));
    }
    if addresses().any(|address| address.operands().any(is_extension)) {
        // These are the passes that each back end would use to share an address between blocks, but for the pins.
        let passes = match opaque.target.vendor() {
            Vendor::Amd => "function(separate-const-offset-from-gep,early-cse)",
            Vendor::Nvidia => "function(separate-const-offset-from-gep,speculative-execution,early-cse)",
        };
        opaque.module.run(passes, Some(opaque.machine));
    }
    // No pass hoists a pin, so one beside each address would keep equal addresses in sibling blocks from merging.
    let mut pins = HashMap::new();
    for address in addresses() {
        for (extension, index) in address.operands().zip(0..).filter(|(index, _)| is_extension(*index)) {
            let next = api::GetNextInstruction(extension).expect("a block ends in a terminator");
            let pin = *pins.entry(extension).or_insert_with(|| opaque.pin_integer(extension, next));
            api::SetOperand(address, index, pin);
        }
    }
    Ok(())
}

fn is_extension(value: Value) -> bool {
    matches!(value.opcode(), opcode::ZERO_EXTEND | opcode::SIGN_EXTEND) && value.kind().lanes().is_none()
}

/// The truncations that some index reaches through an extension, by the instructions that constants are moved across.
fn extended_truncations(indexes: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut pending: Vec<_> =
        indexes.filter(|index| index.kind().lanes().is_none()).map(|index| (index, false)).collect();
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some((value, is_extended)) = pending.pop() {
        if !seen.insert((value, is_extended)) {
            continue;
        }
        match value.opcode() {
            opcode::TRUNCATE if is_extended => found.push(value),
            opcode::ZERO_EXTEND | opcode::SIGN_EXTEND => pending.push((value.operand(0), true)),
            opcode::TRUNCATE | opcode::ADD | opcode::SUBTRACT | opcode::OR | opcode::XOR => {
                pending.extend(value.operands().map(|operand| (operand, is_extended)));
            }
            _ => {}
        }
    }
    found
}
