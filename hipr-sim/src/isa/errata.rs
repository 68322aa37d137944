//! Instructions that LLVM can emit, but that hardware does not carry out as LLVM expects. Running one is a fault.

use super::Action;
use super::lanes::Shuffle;
use super::syntax::{Operand, Syntax};
use super::value::Type;
use super::wave::ACCUMULATORS;
use crate::error::Fault;
use crate::processor::Generation;

fn refuse(reason: &'static str) -> Action {
    Box::new(move |_, _| Err(Fault::instruction(reason)))
}

/// Gives back `action`, or one that faults where hardware would go wrong.
pub(super) fn guard(syntax: &Syntax, action: Action) -> Action {
    let (stem, kind, _) = Type::split(syntax.mnemonic);
    let is_integer = kind.format().is_none();
    let is_shift = matches!(stem, "v_lshlrev" | "v_lshrrev" | "v_ashrrev");

    // These get their reversed order by swapping their sources before the DPP permutation (llvm-project 216835).
    let swaps_sources = is_integer && (stem.starts_with("v_subrev") || stem.starts_with("v_subbrev"))
        || is_shift && syntax.generation < Generation::Rdna3;
    if swaps_sources && Shuffle::parse(syntax).is_some() {
        return refuse("has DPP for its first source, which hardware applies to the second");
    }
    // AMD defines negation only for floats. LLVM can fold that of an `f16` into an integer instruction all the same.
    if is_integer && stem.starts_with("v_pk_") && (syntax.has("neg_lo") || syntax.has("neg_hi")) {
        return refuse("negates packed integers, which hardware may ignore");
    }
    match syntax.operand(1).and_then(Operand::vector) {
        // CDNA misreads the amount of a 64-bit shift if the next register is not the wave's (llvm-project 183839).
        Some(amount) if is_shift && kind.bits() == 64 && syntax.generation.is_cdna() => {
            Box::new(move |wave, context| {
                if amount + 1 == wave.allocation.min(ACCUMULATORS) {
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
