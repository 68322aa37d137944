//! Workarounds for faults that both of LLVM's GPU back ends have.

mod narrow_index;
mod selected_zero;
mod sign_bits;

use crate::backend::workaround::Workaround;

/// All of them, in the order that they apply. A vendor's own come afterwards.
pub const ALL: &[Workaround] = &[narrow_index::WORKAROUND, selected_zero::WORKAROUND, sign_bits::WORKAROUND];
