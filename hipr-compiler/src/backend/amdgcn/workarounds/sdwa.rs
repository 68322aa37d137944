//! Keeps the AMD back end from folding shifts and masks into the operands of other instructions (SDWA).
//!
//! On gfx9 a 16-bit instruction clears the upper half of its register, and LLVM counts on that. Yet it folds a signed
//! 16-bit shift by 8 into an operand that extends the sign to all 32 bits, so an `i8` that is cast to `u16` and then
//! widened keeps its sign.
//!
//! Needed by: LLVM 22.
//! Price: before gfx11, one instruction for each byte that is unpacked.

use crate::backend::workaround::Workaround;

pub const WORKAROUND: Workaround = Workaround::options("sdwa", &[c"-amdgpu-sdwa-peephole=false"]);
