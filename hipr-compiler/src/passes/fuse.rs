//! Fuses multiplications and additions, in the kernels that allow it with `#[kernel(fma)]`.
//!
//! LLVM could be told to do this, but it decides late, and may then decide differently for two copies of the same code. Threads
//! that took different copies would disagree on a value that ought to be uniform, such as the result of a reduction. So it
//! is done here, before any code has been copied.

use super::entry::Kernel;
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::{UNNAMED, opcode};

/// The modules of `hipr-kernels` whose results depend on each operation being rounded as it is written.
const EXACT_MODULES: [&str; 2] = ["hipr_kernels::math::", "hipr_kernels::rounding::"];

/// Runs `inline`, which must inline everything into the entries, and fuses what each kernel allows. hipr's own math functions
/// are inlined only afterwards, and so stay as they are.
pub fn while_inlining(module: Module, kernels: &[Kernel], inline: impl Fn()) {
    if kernels.iter().any(|kernel| kernel.fma) {
        let exact: Vec<_> = module.functions().filter(|&function| is_exact(function)).map(Value::name).collect();
        let replace_attribute = |old: &str, new: &str| {
            for function in exact.iter().filter_map(|name| module.function(name)) {
                function.remove_attribute(old);
                function.add_attribute(new);
            }
        };
        replace_attribute("alwaysinline", "noinline");
        inline();
        kernels.iter().filter(|kernel| kernel.fma).for_each(|kernel| fuse(module, kernel.entry(module)));
        replace_attribute("noinline", "alwaysinline");
    }
    inline();
}

fn is_exact(function: Value) -> bool {
    let name = function.rust_name();
    let is_export = name.starts_with("hipr_")
        && (name.ends_with("_f32") || name.ends_with("_f64"))
        && !name.starts_with("hipr_run_");
    let is_inside =
        |module: &&str| name.starts_with(module) || name.starts_with('<') && name.contains(&format!(" as {module}"));
    function.is_defined() && (is_export || EXACT_MODULES.iter().any(is_inside))
}

/// Turns each sum or difference with a product into a fused multiply-add, unless the product is also needed for anything else.
fn fuse(module: Module, function: Value) {
    let builder = module.context().builder();
    let is_sum = |value: &Value| [opcode::FADD, opcode::FSUB].contains(&value.opcode());
    let is_product = |value: &Value| {
        value.opcode() == opcode::FMUL && value.ty().float_bits() > Some(16) && value.users().all(|user| is_sum(&user))
    };
    let side_of_product = |sum: Value| Some((sum, sum.operands().position(|operand| is_product(&operand))? as u32));
    for (sum, side) in Vec::from_iter(function.instructions().filter(is_sum).filter_map(side_of_product)) {
        let product = sum.operand(side);
        let mut operands = [product.operand(0), product.operand(1), sum.operand(1 - side)];
        builder.before(sum);
        if sum.opcode() == opcode::FSUB {
            let subtracted = &mut operands[if side == 0 { 2 } else { 0 }];
            *subtracted = api::BuildFNeg(builder, *subtracted, UNNAMED);
        }
        sum.replace(builder.call(module.intrinsic("llvm.fma", &[sum.ty()]), &operands));
    }
}
