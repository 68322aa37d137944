//! The faults of code that uses the result of a matrix instruction too soon.
//!
//! Hardware does not hold up such a use. The compiler must put enough *wait states* before it. On CDNA each instruction
//! takes one, and `s_nop N` takes `N + 1`. On RDNA only vector arithmetic counts.

use std::ops::Range;

use hipr_target::Family;

use super::Input;
use crate::isa::syntax::Syntax;

/// The wait states that must lie between a matrix instruction and each kind of use of its result.
#[derive(Clone, Copy, Default)]
struct Delays {
    /// As a source of vector arithmetic.
    source: u32,
    /// As A or B of a matrix instruction.
    factor: u32,
    /// As data or an address that goes to memory.
    store: u32,
    /// As the destination of anything but a matrix instruction.
    destination: u32,
    /// As C of a matrix instruction with another mnemonic.
    addend: u32,
}

impl Delays {
    /// The figures are those that LLVM 22 keeps to, but for `addend`. It gives that only where C is a part of the result,
    /// though another instruction needs it too (llvm-project 218363).
    fn of(input: Input, family: Family) -> Self {
        let all = |states, addend| Self { source: states, factor: states, store: states, destination: states, addend };
        match (family, input) {
            (Family::Cdna4, Input::F64) => Self { store: 18, destination: 11, ..all(19, 0) },
            (_, Input::F64) => Self { store: 18, ..all(11, 0) },
            (Family::Cdna2, _) => all(11, 8),
            (_, Input::F32) => all(10, 8),
            (Family::Cdna3, _) => all(7, 5),
            (Family::Cdna4, _) => all(8, 5),
            _ => Self { factor: 1, ..Self::default() },
        }
    }
}

/// How an instruction uses some vector registers. Each has its field in [`Delays`].
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Source,
    Factor,
    Store,
    Destination,
    Addend,
}

/// The result of a matrix instruction.
#[derive(Clone)]
struct Output {
    registers: Range<usize>,
    /// The instruction's input type and depth, which tell it from the others of its processor.
    shape: (Input, usize),
    delays: Delays,
}

/// Everything that [`Recent`] needs to know of one instruction.
#[derive(Default)]
pub(in crate::isa) struct Timing {
    /// The wait states that the instruction takes.
    states: u32,
    uses: Vec<(Role, Range<usize>)>,
    output: Option<Output>,
}

impl Timing {
    /// Returns the timing of an instruction, which has two `parts` if it is a dual-issue one.
    pub fn of(parts: &[Syntax], family: Family) -> Self {
        let Some(syntax) = parts.first() else { return Self::default() };
        let name = syntax.mnemonic;
        let shape = Input::of(name);
        let registers = |index| {
            let operand = syntax.operand(index)?;
            operand.vector().map(|first| first..first + operand.count)
        };
        let role = |index| match (shape, index) {
            (Some(_), 0) => None,
            (Some(_), 1 | 2) => Some(Role::Factor),
            (Some(_), _) => Some(Role::Addend),
            (None, 0) if !name.contains("store") && !name.starts_with("ds_write") => Some(Role::Destination),
            (None, _) => Some(if name.starts_with("v_") { Role::Source } else { Role::Store }),
        };
        Self {
            states: match name {
                _ if !syntax.generation.is_cdna() => name.starts_with("v_").into(),
                "s_nop" => u32::from(syntax.immediate & 15) + 1,
                _ => 1,
            },
            uses: (0..syntax.operands.len()).filter_map(|index| role(index).zip(registers(index))).collect(),
            output: shape.zip(registers(0)).map(|(shape, registers)| Output {
                registers,
                shape,
                delays: Delays::of(shape.0, family),
            }),
        }
    }
}

/// A use of a result that comes too soon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::isa) struct TooSoon {
    /// Where the matrix instruction is in the code object.
    pub address: usize,
    elapsed: u32,
    needed: u32,
}

impl TooSoon {
    /// Describes the mistake, in words that follow the offending instruction in a message. `text` is the matrix
    /// instruction.
    pub fn describe(self, text: &str) -> String {
        let Self { address, elapsed, needed } = self;
        format!("uses the result of `{text}` at {address:#x} after {elapsed} wait states, but needs {needed}")
    }
}

/// A result that may not be ready.
struct Pending {
    output: Output,
    address: usize,
    /// The wait states since the instruction.
    elapsed: u32,
}

/// The results of one wave's latest matrix instructions.
#[derive(Default)]
pub(in crate::isa) struct Recent(Vec<Pending>);

impl Recent {
    /// Checks the instruction at `address`, which is about to run, and records it.
    #[inline(always)]
    pub fn step(&mut self, timing: &Timing, address: usize) -> Result<(), TooSoon> {
        if self.0.is_empty() && timing.output.is_none() { Ok(()) } else { self.step_in_full(timing, address) }
    }

    #[inline(never)]
    fn step_in_full(&mut self, timing: &Timing, address: usize) -> Result<(), TooSoon> {
        for Pending { output: Output { registers, shape, delays }, address, elapsed } in &mut self.0 {
            for (role, _) in timing.uses.iter().filter(|(_, it)| it.start < registers.end && registers.start < it.end) {
                let needed = match role {
                    Role::Source => delays.source,
                    Role::Factor => delays.factor,
                    Role::Store => delays.store,
                    Role::Destination => delays.destination,
                    Role::Addend if timing.output.as_ref().is_some_and(|next| next.shape == *shape) => 0,
                    Role::Addend => delays.addend,
                };
                if *elapsed < needed {
                    return Err(TooSoon { address: *address, elapsed: *elapsed, needed });
                }
            }
            *elapsed += timing.states;
        }
        self.0.retain(|Pending { output, elapsed, .. }| *elapsed < output.delays.factor.max(output.delays.store));
        self.0.extend(timing.output.clone().map(|output| Pending { output, address, elapsed: 0 }));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::processor::Processor;

    /// Returns how many copies of `filler` must lie between the instructions `first` and `second`, or 32 if that many are
    /// too few.
    fn gap(processor: &str, first: &str, filler: &str, second: &str) -> usize {
        let processor = Processor::named(processor).unwrap();
        let timing = |text: &str| {
            let word = text.strip_prefix("s_nop ").map_or(0, |count| count.parse().unwrap());
            let parts = Syntax::parts(text, word, processor.generation, processor.wave_size()).unwrap();
            Timing::of(&parts, processor.family())
        };
        let fails = |count: &usize| {
            let mut recent = Recent::default();
            let mut program = [first].into_iter().chain(vec![filler; *count]).chain([second]);
            program.any(|text| recent.step(&timing(text), 0).is_err())
        };
        (0..32).take_while(fails).count()
    }

    /// The expected counts are those of the `s_nop`s that clang 22 puts between such instructions.
    #[test]
    fn the_result_of_an_mfma_needs_the_wait_states_that_llvm_gives() {
        let uses = [
            "v_xor_b32 v9, 1, v3",
            "ds_write_b32 v9, v3",
            "v_mov_b32 v3, 0",
            "v_mfma_f32_16x16x4_f32 v[12:15], v3, v9, 0",
            "v_mov_b32 v9, a3",
        ];
        let [f16, f32, f64] = [
            "v_mfma_f32_16x16x16_f16 v[0:3], v[8:9], v[8:9], 0",
            "v_mfma_f32_16x16x4_f32 v[0:3], v8, v8, 0",
            "v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[8:9], 0",
        ];
        for (processor, first, expected) in [
            ("gfx90a", f16, [11, 11, 11, 11, 0]),
            ("gfx90a", f32, [11, 11, 11, 11, 0]),
            ("gfx942", f16, [7, 7, 7, 7, 0]),
            ("gfx942", f32, [10, 10, 10, 10, 0]),
            ("gfx942", f64, [11, 18, 11, 11, 0]),
            ("gfx950", f16, [8, 8, 8, 8, 0]),
            ("gfx950", f64, [19, 18, 11, 19, 0]),
        ] {
            assert_eq!(uses.map(|second| gap(processor, first, "s_mov_b32 s0, 0", second)), expected, "{processor}");
        }
        assert_eq!(gap("gfx942", f64, "s_nop 5", uses[1]), 3);
    }

    #[test]
    fn only_the_same_mfma_may_add_to_a_result_at_once() {
        let deep = "v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[4:7], a[0:3]";
        let shallow = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[4:5], a[0:3]";
        assert_eq!([deep, shallow].map(|second| gap("gfx950", deep, "s_nop 0", second)), [0, 5]);
    }

    #[test]
    fn a_factor_of_a_wmma_needs_vector_arithmetic_after_the_wmma_that_made_it() {
        let first = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[8:11], v[0:7]";
        let second = "v_wmma_f32_16x16x16_f16 v[16:23], v[8:11], v[4:7], v[16:23]";
        assert_eq!(["v_nop", "s_nop 0"].map(|filler| gap("gfx1201", first, filler, second)), [1, 32]);
        assert_eq!([first, "v_mov_b32 v9, v0"].map(|second| gap("gfx1201", first, "v_nop", second)), [0, 0]);
    }
}
