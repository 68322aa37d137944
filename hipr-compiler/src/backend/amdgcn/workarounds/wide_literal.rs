//! Splits a scalar move of a 64-bit constant that no instruction can hold.
//!
//! `s_mov_b64` takes a literal of 32 bits. As LLVM moves a constant from vector to scalar registers, it gives that
//! instruction all 64, and the upper ones are lost in the encoding (llvm-project 200576). The assembly text still has
//! all 64 bits, so the move is split there.
//!
//! Needed by: LLVM 22.
//! Price: one more instruction for each such constant, as LLVM spends elsewhere.

use crate::backend::amdgcn::assembly;
use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::assembly(
    "wide_literal",
    |_| true,
    |text| {
        Ok(text
            .split_inclusive('\n')
            .map(|line| split(assembly::code(line)).unwrap_or_else(|| line.to_owned()))
            .collect())
    },
);

/// Returns two 32-bit moves in place of `instruction`, if it is an `s_mov_b64` of a literal that does not fit in 32
/// bits.
fn split(instruction: &str) -> Option<String> {
    let (registers, digits) = instruction.strip_prefix("s_mov_b64 ")?.split_once(", 0x")?;
    let value = u64::from_str_radix(digits, 16).ok().filter(|value| *value > u32::MAX.into())?;
    let [low, high] = match registers.strip_prefix("s[").and_then(|pair| pair.strip_suffix(']')?.split_once(':')) {
        Some((low, high)) => [format!("s{low}"), format!("s{high}")],
        None => [format!("{registers}_lo"), format!("{registers}_hi")],
    };
    Some(format!("\ts_mov_b32 {low}, {:#x}\n\ts_mov_b32 {high}, {:#x}\n", value as u32, value >> 32))
}
