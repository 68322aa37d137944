//! Keeps the AMD back end from allocating the two 16-bit halves of a register separately (true16), on gfx11 and gfx12.
//!
//! LLVM does that by default, and LLVM 23's pattern for `u32::from(x) << 16 | z` ORs the low half of `z` into the high
//! half (llvm-project 211102, 220843).
//!
//! Needed by: LLVM 23.
//! Price: a 16-bit value takes a whole register.

use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::features("half_registers", "-real-true16");
