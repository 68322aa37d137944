//! Hides values from LLVM's back ends, which is how most workarounds deny them a transformation.
//!
//! A *hidden* value is the value XOR a zero that comes from inline assembly. LLVM then knows nothing of its bits or of
//! where it came from, so no pattern matches through it.
//!
//! On AMD the zero is in a scalar register, so a value that is uniform in a wave stays uniform. Hiding a variable costs
//! one instruction for each 32 bits, and hiding a constant costs a scalar register. On NVIDIA both are free, because
//! NVIDIA's assembler sees through the zero. For the same reason, hiding is no help against that assembler's own
//! faults.
//!
//! A *pinned* value is opaque only to the passes that work on IR. The pin is a call of `llvm.annotation`, which
//! instruction selection removes, so it costs nothing.

use std::cell::RefCell;
use std::collections::HashMap;

use hipr_target::{Target, Vendor};

use crate::llvm::api::{self, Builder, Module, TargetMachine, Value};
use crate::llvm::ir::UNNAMED;

/// The module that the workarounds change, with its target and the means to hide and pin its values.
pub struct Opaque {
    pub module: Module,
    pub target: Target,
    pub machine: TargetMachine,
    pub builder: Builder,
    /// For each function that has needed one, the hidden 32-bit zero that is defined at its start.
    zeros: RefCell<HashMap<Value, Value>>,
}

impl Opaque {
    pub fn new(module: Module, target: Target, machine: TargetMachine) -> Self {
        Self { module, target, machine, builder: module.context().builder(), zeros: RefCell::default() }
    }

    /// Returns a hidden copy of a number or a vector of numbers. The copy is computed just before the instruction
    /// `user`, and the builder is left at that position.
    pub fn hide(&self, value: Value, user: Value) -> Value {
        let ty = value.ty();
        let bits = api::SizeOfTypeInBits(api::GetModuleDataLayout(self.module), ty) as u32;
        let zero = self.zero(bits, user);
        let integer = api::BuildBitCast(self.builder, value, zero.ty(), UNNAMED);
        api::BuildBitCast(self.builder, api::BuildXor(self.builder, integer, zero, UNNAMED), ty, UNNAMED)
    }

    /// Replaces an instruction's operand at `index` with a hidden copy.
    pub fn hide_operand(&self, instruction: Value, index: u32) {
        api::SetOperand(instruction, index, self.hide(instruction.operand(index), instruction));
    }

    /// Hides each operand of an instruction for which `is_at_risk` is true.
    pub fn hide_operands(&self, instruction: Value, is_at_risk: impl Fn(Value) -> bool) {
        for (operand, index) in instruction.operands().zip(0..) {
            if is_at_risk(operand) {
                self.hide_operand(instruction, index);
            }
        }
    }

    /// Hides an instruction's result from all its users. The instruction must not be a phi. It is replaced with a
    /// clone, so its handle must not be used again.
    pub fn hide_result(&self, instruction: Value) {
        let copy = api::InstructionClone(instruction);
        api::InsertIntoBuilder(self.builder.before(instruction), copy);
        instruction.replace(self.hide(copy, instruction));
    }

    /// Returns a pinned copy of an integer, computed just before `user`. LLVM's scalar evolution still knows that the
    /// copy equals the original.
    pub fn pin_integer(&self, value: Value, user: Value) -> Value {
        let pin = self.annotate(value, user);
        // The `memory` attribute with a value of 0 means `memory(none)`. That lets LLVM merge equal pins, and remove
        // unused ones.
        pin.add_attribute("memory");
        pin
    }

    /// Returns a pinned copy of `value`, computed just before `user`. No pass moves the copy out of that basic block.
    ///
    /// The copy is a `select` between `value` and zero on a pinned `true`, so `value` must not be the constant zero.
    pub fn pin_in_place(&self, value: Value, user: Value) -> Value {
        let always = self.annotate(self.module.context().const_int(1, 1), user);
        api::BuildSelect(self.builder, always, value, api::ConstNull(value.ty()), UNNAMED)
    }

    /// Inserts a call of `llvm.annotation` before `user`. The call returns the integer `value`.
    fn annotate(&self, value: Value, user: Value) -> Value {
        let context = self.module.context();
        let null = api::ConstNull(api::PointerTypeInContext(context, 0));
        let annotation = self.module.intrinsic("llvm.annotation", &[value.ty(), null.ty()]);
        self.builder.before(user).call(annotation, &[value, null, null, context.const_int(32, 0)])
    }

    /// Returns a hidden integer zero that is `bits` wide, computed just before `user`.
    fn zero(&self, bits: u32, user: Value) -> Value {
        let function = user.parent_function().expect("the user is an instruction");
        let dword = *self.zeros.borrow_mut().entry(function).or_insert_with(|| {
            let (text, constraint) = match self.target.vendor() {
                Vendor::Amd => ("s_mov_b32 $0, 0", "=s"),
                Vendor::Nvidia => ("mov.b32 $0, 0;", "=r"),
            };
            let first = function.instructions().next().expect("a function is never empty");
            self.builder.before(first).pure_inline_asm(text, constraint, function.context().const_int(32, 0).ty(), &[])
        });
        let builder = self.builder.before(user);
        let integer = |bits| dword.ty().with_integer_bits(bits);
        let count = bits.div_ceil(32);
        let dwords = if count == 1 {
            dword
        } else {
            let insert = |dwords, index: u32| {
                api::BuildInsertElement(builder, dwords, dword, dword.ty().const_int(index.into()), UNNAMED)
            };
            let vector = (0..count).fold(api::GetPoison(api::VectorType(dword.ty(), count)), insert);
            api::BuildBitCast(builder, vector, integer(32 * count), UNNAMED)
        };
        api::BuildTrunc(builder, dwords, integer(bits), UNNAMED)
    }
}
