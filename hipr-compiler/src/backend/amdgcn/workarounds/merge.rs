//! Keeps the AMD back end from losing a value where three or more paths meet.
//!
//! As it gives code its structured control flow, LLVM 22 lifts an instruction that costs nothing, such as a cast, out of
//! an `else` block, and takes the value to be there already. That holds for a plain `if` and `else`. With a condition
//! like `a && (b || c)`, some lanes get the other side's value (llvm-project pull request 183792).
//! So each such value goes through a `select`, which is not lifted, on a `true` that stays hidden until instructions are
//! chosen, when both vanish.

use crate::backend::workaround::Workaround;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode};

pub const WORKAROUND: Workaround = Workaround::rewrite("merge", |module, _| Ok(protect(module)));

/// Protects every value at risk. The optimiser would be hindered by this, so it must come last.
fn protect(module: Module) {
    let context = module.context();
    let (builder, null) = (context.builder(), api::ConstNull(api::PointerTypeInContext(context, 0)));
    let arguments = [context.constant(1, 1), null, null, context.constant(32, 0)];
    let signature = arguments[0].kind().function(&arguments.map(Value::kind));
    let merges = module.instructions().filter(|value| value.opcode() == opcode::PHI && value.operands().count() > 2);
    for merge in merges.collect::<Vec<_>>() {
        for (value, index) in merge.operands().zip(0..) {
            let from = api::GetIncomingBlock(merge, index);
            if may_be_free(value) && from.successors().len() == 1 {
                let hide = module.declare("llvm.annotation.i1.p0", signature);
                let always = builder.before(from.terminator()).call(hide, &arguments);
                let same = api::BuildSelect(builder, always, value, api::ConstNull(value.kind()), UNNAMED);
                api::SetOperand(merge, index, same);
            }
        }
    }
}

/// Whether this is an instruction, and not one of those that always cost something: arithmetic, a load or a comparison.
fn may_be_free(value: Value) -> bool {
    !matches!(value.opcode(), 0 | opcode::ADD..=opcode::LOAD | opcode::COMPARE | opcode::PHI)
}
