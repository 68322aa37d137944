//! Instructions, and in particular calls and phis.

use std::collections::HashMap;
use std::ffi::c_uint;

use super::{bytes, opcode};
use crate::llvm::api::{self, BasicBlock, Value};

impl Value {
    /// Returns an instruction's [`opcode`], or 0 for any other value.
    pub fn opcode(self) -> i32 {
        api::GetInstructionOpcode(self)
    }

    /// Returns the [`opcode`] of an instruction or of a constant expression, which LLVM together calls operators.
    /// Returns 0 for any other value.
    pub fn operator_opcode(self) -> i32 {
        if api::IsAConstantExpr(self).is_some() { api::GetConstOpcode(self) } else { self.opcode() }
    }

    /// Returns the [`ordering`](super::ordering) of a fence or an atomic access, or 0 for any other value. For a
    /// `cmpxchg`, it is the ordering on success.
    pub fn ordering(self) -> i32 {
        match self.opcode() {
            opcode::LOAD | opcode::STORE | opcode::FENCE | opcode::ATOMIC_RMW => api::GetOrdering(self),
            opcode::ATOMIC_CMP_XCHG => api::GetCmpXchgSuccessOrdering(self),
            _ => 0,
        }
    }

    /// Returns whether this instruction converts a wider float, or a vector of them, to `f16`.
    pub fn is_fptrunc_to_half(self) -> bool {
        self.opcode() == opcode::FP_TRUNC && self.ty().text().contains("half")
    }

    /// Returns the function that holds this instruction, or `None` if this value is not an instruction.
    pub fn parent_function(self) -> Option<Self> {
        api::IsAInstruction(self).map(|instruction| api::GetBasicBlockParent(api::GetInstructionParent(instruction)))
    }

    /// Returns the basic block that holds this instruction, or `None` if this value is not an instruction.
    pub fn parent_block(self) -> Option<BasicBlock> {
        api::IsAInstruction(self).map(api::GetInstructionParent)
    }

    /// Removes the flags, such as `nuw`, and the metadata by which this instruction could give poison or be undefined.
    /// They may hold only because of a branch that the instruction is being moved above.
    pub fn drop_assumptions(self) {
        match self.opcode() {
            opcode::ADD | opcode::SUB | opcode::MUL | opcode::SHL | opcode::TRUNC => {
                api::SetNUW(self, 0);
                api::SetNSW(self, 0);
            }
            opcode::UDIV | opcode::SDIV | opcode::LSHR | opcode::ASHR => api::SetExact(self, 0),
            opcode::ZEXT | opcode::UI_TO_FP => api::SetNNeg(self, 0),
            opcode::ICMP => api::SetICmpSameSign(self, 0),
            opcode::GET_ELEMENT_PTR => api::GEPSetNoWrapFlags(self, 0),
            opcode::LOAD => ["noundef", "range"].into_iter().for_each(|kind| self.set_metadata(kind, None)),
            _ => {}
        }
    }

    /// Replaces all uses of this instruction with `new`, and erases the instruction. Its handle must not be used again.
    pub fn replace(self, new: Self) {
        api::ReplaceAllUsesWith(self, new);
        api::InstructionEraseFromParent(self);
    }

    /// Returns what a call calls: a function, a function pointer or inline assembly. Returns `None` if this value is
    /// not a call.
    pub fn callee(self) -> Option<Self> {
        (self.opcode() == opcode::CALL).then(|| api::GetCalledValue(self))
    }

    /// Makes this call call `function`, which must have the same type as the old callee.
    pub fn set_callee(self, function: Self) {
        api::SetOperand(self, self.arguments().len() as c_uint, function);
    }

    /// Returns a call's arguments, which are its operands without the callee.
    pub fn arguments(self) -> Vec<Self> {
        let mut operands: Vec<_> = self.operands().collect();
        operands.pop();
        operands
    }

    /// Returns whether this is a call of one of the named intrinsics. Leave the `llvm.` prefix and the type suffixes
    /// out of each name: `umin` matches `llvm.umin.i32`, and `uadd` matches both `llvm.uadd.sat.i8` and
    /// `llvm.uadd.with.overflow.i8`.
    pub fn calls_intrinsic(self, names: &[&str]) -> bool {
        let Some(callee) = self.callee().map(Self::name) else { return false };
        let after = |name: &str| callee.strip_prefix("llvm.")?.strip_prefix(name);
        names.iter().filter_map(|name| after(name)).any(|types| types.is_empty() || types.starts_with('.'))
    }

    /// Returns the text of the inline assembly that this calls, or `None` if it is no such call.
    pub fn inline_asm_text(self) -> Option<String> {
        let mut len = 0;
        let start = api::GetInlineAsmAsmString(api::IsAInlineAsm(self.callee()?)?, &mut len);
        Some(String::from_utf8_lossy(&bytes(start, len)).into_owned())
    }

    /// Returns the callee, if this is a call of anything but an intrinsic or inline assembly.
    pub fn real_callee(self) -> Option<Self> {
        self.callee().filter(|&callee| api::IsAInlineAsm(callee).is_none() && !callee.is_intrinsic())
    }

    /// Returns the value that this phi takes when control comes from the predecessor `from`.
    pub fn incoming_value(self, from: BasicBlock) -> Self {
        self.incoming().find(|&(_, block)| block == from).expect("a phi lists every way in").0
    }

    /// Iterates over this phi's values, each with the predecessor that it is for.
    pub fn incoming(self) -> impl Iterator<Item = (Self, BasicBlock)> {
        self.operands().zip(0..).map(move |(value, index)| (value, api::GetIncomingBlock(self, index)))
    }

    pub fn add_incoming(self, value: Self, from: BasicBlock) {
        api::AddIncoming(self, &value, &from, 1);
    }

    /// Replaces each incoming value of this phi. `change` takes the old value and its predecessor, and returns the new
    /// value. It is called once for each predecessor.
    pub fn change_incoming(self, mut change: impl FnMut(Self, BasicBlock) -> Self) {
        // A phi that lists one predecessor twice must have the same value for both.
        let mut changed = HashMap::new();
        for (value, index) in self.operands().zip(0..) {
            let from = api::GetIncomingBlock(self, index);
            api::SetOperand(self, index, *changed.entry(from).or_insert_with(|| change(value, from)));
        }
    }
}
