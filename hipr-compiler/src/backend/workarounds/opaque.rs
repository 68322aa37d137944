//! Hides values from LLVM's back ends, which is how most workarounds deny them a transformation.
//!
//! A hidden value is the value XOR a zero that comes from inline assembly. LLVM then knows nothing of its bits or of
//! where it came from, so no pattern matches through it.
//!
//! On AMD the zero is in a scalar register, so a value that is the same in all lanes stays so. Hiding a variable costs
//! one instruction for each 32 bits, and hiding a constant costs a scalar register. On NVIDIA both are free, because
//! NVIDIA's assembler sees through the zero. For the same reason this is no help against that assembler's own faults.
//!
//! A pinned value is hidden only from the passes that work on IR. The pin vanishes when instructions are selected, so
//! it costs nothing.

use std::cell::RefCell;
use std::collections::HashMap;

use hipr_target::{Target, Vendor};

use crate::llvm::api::{self, Builder, Machine, Module, Value};
use crate::llvm::ir::UNNAMED;

/// Hides values in one module.
pub struct Opaque {
    pub module: Module,
    pub target: Target,
    pub machine: Machine,
    pub builder: Builder,
    /// The 32-bit zero at the start of each function that has needed one.
    zeros: RefCell<HashMap<Value, Value>>,
}

impl Opaque {
    pub fn new(module: Module, target: Target, machine: Machine) -> Self {
        Self { module, target, machine, builder: module.context().builder(), zeros: RefCell::default() }
    }

    /// A hidden copy of a number or a vector of numbers. It is made just before `user`, where the builder is left.
    pub fn hide(&self, value: Value, user: Value) -> Value {
        let kind = value.kind();
        let bits = api::SizeOfTypeInBits(api::GetModuleDataLayout(self.module), kind) as u32;
        let zero = self.zero(bits, user);
        let integer = api::BuildBitCast(self.builder, value, zero.kind(), UNNAMED);
        api::BuildBitCast(self.builder, api::BuildXor(self.builder, integer, zero, UNNAMED), kind, UNNAMED)
    }

    /// Hides one operand of an instruction.
    pub fn hide_operand(&self, instruction: Value, index: u32) {
        api::SetOperand(instruction, index, self.hide(instruction.operand(index), instruction));
    }

    /// Hides each operand of an instruction that `is_at_risk` picks.
    pub fn hide_operands(&self, instruction: Value, is_at_risk: impl Fn(Value) -> bool) {
        for (operand, index) in instruction.operands().zip(0..) {
            if is_at_risk(operand) {
                self.hide_operand(instruction, index);
            }
        }
    }

    /// Hides an instruction's result from all its users. The instruction must not be a phi.
    pub fn hide_result(&self, instruction: Value) {
        let copy = api::InstructionClone(instruction);
        api::InsertIntoBuilder(self.builder.before(instruction), copy);
        instruction.replace(self.hide(copy, instruction));
    }

    /// A pinned copy of an integer, made just before `user`. Scalar evolution still knows it to equal the original.
    pub fn pin_integer(&self, value: Value, user: Value) -> Value {
        let pin = self.annotate(value, user);
        // With no value, `memory` means `memory(none)`, which lets equal pins merge and unused ones go.
        pin.add_attribute("memory");
        pin
    }

    /// A pinned copy of a value that is not zero, made just before `user`. No pass moves it out of that block.
    pub fn pin_in_place(&self, value: Value, user: Value) -> Value {
        let always = self.annotate(self.module.context().constant(1, 1), user);
        api::BuildSelect(self.builder, always, value, api::ConstNull(value.kind()), UNNAMED)
    }

    /// A call of `llvm.annotation`, which returns its integer argument.
    fn annotate(&self, value: Value, user: Value) -> Value {
        let context = self.module.context();
        let null = api::ConstNull(api::PointerTypeInContext(context, 0));
        let annotation = self.module.intrinsic("llvm.annotation", &[value.kind(), null.kind()]);
        self.builder.before(user).call(annotation, &[value, null, null, context.constant(32, 0)])
    }

    /// A hidden integer zero of any width, made just before `user`.
    fn zero(&self, bits: u32, user: Value) -> Value {
        let function = user.function().expect("the user is an instruction");
        let word = *self.zeros.borrow_mut().entry(function).or_insert_with(|| {
            let (text, constraint) = match self.target.vendor() {
                Vendor::Amd => ("s_mov_b32 $0, 0", "=s"),
                Vendor::Nvidia => ("mov.b32 $0, 0;", "=r"),
            };
            let first = function.instructions().next().expect("a function is never empty");
            self.builder.before(first).pure_assembly(text, constraint)
        });
        let builder = self.builder.before(user);
        let integer = |bits| word.kind().with_integer_bits(bits);
        let count = bits.div_ceil(32);
        let words = if count == 1 {
            word
        } else {
            let insert = |words, index: u32| {
                api::BuildInsertElement(builder, words, word, word.kind().constant(index.into()), UNNAMED)
            };
            let vector = (0..count).fold(api::GetPoison(api::VectorType(word.kind(), count)), insert);
            api::BuildBitCast(builder, vector, integer(32 * count), UNNAMED)
        };
        api::BuildTrunc(builder, words, integer(bits), UNNAMED)
    }
}
