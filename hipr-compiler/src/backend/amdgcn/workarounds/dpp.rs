//! Keeps the AMD back end from folding a move between lanes (DPP) into the instruction that uses it.
//!
//! To do that LLVM swaps operands, and turns `v_sub` into `v_subrev`. Hardware then takes the wrong operand of the two
//! from the other lane (llvm-project 216835, 218393).
//!
//! Needed by: LLVM 22 and 23.
//! Price: one instruction for each step of a wave's reduction or scan.

use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::options("dpp", &[c"-amdgpu-dpp-combine=false"]);
