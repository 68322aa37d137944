//! Tells LLVM what it forgets about an address once that is cast to another address space.
//!
//! On AMD every local and every constant is reached through such a cast. LLVM then no longer knows that the
//! address is aligned or that it is not null, which is how Rust tells `Some(&x)` from `None`. A test that is
//! left in keeps a local on the stack.

use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::predicate::{EQUAL, NOT_EQUAL};
use crate::llvm::ir::{UNNAMED, opcode};

/// Folds comparisons of objects with null, and marks the low bits of locals' addresses as zero.
///
/// Returns whether it folded any.
pub fn restore_facts(module: Module) -> bool {
    let (context, mut has_folded) = (module.context(), false);
    let builder = context.builder();
    for instruction in module.instructions().collect::<Vec<_>>() {
        if instruction.opcode() == opcode::COMPARE {
            let (predicate, [left, right]) =
                (api::GetICmpPredicate(instruction), [0, 1].map(|side| api::GetOperand(instruction, side)));
            if [EQUAL, NOT_EQUAL].contains(&predicate)
                && (is_object(left) && is_null(right) || is_object(right) && is_null(left))
            {
                instruction.replace(context.constant(1, u64::from(predicate == NOT_EQUAL)));
                has_folded = true;
            }
        } else if instruction.opcode() == opcode::POINTER_TO_INTEGER
            && let local = uncast(instruction)
            && local.opcode() == opcode::LOCAL
            && let Some(next) = api::GetNextInstruction(instruction)
        {
            let mask = api::ConstInt(instruction.kind(), !(u64::from(api::GetAlignment(local)) - 1), 0);
            let masked = api::BuildAnd(builder.before(next), instruction, mask, UNNAMED);
            api::ReplaceAllUsesWith(instruction, masked);
            api::SetOperand(masked, 0, instruction);
        }
    }
    has_folded
}

fn uncast(value: Value) -> Value {
    match value.operation() {
        opcode::POINTER_TO_INTEGER | opcode::ADDRESS_SPACE_CAST => uncast(api::GetOperand(value, 0)),
        _ => value,
    }
}

/// Whether an address is that of a local or a global, or lies within one.
fn is_object(value: Value) -> bool {
    let value = uncast(value);
    match value.operation() {
        opcode::ELEMENT_ADDRESS => api::IsInBounds(value) != 0 && is_object(api::GetOperand(value, 0)),
        operation => operation == opcode::LOCAL || api::IsAGlobalVariable(value).is_some(),
    }
}

/// Whether a value is Rust's null. Address 0 of the stack or of shared memory is a real address.
fn is_null(value: Value) -> bool {
    let value = uncast(value);
    api::IsNull(value) != 0 && ["ptr", "i64"].contains(&value.kind().text().as_str())
}
