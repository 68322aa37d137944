//! Gives the `half` crate the GPU's conversions.
//!
//! That crate knows no GPU, so it does `a + b` by converting to `f32` and back in software. With the real
//! conversions in their place, LLVM makes the whole of that one 16-bit instruction.

use super::api::{self, Module};
use super::ir::opcode;

/// Private functions of `half`, and those of `hipr-kernels` that do the same. One that has been renamed is
/// only slow.
const REDIRECTS: [(&str, &str); 4] = [
    ("half::binary16::arch::f16_to_f32_fallback", "hipr_widen_f16"),
    ("half::binary16::arch::f32_to_f16_fallback", "hipr_narrow_f16"),
    ("half::bfloat::convert::bf16_to_f32", "hipr_widen_bf16"),
    ("half::bfloat::convert::f32_to_bf16", "hipr_narrow_bf16"),
];

/// Flags for that crate which keep rustc from inlining its functions before they can be replaced. rustc never inlines
/// across a difference in sanitizers, and none is on.
pub const FLAGS: [&str; 3] =
    ["-Zinline-mir=no", "-Zcrate-attr=feature(sanitize)", "-Zcrate-attr=sanitize(address = \"off\")"];

/// Sends the calls of [`REDIRECTS`] to declarations of their replacements.
pub fn redirect(module: Module) {
    super::link::redirect(module, "4half", &REDIRECTS);
}

/// States the rounding of every conversion from `f32` to `f16` that the optimiser has left, which keeps the AMD back
/// end from merging it with a product. LLVM 22 makes the two `v_fma_mixlo_f16 a, b, 0`, and so turns -0 into +0.
pub fn keep_conversions_apart(module: Module) {
    let (context, mode) = (module.context(), "round.tonearest");
    let mode = api::MetadataAsValue(context, api::MDStringInContext2(context, mode.as_ptr().cast(), mode.len()));
    let builder = context.builder();
    let conversions: Vec<_> = module.instructions().filter(|value| value.opcode() == opcode::NARROW_FLOAT).collect();
    for conversion in conversions {
        let wide = api::GetOperand(conversion, 0);
        let lanes = match conversion.kind().text().as_str() {
            _ if !wide.kind().text().contains("float") => continue,
            "half" => String::new(),
            other => match other.strip_suffix(" x half>") {
                Some(count) => count.replace('<', "v"),
                None => continue,
            },
        };
        let signature = conversion.kind().function(&[wide.kind(), mode.kind()]);
        let round = module.declare(&format!("llvm.fptrunc.round.{lanes}f16.{lanes}f32"), signature);
        conversion.replace(builder.before(conversion).call(round, &[wide, mode]));
    }
}
