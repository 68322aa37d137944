//! Keeps NVIDIA's assembler from turning a clamp between 0 and 1 into saturating arithmetic.
//!
//! Saturation gives 0 for a NaN, and the assembler uses it for `x.min(1.0).max(0.0)` too, which must give 1. So an upper bound
//! of 1 is read from constant memory, which the host could change. `(a * b).max(0.0).min(1.0)` does give 0, and is left
//! alone if it starts from arithmetic. After an earlier `min`, the assembler would merge the two upper bounds first.
//!
//! Needed by: NVIDIA's assembler, with any LLVM.
//! Price: two instructions for each such clamp.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::clamp::{is_arithmetic, is_minimum, is_positive_part};
use crate::backend::workarounds::opaque::Opaque;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{Linkage, UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::visit("saturation", load_upper_bound);

const CONSTANT_MEMORY: u32 = 4;

/// What the names of the variables start with.
const NAME: &str = "hipr_bound";

fn load_upper_bound(opaque: &Opaque, instruction: Value) {
    let is_one = |value: Value| value.is_constant() && value.constant_floats().any(|number| number == 1.0);
    let is_at_risk = match instruction.opcode() {
        opcode::SELECT => {
            let condition = instruction.operand(0);
            condition.opcode() == opcode::FLOAT_COMPARE && condition.operands().any(is_one)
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
            let loaded = api::BuildLoad2(opaque.builder.before(instruction), one.kind(), address, UNNAMED);
            api::SetOperand(instruction, index, loaded);
        }
    }
}

/// A variable in constant memory that starts as `value`.
fn variable(module: Module, value: Value) -> Value {
    let is_same = |variable: &Value| variable.name().starts_with(NAME) && api::GetInitializer(*variable) == Some(value);
    module.variables().find(is_same).unwrap_or_else(|| {
        let variable = api::AddGlobalInAddressSpace(module, value.kind(), UNNAMED, CONSTANT_MEMORY);
        variable.rename(NAME);
        variable.set_linkage(Linkage::Internal);
        api::SetInitializer(variable, value);
        api::SetExternallyInitialized(variable, 1);
        variable
    })
}
