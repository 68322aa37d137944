//! Keeps the AMD back end from eliminating common subexpressions among machine instructions (machine CSE).
//!
//! A carry or a comparison gives a lane mask, with zeros for the lanes that are inactive. LLVM reuses such a mask from
//! inside a loop after the loop, where the lanes that left early have lost their bits (llvm-project 195270).
//!
//! Needed by: LLVM 22.
//! Price: about 1% more instructions.

use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::options("machine_cse", &[c"-disable-machine-cse"]);
