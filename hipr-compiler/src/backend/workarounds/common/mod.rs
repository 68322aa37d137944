//! Workarounds for faults of LLVM's optimiser, and those that both of its GPU back ends have.

mod half_overflow;
mod narrow_index;
mod selected_zero;
mod sign_bits;

use crate::backend::workarounds::Workaround;

/// All of them, in the order that they apply. A vendor's own come afterwards.
pub const ALL: &[Workaround] =
    &[half_overflow::WORKAROUND, narrow_index::WORKAROUND, selected_zero::WORKAROUND, sign_bits::WORKAROUND];
