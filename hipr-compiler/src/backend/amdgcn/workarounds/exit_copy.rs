//! Keeps each lane's last value of a scalar register when the lanes leave a loop in different iterations.
//!
//! LLVM copies such a register to a vector register inside the loop, and passes the copy out through a phi. Its
//! peephole optimiser looks through that phi, after which the copy is folded into a use outside the loop. All lanes
//! then get the value of the last iteration. The option restricts that optimiser to plain copies, so that it looks
//! through no phi.
//!
//! Needed by: LLVM 22. LLVM 23 has not been tried.
//! Price: some moves between the parts of a wide register may stay.

use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::options("exit_copy", &[c"-disable-adv-copy-opt"]);
