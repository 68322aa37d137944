//! Gives the `half` crate the GPU's conversions.
//!
//! That crate knows no GPU, so it does `a + b` by converting to `f32` and back in software. With the real
//! conversions in their place, LLVM makes the whole of that one 16-bit instruction.

use crate::llvm::api::Module;

/// Private functions of `half`, and those of `hipr-kernels` that do the same. One that has been renamed is
/// only slow.
const REDIRECTS: [(&str, &str); 4] = [
    ("half::binary16::arch::f16_to_f32_fallback", "hipr_widen_f16"),
    ("half::binary16::arch::f32_to_f16_fallback", "hipr_narrow_f16"),
    ("half::bfloat::convert::bf16_to_f32", "hipr_widen_bf16"),
    ("half::bfloat::convert::f32_to_bf16", "hipr_narrow_bf16"),
];

/// Sends the calls of [`REDIRECTS`] to declarations of their replacements.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4half", &REDIRECTS);
}
