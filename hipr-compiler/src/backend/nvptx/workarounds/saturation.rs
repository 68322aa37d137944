//! Keeps NVIDIA's assembler from turning a clamp between 0 and 1 into saturating arithmetic.
//!
//! Saturation gives 0 for a NaN, and the assembler uses it for `x.min(1.0).max(0.0)` too, which must give 1. So an
//! upper bound of 1 is loaded from constant memory. The host could change that memory, so the assembler cannot assume
//! its value. `(a * b).max(0.0).min(1.0)` does give 0, and is left alone if it starts from arithmetic. It is not left
//! alone after an earlier `min`, since the assembler would merge the two upper bounds first.
//!
//! Needed by: NVIDIA's assembler, with any LLVM.
//! Price: two instructions for each such clamp.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::clamp::{is_arithmetic, is_minimum, is_positive_part};
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("saturation", load_upper_bound);

/// NVPTX's address space for constant memory.
const CONSTANT_MEMORY: u32 = 4;

/// The prefix of the names of the variables that hold the bounds.
const NAME: &str = "hipr_bound";

/// Replaces a constant 1.0 with a load, in a `min` or a `select` that could be the upper bound of a clamp.
fn load_upper_bound(opaque: &Opaque, instruction: Value) {
    let is_one = |value: Value| value.is_constant() && value.constant_floats().any(|number| number == 1.0);
    let is_at_risk = match instruction.opcode() {
        opcode::SELECT => {
            let condition = instruction.operand(0);
            condition.opcode() == opcode::FCMP && condition.operands().any(is_one)
        }
        _ if is_minimum(instruction) => {
            let inner = instruction.operand(0);
            !(is_positive_part(inner) && is_arithmetic(inner.operand(0)))
        }
        _ => false,
    };
    if is_at_risk {
        for (one, index) in instruction.operands().zip(0..).filter(|(operand, _)| is_one(*operand)) {
            let address = variable(opaque.module, one);
            let loaded = api::BuildLoad2(opaque.builder.before(instruction), one.ty(), address, UNNAMED);
            api::SetOperand(instruction, index, loaded);
        }
    }
}

/// Returns the variable in constant memory whose initial value is `value`, and adds it to the module on first use. It
/// is marked as externally initialised, so that LLVM does not fold loads of it.
fn variable(module: Module, value: Value) -> Value {
    let is_same = |variable: &Value| variable.name().starts_with(NAME) && api::GetInitializer(*variable) == Some(value);
    module.global_variables().find(is_same).unwrap_or_else(|| {
        let variable = api::AddGlobalInAddressSpace(module, value.ty(), UNNAMED, CONSTANT_MEMORY);
        variable.set_name(NAME);
        variable.set_linkage(Linkage::Internal);
        api::SetInitializer(variable, value);
        api::SetExternallyInitialized(variable, 1);
        variable
    })
}
