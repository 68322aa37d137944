//! Restores the facts that LLVM loses about an address when that address is cast to another address space.
//!
//! On AMD every `alloca` and every constant is reached through an `addrspacecast`. LLVM then no longer knows that the
//! address is aligned, or that it is not null, which is how Rust tells `Some(&x)` from `None`. A test for null that is
//! left in keeps the `alloca` on the stack.

use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::predicate::{EQ, NE};
use crate::llvm::ir::{UNNAMED, opcode};

/// Folds each comparison of an object's address with null. Where an `alloca`'s address becomes an integer, masks off
/// the low bits that its alignment makes zero, so that LLVM knows them.
///
/// Returns whether any comparison was folded.
pub fn restore_facts(module: Module) -> bool {
    let context = module.context();
    let mut has_folded = false;
    let builder = context.builder();
    for instruction in module.instructions().collect::<Vec<_>>() {
        if instruction.opcode() == opcode::ICMP {
            let predicate = api::GetICmpPredicate(instruction);
            let [left, right] = [0, 1].map(|side| api::GetOperand(instruction, side));
            if [EQ, NE].contains(&predicate) && (is_object(left) && is_null(right) || is_object(right) && is_null(left))
            {
                instruction.replace(context.const_int(1, u64::from(predicate == NE)));
                has_folded = true;
            }
        } else if instruction.opcode() == opcode::PTR_TO_INT
            && let alloca = strip_casts(instruction)
            && alloca.opcode() == opcode::ALLOCA
            && let Some(next) = api::GetNextInstruction(instruction)
        {
            let mask = api::ConstInt(instruction.ty(), !(u64::from(api::GetAlignment(alloca)) - 1), 0);
            let masked = api::BuildAnd(builder.before(next), instruction, mask, UNNAMED);
            api::ReplaceAllUsesWith(instruction, masked);
            api::SetOperand(masked, 0, instruction);
        }
    }
    has_folded
}

/// Returns the value under any `ptrtoint` and `addrspacecast` operations.
fn strip_casts(value: Value) -> Value {
    match value.operator_opcode() {
        opcode::PTR_TO_INT | opcode::ADDR_SPACE_CAST => strip_casts(api::GetOperand(value, 0)),
        _ => value,
    }
}

/// Returns whether an address is that of an `alloca` or a global variable, or lies within one. Such an address is never
/// null.
fn is_object(value: Value) -> bool {
    let value = strip_casts(value);
    match value.operator_opcode() {
        opcode::GET_ELEMENT_PTR => api::IsInBounds(value) != 0 && is_object(api::GetOperand(value, 0)),
        operation => operation == opcode::ALLOCA || api::IsAGlobalVariable(value).is_some(),
    }
}

/// Returns whether a value is Rust's null pointer: 0 in the generic address space, or as an `i64`. Address 0 of the
/// stack or of shared memory is a real address.
fn is_null(value: Value) -> bool {
    let value = strip_casts(value);
    api::IsNull(value) != 0 && ["ptr", "i64"].contains(&value.ty().text().as_str())
}
