//! Workarounds for the faults of LLVM's NVIDIA back end, and of NVIDIA's assembler.

mod cycles;
mod guarded_shift;
mod negation;
mod ordered_comparison;
mod saturation;
mod signed_byte;
mod widened_shift;

use crate::backend::workarounds::Workaround;

/// NVIDIA's workarounds, in the order that they apply.
pub const ALL: &[Workaround] = &[
    guarded_shift::WORKAROUND,
    widened_shift::WORKAROUND,
    saturation::WORKAROUND,
    negation::WORKAROUND,
    signed_byte::WORKAROUND,
    ordered_comparison::WORKAROUND,
    cycles::WORKAROUND,
];
