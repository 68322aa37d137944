//! Makes the copy of an aligned 16-byte value one load and one store on NVIDIA.
//!
//! A value that is moved whole, as in `y[i] = x[i]`, stays a `memcpy`. NVPTX lowers that in 8-byte pieces, and does not
//! load them through the read-only cache.

use crate::llvm::api::{self, Module};
use crate::llvm::ir::UNNAMED;

/// The size of the largest copy that is worth holding in registers.
const MAX_BYTES: u64 = 128;

/// Turns each short `memcpy` of a multiple of 16 bytes, between addresses that are aligned to 16, into a vector load
/// and a vector store.
pub fn widen(module: Module) {
    let context = module.context();
    let is_copy = |name: String| name.starts_with("llvm.memcpy.p");
    let builder = context.builder();
    let copies = module.instructions().filter(|call| call.callee().is_some_and(|callee| is_copy(callee.name())));
    for copy in copies.collect::<Vec<_>>() {
        let [to, from, len, is_volatile] = copy.arguments()[..] else { continue };
        let bytes = api::IsAConstantInt(len).map_or(0, api::ConstIntGetZExtValue);
        let is_aligned = [0, 1].into_iter().all(|argument| copy.argument_alignment(argument) >= 16);
        if is_aligned && (16..=MAX_BYTES).contains(&bytes) && bytes.is_multiple_of(16) && api::IsNull(is_volatile) != 0
        {
            let words = api::VectorType(api::IntTypeInContext(context, 32), bytes as u32 / 4);
            let value = api::BuildLoad2(builder.before(copy), words, from, UNNAMED);
            api::SetAlignment(value, 16);
            api::SetAlignment(api::BuildStore(builder, value, to), 16);
            api::InstructionEraseFromParent(copy);
        }
    }
}
