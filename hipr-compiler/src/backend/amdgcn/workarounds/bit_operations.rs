//! Keeps the AMD back end from using gfx950's instruction for an arbitrary bitwise function of three operands.
//!
//! LLVM gives `v_bitop3_b32` the wrong truth table when the two sides of a bitwise expression share a subexpression, as
//! in `((a | b) & c) | (a ^ (a | b))` (llvm-project 198556).
//!
//! Needed by: LLVM 22.
//! Price: gfx950 gets gfx942's code for bitwise expressions.

use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::features("bit_operations", "-bitop3-insts");
