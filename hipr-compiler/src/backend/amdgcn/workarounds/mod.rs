//! Workarounds for the faults of LLVM's AMD back end, and of AMD's hardware.

mod alias_scopes;
mod bit_operations;
mod byte_permute;
mod carry;
mod carry_in;
mod division;
mod division_estimate;
mod dot;
mod dpp;
mod dual_issue;
mod empty_mask;
mod exit_copy;
mod float_atomic;
mod float_bounds;
mod float_to_i16;
mod float_zero;
mod half_bits;
mod half_registers;
mod leading_zeros;
mod loop_exit;
mod machine_cse;
mod matrix_delays;
mod merge;
mod multiply_24;
mod narrow_product;
mod packed_clamp;
mod packed_floats;
mod panic_operands;
mod scalar_difference;
mod sdwa;
pub mod shift_amount;
mod waits;
mod wide_literal;
mod wide_or;
mod wide_sum;

use crate::backend::workarounds::Workaround;

/// AMD's workarounds, in the order that they apply.
pub const ALL: &[Workaround] = &[
    alias_scopes::WORKAROUND,
    bit_operations::WORKAROUND,
    half_registers::WORKAROUND,
    dpp::WORKAROUND,
    machine_cse::WORKAROUND,
    multiply_24::WORKAROUND,
    sdwa::WORKAROUND,
    dot::WORKAROUND,
    carry::WORKAROUND,
    wide_sum::WORKAROUND,
    carry_in::WORKAROUND,
    wide_or::WORKAROUND,
    byte_permute::WORKAROUND,
    packed_clamp::WORKAROUND,
    division::WORKAROUND,
    scalar_difference::WORKAROUND,
    leading_zeros::WORKAROUND,
    float_to_i16::WORKAROUND,
    float_zero::WORKAROUND,
    float_bounds::WORKAROUND,
    half_bits::WORKAROUND,
    packed_floats::WORKAROUND,
    narrow_product::WORKAROUND,
    float_atomic::WORKAROUND,
    division_estimate::WORKAROUND,
    merge::WORKAROUND,
    loop_exit::WORKAROUND,
    exit_copy::WORKAROUND,
    empty_mask::WORKAROUND,
    waits::WORKAROUND,
    wide_literal::WORKAROUND,
    shift_amount::WORKAROUND,
    panic_operands::WORKAROUND,
    dual_issue::WORKAROUND,
    matrix_delays::WORKAROUND,
];
