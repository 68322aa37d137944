//! Keeps the AMD back end from finding dot products that are not there.
//!
//! LLVM mistakes `a * b + (c * d).rotate_left(e)` on bytes for a dot product, and loses the rotation. It looks for dot
//! products only where it has both the signed and the unsigned instruction, so each function loses the target feature
//! for a kind that it does not call. In a function that calls both kinds, the products are hidden instead. LLVM 23 also
//! makes a saturating 16-bit dot product out of a sum that wraps, so a function that does not call that instruction
//! loses its feature too.
//!
//! Needed by: LLVM 22 and 23.
//! Price: only the `Dot` trait gives dot instructions. Where products are hidden, one instruction for each product.

use crate::backend::workarounds::Workaround;
use crate::backend::workarounds::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround = Workaround::rewrite("dot", deny_dot_products);

fn deny_dot_products(opaque: &Opaque) -> Result<()> {
    let target = opaque.target;
    for function in opaque.module.functions().filter(|function| function.is_defined()) {
        let calls = |names: &[&str]| function.instructions().any(|call| call.calls_intrinsic(names));
        let mut is_exposed = false;
        if !calls(&["amdgcn.udot4", "amdgcn.udot8"]) {
            function.change_target_features(target.llvm_features, "-dot7-insts");
        } else if !calls(&["amdgcn.sdot4", "amdgcn.sdot8", "amdgcn.sudot4", "amdgcn.sudot8"]) {
            function.change_target_features(target.llvm_features, "-dot1-insts,-dot8-insts");
        } else {
            is_exposed = true;
        }
        if calls(&["amdgcn.udot2", "amdgcn.sdot2"]) {
            is_exposed = true;
        } else {
            function.change_target_features(target.llvm_features, "-dot2-insts");
        }
        if is_exposed {
            let products: Vec<_> = function.instructions().filter(|value| is_product_of_variables(*value)).collect();
            products.into_iter().for_each(|product| opaque.hide_result(product));
        }
    }
    Ok(())
}

fn is_product_of_variables(value: Value) -> bool {
    value.opcode() == opcode::MUL && !value.operand(1).is_constant()
}
