//! Denies the AMD back end two kinds of instruction that only gfx950 has.
//!
//! LLVM gives `v_bitop3_b32` the wrong truth table when the two sides of a bitwise expression share a part, as in
//! `((a | b) & c) | (a ^ (a | b))` (llvm-project 198556). And `v_ashr_pk_u8_i32`, which shifts, clamps and packs two
//! bytes, writes 16 bits of a register of which LLVM then uses all 32.
//!
//! Needed by: LLVM 22, and LLVM 23 for the second.
//! Price: gfx950 gets gfx942's code for these expressions.

use crate::backend::workaround::Workaround;

pub const WORKAROUND: Workaround = Workaround::features("bit_operations", "-bitop3-insts,-ashr-pk-insts");
