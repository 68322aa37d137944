//! Adds the delays around MFMA instructions that LLVM leaves out.
//!
//! Hardware does not hold up an instruction that needs the registers of an MFMA in flight. The code must keep the two
//! apart by some *wait states*, of which each instruction takes one and `s_nop N` takes `N + 1`. LLVM gives too few in
//! three places.
//!
//! - It gives none between MFMAs on one accumulator, which is right only if they are the same instruction (llvm-project
//!   218363).
//! - It looks back through each basic block only once. So where two paths join, it may count along the longer one.
//! - It does not look into inline assembly. So a late result can overwrite the arguments of the
//!   [jump to the recorder](crate::backend::amdgcn::wave_exit).
//!
//! So the wait states are counted again in the assembly, along every path, for the MFMAs that the kernel library uses.
//!
//! Needed by: LLVM 22. Later versions have not been tried without it.
//! Price: an `s_nop` in each such place.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use hipr_target::Feature::{Mfma2, Mfma3, Mfma4};

use crate::backend::amdgcn::wave_exit::JUMP_LABEL;
use crate::backend::amdgcn::{assembly, listing};
use crate::backend::workarounds::Workaround;

pub const WORKAROUND: Workaround = Workaround::assembly_by_target("matrix_delays", |target| match () {
    () if target.has(Mfma4) => Some(|text| Ok(pad(text, CDNA4))),
    () if target.has(Mfma3) => Some(|text| Ok(pad(text, CDNA3))),
    () if target.has(Mfma2) => Some(|text| Ok(pad(text, CDNA2))),
    () => None,
});

/// The wait states that must follow one kind of MFMA.
#[derive(Clone, Copy)]
struct Delays {
    /// Before arithmetic on its result, or an MFMA that has the result as a factor.
    arithmetic: u32,
    /// Before a memory instruction that names its result.
    memory: u32,
    /// Before an MFMA that adds to its result, unless that is the same instruction on the very same registers.
    accumulation: u32,
    /// Before its addend is overwritten.
    addend: u32,
}

/// The delays of one generation: for factors of `f32`, for those of `f64`, and for narrower ones.
type Table = [Delays; 3];

const fn delays(arithmetic: u32, memory: u32, accumulation: u32, addend: u32) -> Delays {
    Delays { arithmetic, memory, accumulation, addend }
}

// These are no less than what LLVM gives in straight code, where a partial overlap stands for `accumulation`.
const CDNA2: Table = [delays(11, 11, 9, 7), delays(11, 18, 9, 0), delays(11, 11, 9, 7)];
const CDNA3: Table = [delays(10, 10, 8, 0), delays(11, 18, 9, 0), delays(7, 7, 5, 3)];
const CDNA4: Table = [delays(10, 10, 8, 0), delays(19, 18, 17, 0), delays(8, 8, 6, 3)];

/// The wait states between other vector arithmetic and an MFMA that reads its result.
const BEFORE_MFMA: u32 = 2;

/// The most wait states that one `s_nop` gives.
const LONGEST_NOP: u32 = 16;

/// The number that stands for the first accumulator register, which is past every other vector register.
const FIRST_ACCUMULATOR: u32 = 256;

/// A line of assembly.
struct Line<'a> {
    /// The mnemonic, which is empty if the line has no instruction.
    mnemonic: &'a str,
    operands: &'a str,
    /// The vector or accumulator registers of each operand. The first operand is the result, if there is one.
    registers: Vec<Range<u32>>,
    /// The delays that must follow, if the instruction is an MFMA.
    delays: Option<Delays>,
    /// Whether control goes from here to code that cannot be followed, which may use any register.
    leaves: bool,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str, table: Table) -> Self {
        let code = assembly::code(text);
        let (mnemonic, operands) = code.split_once(' ').unwrap_or((code, ""));
        let kind = match mnemonic {
            _ if mnemonic.ends_with("f32") && !mnemonic.ends_with("xf32") => 0,
            _ if mnemonic.ends_with("f64") => 1,
            _ => 2,
        };
        Self {
            mnemonic,
            operands,
            registers: operands.split(", ").map(registers).collect(),
            delays: mnemonic.starts_with("v_mfma").then_some(table[kind]),
            // Nothing may come between a panic's jump and its label, so the label stands for the jump.
            leaves: matches!(mnemonic, "s_setpc_b64" | "s_swappc_b64") || text.trim_start().starts_with(JUMP_LABEL),
        }
    }

    /// Returns the wait states that the line itself takes.
    fn states(&self) -> u32 {
        match self.mnemonic {
            "" => 0,
            "s_nop" => listing::number(self.operands).map_or(1, |count| count as u32 + 1),
            _ => 1,
        }
    }

    /// Returns the most that [`Self::delay_of`] can give.
    fn longest_delay(&self) -> u32 {
        let otherwise = if self.mnemonic.starts_with("v_") { BEFORE_MFMA } else { 0 };
        self.delays.map_or(otherwise, |delays| delays.arithmetic.max(delays.memory))
    }

    /// Returns the wait states that must lie between this vector instruction and a `later` line.
    fn delay_of(&self, later: &Self) -> u32 {
        let result = &self.registers[0];
        let names_result = |operands: &[Range<u32>]| operands.iter().any(|operand| overlap(operand, result));
        match (self.delays, later.delays.is_some()) {
            (None, true) if names_result(&later.registers[1..]) => BEFORE_MFMA,
            (Some(delays), true) if names_result(&later.registers[1..3]) => delays.arithmetic,
            (Some(_), true) if (later.mnemonic, &later.registers[3]) == (self.mnemonic, result) => 0,
            (Some(delays), true) if names_result(&later.registers[3..]) => delays.accumulation,
            (Some(_), false) if later.leaves => self.longest_delay(),
            (Some(delays), false) if names_result(&later.registers) => {
                if later.mnemonic.starts_with("v_") {
                    delays.arithmetic
                } else {
                    delays.memory
                }
            }
            (Some(delays), false) if overlap(&later.registers[0], &self.registers[3]) => delays.addend,
            _ => 0,
        }
    }
}

/// Returns the vector or accumulator registers that an operand names, whatever its modifiers.
fn registers(operand: &str) -> Range<u32> {
    let name = operand.trim_start_matches("sext(").trim_start_matches(['-', '|']);
    let Some(numbers) = name.strip_prefix('a') else { return assembly::vector_registers(name) };
    let Range { start, end } = assembly::vector_registers(&format!("v{numbers}"));
    FIRST_ACCUMULATOR + start..FIRST_ACCUMULATOR + end
}

fn overlap(one: &Range<u32>, other: &Range<u32>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// Returns a module's assembly with an `s_nop` wherever the delays of `table` need one.
fn pad(text: &str, table: Table) -> String {
    if !text.contains("v_mfma") {
        return text.to_owned();
    }
    let lines: Vec<_> = text.lines().map(|line| Line::parse(line, table)).collect();
    let labels = text.lines().enumerate().filter(|(_, line)| assembly::is_label(line));
    let labels: HashMap<_, _> = labels.filter_map(|(index, line)| Some((line.split_once(':')?.0, index))).collect();

    // The wait states to add before each line.
    let mut padding = vec![0; lines.len()];
    for (start, first) in lines.iter().enumerate() {
        // Each path that is still to be followed has its next line, and the wait states since `first`.
        let mut paths = vec![(start + 1, 0)];
        while let Some((index, elapsed)) = paths.pop() {
            let Some(line) = lines.get(index).filter(|_| elapsed < first.longest_delay()) else { continue };
            padding[index] = first.delay_of(line).saturating_sub(elapsed).max(padding[index]);
            let elapsed = elapsed + padding[index] + line.states();
            if !line.leaves && !matches!(line.mnemonic, "s_branch" | "s_endpgm") {
                paths.push((index + 1, elapsed));
            }
            paths.extend(labels.get(line.operands).map(|&destination| (destination, elapsed)));
        }
    }

    let mut padded = String::with_capacity(text.len());
    for (line, states) in text.lines().zip(padding) {
        for done in (0..states).step_by(LONGEST_NOP as usize) {
            let _ = writeln!(padded, "\ts_nop {}", (states - done).min(LONGEST_NOP) - 1);
        }
        let _ = writeln!(padded, "{line}");
    }
    padded
}

#[cfg(test)]
mod tests {
    use super::*;

    const F16: &str = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]";

    /// Asserts that [`pad`] adds just the lines of `program` that start with a plus. Semicolons separate the lines.
    #[track_caller]
    fn assert_pads(table: Table, program: &str) {
        let lines = || program.split("; ");
        let before: Vec<_> = lines().filter(|line| !line.starts_with('+')).collect();
        let after: Vec<_> = lines().map(|line| line.replace('+', "\t")).collect();
        assert_eq!(pad(&before.join("\n"), table).lines().collect::<Vec<_>>(), after);
    }

    #[test]
    fn only_another_instruction_waits_to_add_to_an_accumulator() {
        let bf16 = F16.replace("f16", "bf16");
        assert_pads(CDNA4, &format!("{F16}; {F16}; s_nop 1; +s_nop 3; {bf16}; {bf16}"));
        assert_pads(CDNA4, &format!("{F16}; {}", bf16.replace("v[0:3]", "a[0:3]")));
    }

    #[test]
    fn the_shortest_path_decides() {
        let user = "v_add_f32_e64 v9, v8, -|v3|";
        assert_pads(CDNA3, &format!("{F16}; s_cbranch_scc1 .LBB0_2; s_nop 7; .LBB0_2:; s_nop 1; +s_nop 3; {user}"));
        assert_pads(CDNA3, &format!(".LBB0_1:; +s_nop 5; {user}; {F16}; s_branch .LBB0_1; {user}"));
        assert_pads(CDNA3, &format!("v_mov_b32_e32 v7, 0; s_cbranch_scc1 .LBB0_2; s_nop 7; .LBB0_2:; +s_nop 0; {F16}"));
    }

    #[test]
    fn a_panic_waits_for_every_result() {
        let jump = format!("{JUMP_LABEL}1:; s_setpc_b64 s[2:3]");
        assert_pads(CDNA2, &format!("{F16}; s_nop 4; +s_nop 5; v_mov_b32 v2, s1; {jump}"));
        assert_pads(CDNA2, &format!("{F16}; s_nop 4; v_mov_b32 v8, s1; +s_nop 4; {jump}"));
    }

    #[test]
    fn each_kind_of_use_has_its_own_delay() {
        let f64 = "v_mfma_f64_16x16x4_f64 a[0:7], v[0:1], v[2:3], a[8:15]";
        assert_pads(CDNA3, &format!("{f64}; +s_nop 10; v_accvgpr_read_b32 v0, a7"));
        assert_pads(CDNA3, &format!("{f64}; +s_nop 15; +s_nop 1; ds_write_b64 v0, a[6:7] offset:8"));
        let xf32 = "v_mfma_f32_16x16x8_xf32 v[4:7], v[8:9], v[8:9], v[12:15]";
        assert_pads(CDNA3, &format!("{xf32}; +s_nop 6; {F16}"));
        assert_pads(CDNA3, &format!("{xf32}; v_mov_b32_e32 v0, v12; +s_nop 1; v_mov_b32_e32 v12, 0"));
        assert_pads(CDNA3, &format!("v_mfma_f32_16x16x4_f32 v[4:7], v8, v8, 0; +s_nop 9; {F16}"));
    }
}
