//! Finds the alignment of an address that a loop advances, as one over a slice's elements does.
//!
//! LLVM does not follow an alignment round a loop. The fields of a `Vector4<f32>` would then be four loads and not one.

use std::collections::HashSet;

use super::analysis::step::constant;
use crate::llvm::api::{self, Module, TargetData, Value};
use crate::llvm::ir::opcode;

/// The alignment of the widest access.
const WIDEST: u64 = 16;

/// Raises the alignment of each load and store to what its address is known to have.
pub fn infer(module: Module) {
    let layout = api::GetModuleDataLayout(module);
    for access in module.instructions().filter(|access| access.ordering() == 0) {
        let address = match access.opcode() {
            opcode::LOAD => access.operand(0),
            opcode::STORE => access.operand(1),
            _ => continue,
        };
        let known = 1 << low_bits(address, layout, &mut HashSet::new()).trailing_zeros();
        api::SetAlignment(access, api::GetAlignment(access).max(known));
    }
}

/// Returns a number whose lowest set bit is an alignment that `address` has. The phis in `seen` are being accounted for already.
fn low_bits(address: Value, layout: TargetData, seen: &mut HashSet<Value>) -> u64 {
    match address.opcode() {
        opcode::PHI if !seen.insert(address) => WIDEST,
        opcode::PHI => address.operands().fold(WIDEST, |bits, incoming| bits | low_bits(incoming, layout, seen)),
        opcode::ADDR_SPACE_CAST => low_bits(address.operand(0), layout, seen),
        opcode::GET_ELEMENT_PTR if address.operands().count() == 2 => {
            let size = api::ABISizeOfType(layout, api::GetGEPSourceElementType(address));
            let index = constant(address.operand(1)).map_or(1, i64::cast_unsigned);
            low_bits(address.operand(0), layout, seen) | size.wrapping_mul(index)
        }
        _ => WIDEST | address.parameter_alignment(),
    }
}
