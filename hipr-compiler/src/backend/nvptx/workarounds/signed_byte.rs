//! Keeps NVIDIA's assembler from extending the sign of a byte to 32 bits where 16 are asked for.
//!
//! If the assembler finds late that the byte came straight from a sign-extending load, it drops a conversion to a
//! 16-bit register, and with it the clearing of the upper half. So each such conversion is replaced in the PTX by a
//! conversion to 32 bits and a truncation.
//!
//! Needed by: the assembler of CUDA 13.0, with any LLVM.
//! Price: none, since the assembler takes the same two steps either way.

use crate::backend::nvptx::text;
use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround =
    Workaround::assembly("signed_byte", |_| true, |ptx| Ok(text::replace_instructions(ptx, extend_to_32_bits)));

/// The prefix of the names that LLVM gives to 16-bit PTX registers.
const SHORT_REGISTER: &str = "%rs";

fn extend_to_32_bits(mnemonic: &str, result: &str, byte: &str) -> Option<String> {
    let extends = matches!(mnemonic, "cvt.s16.s8" | "cvt.s8.s16" | "cvt.s8.s32" | "cvt.s8.s64");
    (extends && result.starts_with(SHORT_REGISTER))
        .then(|| format!("{{ .reg .s32 %wide; cvt.s32.s8 %wide, {byte}; cvt.u16.u32 {result}, %wide; }}"))
}
