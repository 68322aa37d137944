//! Workarounds for the faults of LLVM's AMD back end, and of AMD's hardware.

mod carry;
mod dot;
mod merge;
mod narrow_product;
mod sdwa;
mod waits;

use crate::backend::workaround::Workaround;

/// All of them, in the order that they apply.
pub const ALL: &[Workaround] = &[
    narrow_product::WORKAROUND,
    carry::WORKAROUND,
    merge::WORKAROUND,
    dot::WORKAROUND,
    sdwa::WORKAROUND,
    waits::WORKAROUND,
];
