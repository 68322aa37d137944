//! Splits the dual instructions that gfx11 may run before their operands are ready.
//!
//! A `v_dual` instruction (VOPD) issues two operations at once. If the two read the same operand position from
//! registers that are both even or both odd, the hardware can miss that one of them is still to be written
//! (llvm-project 220348). LLVM has no option for just those pairs, so they are found in the assembly. A pair is split
//! if either register may have been written a moment before.
//!
//! Needed by: LLVM 22 and 23.
//! Price: one more instruction for each such pair.

use std::collections::VecDeque;
use std::ops::Range;

use hipr_target::Feature;

use crate::backend::amdgcn::assembly;
use crate::backend::workarounds::Workaround;
use crate::error::{Error, Result};

pub const WORKAROUND: Workaround =
    Workaround::assembly("dual_issue", |target| target.has(Feature::DualIssueFault), split_pairs);

/// For how many vector instructions a result is assumed to be still in flight. `s_delay_alu`, with which LLVM waits for
/// a result, reaches back over four instructions, and LLVM allows five for the result of a transcendental instruction.
const IN_FLIGHT: usize = 6;

const ANY_REGISTER: Range<u32> = 0..u32::MAX;

/// Returns a module's assembly with each dual instruction that is at risk split in two.
fn split_pairs(text: &str) -> Result<String> {
    let mut patched = String::with_capacity(text.len());
    // The registers that each of the last few vector instructions wrote, the newest first.
    let mut recent = VecDeque::new();
    for line in text.lines() {
        let code = assembly::code(line);
        let mut parts = None;
        if code.starts_with("v_") {
            let halves: Vec<_> = code.split(" :: ").map(Operation::parse).collect();
            let is_in_flight = |register| recent.iter().flatten().any(|range: &Range<u32>| range.contains(&register));
            if let [x, y] = &halves[..]
                && x.clashes_with(y, is_in_flight)
            {
                parts = Some(in_sequence(x, y)?);
            }
            recent.push_front(halves.iter().flat_map(Operation::results).collect::<Vec<_>>());
        } else if assembly::is_label(line) || code.starts_with("s_swappc") {
            // Control can arrive here from elsewhere, so any register may have just been written.
            recent.push_front(vec![ANY_REGISTER]);
        }
        recent.truncate(IN_FLIGHT);
        patched.push_str(parts.as_deref().unwrap_or(line));
        patched.push('\n');
    }
    Ok(patched)
}

/// A vector instruction, or one half of a dual one.
struct Operation<'a> {
    text: &'a str,
    /// The vector registers that each operand names, if any. The first operand is the result.
    operands: Vec<Range<u32>>,
}

impl<'a> Operation<'a> {
    fn parse(text: &'a str) -> Self {
        let operands = text.split_once(' ').map_or("", |(_, operands)| operands);
        Self { text, operands: operands.split(", ").map(assembly::vector_registers).collect() }
    }

    /// Returns the registers that the operation writes. A swap writes both of its operands.
    fn results(&self) -> impl Iterator<Item = Range<u32>> {
        self.operands.iter().take(if self.text.starts_with("v_swap") { 2 } else { 1 }).cloned()
    }

    /// Returns the first vector register of the operand at `position`, if it names one.
    fn register(&self, position: usize) -> Option<u32> {
        self.operands.get(position)?.clone().next()
    }

    /// Returns whether this half and `other` read the same operand position from registers of the same parity, at least
    /// one of which is in flight.
    fn clashes_with(&self, other: &Self, is_in_flight: impl Fn(u32) -> bool) -> bool {
        let mut pairs = (1..=2).filter_map(|position| self.register(position).zip(other.register(position)));
        pairs.any(|(x, y)| x % 2 == y % 2 && (is_in_flight(x) || is_in_flight(y)))
    }

    fn reads_result_of(&self, other: &Self) -> bool {
        self.operands[1..].contains(&other.operands[0])
    }
}

/// Returns the two halves of a dual instruction as separate instructions. A dual instruction reads all its operands
/// before it writes, so the halves are ordered such that neither reads the other's result. Fails if there is no such
/// order.
fn in_sequence(x: &Operation, y: &Operation) -> Result<String> {
    let order = match (y.reads_result_of(x), x.reads_result_of(y)) {
        (false, _) => [x, y],
        (true, false) => [y, x],
        (true, true) => {
            return Err(Error::new(format!("`{} :: {}` cannot be split. Please report this", x.text, y.text)));
        }
    };
    let alone = |half: &Operation| {
        // The dual form of `v_cndmask` implies `vcc_lo` as its lane mask, and the single form must name it.
        let mask = if half.text.starts_with("v_dual_cndmask") { ", vcc_lo" } else { "" };
        format!("\t{}{mask}", half.text.replacen("v_dual_", "v_", 1))
    };
    Ok(order.map(alone).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what [`split_pairs`] makes of the instruction `dual` when it follows the lines of `earlier`.
    fn after(earlier: &str, dual: &str) -> String {
        let patched = split_pairs(&format!("{earlier}\n{dual}")).unwrap();
        patched.lines().skip(earlier.lines().count()).map(str::trim).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn a_pair_is_split_only_while_a_clashing_register_is_in_flight() {
        let dual = "v_dual_mul_f32 v0, v4, v5 :: v_dual_add_f32 v1, v6, v8";
        let split = "v_mul_f32 v0, v4, v5; v_add_f32 v1, v6, v8";
        let others = |count| "\nv_mov_b32 v9, 0".repeat(count);
        assert_eq!(after("v_lshlrev_b64 v[6:7], 1, v[2:3]", dual), split);
        assert_eq!(after(&format!(".LBB0_1: ; a loop{}", others(IN_FLIGHT - 1)), dual), split);
        assert_eq!(after(&format!("v_mov_b32 v4, 0{}", others(IN_FLIGHT)), dual), dual);
        assert_eq!(after("v_mov_b32 v5, 0", dual), dual);
    }

    #[test]
    fn the_half_that_overwrites_an_operand_of_the_other_goes_last() {
        let dual = "v_dual_mov_b32 v2, v4 :: v_dual_cndmask_b32 v1, v2, v3";
        assert_eq!(after("v_mov_b32 v4, 0", dual), "v_cndmask_b32 v1, v2, v3, vcc_lo; v_mov_b32 v2, v4");
    }
}
