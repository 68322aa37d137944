//! Workarounds for the faults of LLVM's optimiser, and for the faults that both of its GPU back ends have.

mod half_overflow;
mod narrow_index;
mod selected_zero;
mod sign_bits;

use crate::backend::workarounds::Workaround;

/// The shared workarounds, in the order that they apply. A vendor's own apply after them.
pub const ALL: &[Workaround] =
    &[half_overflow::WORKAROUND, narrow_index::WORKAROUND, selected_zero::WORKAROUND, sign_bits::WORKAROUND];
