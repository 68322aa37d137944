//! Makes the `half` crate use the GPU's conversion instructions.
//!
//! That crate has no GPU support, so it computes `a + b` by converting to `f32` and back in software. With real
//! conversions in place of those, LLVM folds the whole sequence into one 16-bit instruction.

use crate::llvm::api::Module;

/// Private conversion functions of `half`, each with the function of `hipr-kernels` that replaces it. If a version of
/// `half` renames one, kernels keep its software conversion, which is slow but correct.
const REDIRECTS: [(&str, &str); 4] = [
    ("half::binary16::arch::f16_to_f32_fallback", "hipr_widen_f16"),
    ("half::binary16::arch::f32_to_f16_fallback", "hipr_narrow_f16"),
    ("half::bfloat::convert::bf16_to_f32", "hipr_widen_bf16"),
    ("half::bfloat::convert::f32_to_bf16", "hipr_narrow_bf16"),
];

/// Redirects the calls of each function in [`REDIRECTS`] to a declaration of its replacement, which must then be linked
/// in.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4half", &REDIRECTS);
}
