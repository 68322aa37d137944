//! Builders, which insert new instructions at a chosen position.

use std::ffi::c_uint;
use std::ptr;

use super::UNNAMED;
use crate::llvm::api::{self, BasicBlock, Builder, Value};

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

    /// Inserts inline assembly that has no inputs and no side effects, and returns its 32-bit result. `constraint`
    /// names the result's class of register, such as `=s`.
    pub fn pure_inline_asm(self, text: &str, constraint: &str) -> Value {
        let function_type = api::IntTypeInContext(api::GetBuilderContext(self), 32).fn_type(&[]);
        let [start, output] = [text, constraint].map(|text| text.as_ptr().cast());
        let assembly = api::GetInlineAsm(function_type, start, text.len(), output, constraint.len(), 0, 0, 0, 0);
        let call = api::BuildCall2(self, function_type, assembly, ptr::null(), 0, UNNAMED);
        // The `memory` attribute with a value of 0 means `memory(none)`.
        ["memory", "nounwind", "willreturn"].into_iter().for_each(|attribute| call.add_attribute(attribute));
        call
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
