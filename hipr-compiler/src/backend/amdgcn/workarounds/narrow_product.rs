//! Keeps the AMD back end from merging a product with its conversion to `f16`.

use crate::backend::workaround::Workaround;
use crate::llvm::api::{self, Module};
use crate::llvm::ir::opcode;

pub const WORKAROUND: Workaround =
    Workaround::rewrite("narrow_product", |module, _| Ok(keep_conversions_apart(module)));

/// States the rounding.
fn keep_conversions_apart(module: Module) {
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
