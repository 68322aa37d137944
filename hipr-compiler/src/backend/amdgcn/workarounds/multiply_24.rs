//! Keeps the AMD back end from making 24-bit multiplications before it selects instructions.
//!
//! Such a multiplication ignores its operands' upper bits, so LLVM drops the masks that cleared them. It may then merge
//! the product with a 64-bit sum into `v_mad_u64_u32`, which reads those bits (llvm-project 198729).
//!
//! Needed by: LLVM 22.
//! Price: a 32-bit multiplication where only another basic block shows that the operands are small.

use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::options("multiply_24", &[c"-amdgpu-codegenprepare-mul24=false"]);
