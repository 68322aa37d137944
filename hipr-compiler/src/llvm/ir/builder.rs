//! Builders, which insert new instructions at a chosen position.

use std::ffi::c_uint;
use std::ptr;

use super::UNNAMED;
use crate::llvm::api::{self, BasicBlock, Builder, Type, Value};

impl Builder {
    /// Moves the insertion point to just before `instruction`. Every copy of this handle shares that point.
    pub fn before(self, instruction: Value) -> Self {
        api::PositionBuilderBefore(self, instruction);
        self
    }

    /// Moves the insertion point to the end of `block`.
    pub fn at_end(self, block: BasicBlock) -> Self {
        api::PositionBuilderAtEnd(self, block);
        self
    }

    /// Moves the insertion point to just after `instruction`, which must not be a terminator.
    pub fn after(self, instruction: Value) -> Self {
        self.before(api::GetNextInstruction(instruction).expect("nothing goes after the end of a block"))
    }

    /// Inserts inline assembly that has no operands. It has side effects and clobbers memory, so no memory access moves
    /// across it.
    pub fn inline_asm(self, text: &str) {
        let clobbers = "~{memory}";
        let function_type = api::VoidTypeInContext(api::GetBuilderContext(self)).fn_type(&[]);
        let [start, list] = [text, clobbers].map(|text| text.as_ptr().cast());
        let assembly = api::GetInlineAsm(function_type, start, text.len(), list, clobbers.len(), 1, 0, 0, 0);
        api::BuildCall2(self, function_type, assembly, ptr::null(), 0, UNNAMED);
    }

    /// Inserts inline assembly that has no side effects, and returns its result, of type `ty`. `constraints` names the
    /// class of register of the result and then of each input, as in `=s,v`.
    pub fn pure_inline_asm(self, text: &str, constraints: &str, ty: Type, inputs: &[Value]) -> Value {
        let function_type = ty.fn_type(&Vec::from_iter(inputs.iter().map(|input| input.ty())));
        let [start, list] = [text, constraints].map(|text| text.as_ptr().cast());
        let assembly = api::GetInlineAsm(function_type, start, text.len(), list, constraints.len(), 0, 0, 0, 0);
        let call = api::BuildCall2(self, function_type, assembly, inputs.as_ptr(), inputs.len() as c_uint, UNNAMED);
        // The `memory` attribute with a value of 0 means `memory(none)`.
        ["memory", "nounwind", "willreturn"].into_iter().for_each(|attribute| call.add_attribute(attribute));
        call
    }

    /// Inserts the arithmetic instruction `opcode`, with no flags, so that an integer wraps.
    pub fn binary(self, opcode: i32, left: Value, right: Value) -> Value {
        api::BuildBinOp(self, opcode, left, right, UNNAMED)
    }

    pub fn compare(self, predicate: i32, left: Value, right: Value) -> Value {
        api::BuildICmp(self, predicate, left, right, UNNAMED)
    }

    pub fn select(self, condition: Value, yes: Value, no: Value) -> Value {
        api::BuildSelect(self, condition, yes, no, UNNAMED)
    }

    /// Returns a value that is true if `condition` equals `outcome`. It is frozen, so it is never poison.
    pub fn comes_out(self, condition: Value, outcome: bool) -> Value {
        let condition = api::BuildFreeze(self, condition, UNNAMED);
        if outcome { condition } else { api::BuildNot(self, condition, UNNAMED) }
    }

    /// Inserts a phi that takes each of the values when control comes from the basic block beside it.
    pub fn phi(self, ty: Type, incoming: impl IntoIterator<Item = (Value, BasicBlock)>) -> Value {
        let phi = api::BuildPhi(self, ty, UNNAMED);
        incoming.into_iter().for_each(|(value, from)| phi.add_incoming(value, from));
        phi
    }

    pub fn call(self, function: Value, arguments: &[Value]) -> Value {
        api::BuildCall2(
            self,
            function.function_type(),
            function,
            arguments.as_ptr(),
            arguments.len() as c_uint,
            UNNAMED,
        )
    }
}
