//! Keeps the amount of a 64-bit shift out of a wave's last vector register.
//!
//! gfx90a, gfx942 and gfx950 misread the amount if its register is the last of the allocation, which comes in granules
//! of eight. LLVM 22 works around that only on gfx90a (llvm-project 183839). The back end makes many such shifts
//! itself, and no IR can choose their registers, so they are found in the assembly.
//!
//! Needed by: LLVM 22.
//! Price: one move for that shift, or a wait and four swaps if it overwrites its own operand.

use hipr_target::{Feature, Target};

use crate::backend::amdgcn::assembly;
use crate::backend::amdgcn::listing::{self, Function};
use crate::backend::workarounds::Workaround;
use crate::error::{Error, Result};

pub const WORKAROUND: Workaround =
    Workaround::assembly("shift_amount", affects, |text| text.split_inclusive("\n.Lfunc_end").map(patch).collect());

/// The fault's period in vector registers. It is the granule of their allocation on every processor that has the fault.
const GRANULE: u32 = 8;

/// Returns whether a target's hardware has the fault.
pub fn affects(target: Target) -> bool {
    target.has(Feature::ShiftAmountFault)
}

/// Checks a function's final machine code, and fails on a 64-bit shift whose amount may be in the last allocated
/// register.
pub fn verify(function: &Function) -> Result<(), String> {
    let lines: Vec<_> = function.instructions.iter().map(|instruction| instruction.text.as_str()).collect();
    at_risk(&lines).first().map_or(Ok(()), |(index, _)| {
        Err(format!("{} has its amount in the last vector register", function.instructions[*index]))
    })
}

/// A 64-bit shift whose amount is in a vector register.
struct Shift<'a> {
    mnemonic: &'a str,
    result: &'a str,
    amount: u32,
    value: &'a str,
}

impl<'a> Shift<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (mnemonic, operands) = line.split_once(' ')?;
        if !matches!(mnemonic, "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64") {
            return None;
        }
        let (result, rest) = operands.split_once(", v")?;
        let (amount, value) = rest.split_once(", ")?;
        Some(Self { mnemonic, result, amount: amount.parse().ok()?, value })
    }

    /// Returns instructions that do this shift with its amount in another register. If the result does not overwrite
    /// the shifted value, the amount is first moved to the result's low register.
    fn patched(&self) -> Result<String> {
        let Self { mnemonic, result, amount, value } = *self;
        if result != value {
            let low = result.strip_prefix("v[").and_then(|pair| pair.split_once(':'));
            let (low, _) = low.ok_or_else(|| Error::new(format!("`{result}` is not a pair of vector registers")))?;
            return Ok(format!("v_mov_b32 v{low}, v{amount}\n{mnemonic} {result}, v{low}, {value}"));
        }
        // No register is free, so the amount is swapped with another register and back. Its whole pair is swapped,
        // since that may also be the pair that is shifted.
        let pair = |low: u32| format!("v[{low}:{}]", low + 1);
        let other = if result == pair(0) { 2 } else { 0 };
        let shifted = if result == pair(amount - 1) { pair(other) } else { result.to_owned() };
        let swap = format!("v_swap_b32 v{other}, v{}\nv_swap_b32 v{}, v{amount}", amount - 1, other + 1);
        // LLVM did not expect those registers to be used here, so loads into them must finish first, and their longest
        // hazards must pass.
        let (before, after) = ("s_waitcnt 0\ns_nop 7\ns_nop 7\ns_nop 7", "s_nop 4");
        Ok(format!("{before}\n{swap}\n{mnemonic} {shifted}, v{}, {shifted}\n{swap}\n{after}", other + 1))
    }
}

/// Returns the 64-bit shifts among a function's `lines` that are at risk, each with the index of its line. A shift is
/// at risk if its amount is in the last register of a granule, and the function names no higher register.
fn at_risk<'a>(lines: &[&'a str]) -> Vec<(usize, Shift<'a>)> {
    let shifts = lines.iter().enumerate().filter_map(|(index, line)| Some((index, Shift::parse(line)?)));
    let mut shifts: Vec<_> = shifts.filter(|(_, shift)| (shift.amount + 1).is_multiple_of(GRANULE)).collect();
    if !shifts.is_empty() {
        let needed = lines.iter().map(|line| listing::registers_needed(line, 'v')).max();
        shifts.retain(|(_, shift)| Some(shift.amount + 1) == needed);
    }
    shifts
}

/// Returns the assembly of one function with each shift that is at risk replaced.
fn patch(text: &str) -> Result<String> {
    let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
    for (index, shift) in at_risk(&text.split('\n').map(assembly::code).collect::<Vec<_>>()) {
        lines[index] = shift.patched()?;
    }
    Ok(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_register_of_the_last_granule_is_at_risk() {
        let passes = |text| verify(&Function::from_text(true, text)).is_ok();
        assert!(!passes("v_lshrrev_b64 v[0:1], v7, s[2:3]"));
        assert!(!passes("v_ashrrev_i64 v[0:1], v15, v[14:15]"));
        assert!(passes("v_lshrrev_b64 v[0:1], v7, v[2:3]; v_mov_b32_e32 v8, 0"));
        assert!(passes("v_lshrrev_b64 v[0:1], v6, v[2:3]; v_lshlrev_b64 v[0:1], 7, v[6:7]"));
    }

    /// Interprets some moves, swaps and right shifts, and returns what one lane's registers hold afterwards.
    fn run(assembly: &str) -> [u32; 8] {
        let mut registers = [3, 1, 4, 15, 9, 26, 0xdead_beef, 5];
        for line in assembly.lines().filter(|line| line.starts_with("v_")) {
            let (mnemonic, operands) = line.split_once(' ').unwrap();
            let last: Vec<_> =
                operands.split(", ").map(|operand| listing::registers_needed(operand, 'v') as usize - 1).collect();
            match (mnemonic, &last[..]) {
                ("v_mov_b32", &[to, from]) => registers[to] = registers[from],
                ("v_swap_b32", &[one, other]) => registers.swap(one, other),
                ("v_lshrrev_b64", &[to, amount, from]) => {
                    let result =
                        (u64::from(registers[from]) << 32 | u64::from(registers[from - 1])) >> registers[amount];
                    registers[to - 1..=to].copy_from_slice(&[result as u32, (result >> 32) as u32]);
                }
                _ => panic!("{line}"),
            }
        }
        registers
    }

    #[test]
    fn a_patched_shift_does_the_same_whichever_registers_overlap() {
        let pairs = ["v[0:1]", "v[2:3]", "v[4:5]", "v[6:7]"];
        for shift in pairs.iter().flat_map(|to| pairs.map(|from| format!("v_lshrrev_b64 {to}, v7, {from}"))) {
            let patched = patch(&format!("\t{shift} ; not v8")).unwrap();
            assert_eq!(run(&patched), run(&shift), "{patched}");
            assert!(at_risk(&patched.lines().collect::<Vec<_>>()).is_empty(), "{patched}");
        }
    }
}
