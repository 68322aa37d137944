//! Instructions that LLVM can emit, but that hardware does not carry out as LLVM expects. Running one is a fault.

use super::Action;
use super::lanes::Dpp;
use super::syntax::{Operand, Syntax};
use super::value::Type;
use super::wave::FIRST_AGPR;
use crate::error::Fault;
use crate::processor::Generation;

/// Makes an action that always faults, for this `reason`.
fn refuse(reason: &'static str) -> Action {
    Box::new(move |_, _| Err(Fault::instruction(reason)))
}

/// Returns `action`, the decoded form of `syntax`, or else an action that faults where hardware would go wrong.
pub(super) fn guard(syntax: &Syntax, action: Action) -> Action {
    let (stem, kind, _) = Type::split(syntax.mnemonic);
    let is_integer = kind.format().is_none();
    let is_shift = matches!(stem, "v_lshlrev" | "v_lshrrev" | "v_ashrrev");

    // Hardware reverses these instructions by swapping their sources before the DPP permutation, and so permutes the
    // wrong source (llvm-project 216835).
    let swaps_sources = is_integer && (stem.starts_with("v_subrev") || stem.starts_with("v_subbrev"))
        || is_shift && syntax.generation < Generation::Rdna3;
    if swaps_sources && Dpp::parse(syntax).is_some() {
        return refuse("has DPP for its first source, which hardware applies to the second");
    }
    // AMD defines `neg_lo` and `neg_hi` only for floats. LLVM can nevertheless fold the negation of an `f16` into an
    // integer instruction.
    if is_integer && stem.starts_with("v_pk_") && (syntax.has("neg_lo") || syntax.has("neg_hi")) {
        return refuse("negates packed integers, which hardware may ignore");
    }
    match syntax.operand(1).and_then(Operand::vector) {
        // CDNA misreads the amount of a 64-bit shift if it is in the last VGPR that the wave was allocated
        // (llvm-project 183839).
        Some(amount) if is_shift && kind.bits() == 64 && syntax.generation.is_cdna() => {
            Box::new(move |wave, context| {
                if amount + 1 == wave.allocation.min(FIRST_AGPR) {
                    return Err(Fault::instruction(
                        "has its amount in the wave's last register, which hardware misreads",
                    ));
                }
                action(wave, context)
            })
        }
        _ => action,
    }
}
