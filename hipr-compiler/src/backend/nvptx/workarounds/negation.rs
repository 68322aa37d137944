//! Removes `neg.s16`, `neg.s32` and `abs.s16` from the PTX, since NVIDIA's assembler miscompiles them.
//!
//! The assembler assumes that `neg.s16` and `abs.s16` of -32768 give +32768 when the result is widened. And from sm_90
//! on, it can lose a `neg.s32` as it merges two minimums or maximums into one instruction. LLVM makes these
//! instructions out of many others, so they are replaced in the PTX: a negation by a complement and an increment, and
//! `abs.s16` by `abs.s32`.
//!
//! Needed by: NVIDIA's assembler, with any LLVM.
//! Price: at most one instruction for each one that is replaced.

use crate::backend::nvptx::text;
use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround =
    Workaround::assembly("negation", |_| true, |ptx| Ok(text::replace_instructions(ptx, replace)));

fn replace(mnemonic: &str, result: &str, value: &str) -> Option<String> {
    match mnemonic {
        "neg.s16" | "neg.s32" => {
            let bits = mnemonic.trim_start_matches("neg.s");
            Some(format!("not.b{bits} {result}, {value}; add.s{bits} {result}, {result}, 1;"))
        }
        "abs.s16" => Some(format!(
            "{{ .reg .s32 %wide; cvt.s32.s16 %wide, {value}; abs.s32 %wide, %wide; cvt.u16.u32 {result}, %wide; }}"
        )),
        _ => None,
    }
}
