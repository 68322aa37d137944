//! Runs each matrix instruction on operands that are laid out as AMD's own calculator says.

use crate::isa::rounding::{BFLOAT16, DOUBLE, Format, HALF, Mode, SINGLE};
use crate::isa::syntax::Syntax;
use crate::isa::tests::run;
use crate::isa::wave::{EXEC, FIRST_AGPR, Wave};
use crate::processor::Generation::{self, Cdna2, Cdna3, Rdna3, Rdna4};
use crate::processor::Processor;

/// The row and the column of each element of each lane.
type Table = Vec<Vec<(usize, usize)>>;

/// Returns each operand in the calculator's data, as its generation, mnemonic, letter and table.
fn operands() -> impl Iterator<Item = (Generation, &'static str, &'static str, Table)> {
    let lines = include_str!("../../../tests/data/matrix-layouts.tsv").lines().filter(|line| line.starts_with("gfx"));
    lines.flat_map(|line| {
        let (names, lanes) = line.split_once('\t').unwrap();
        let digit = |letter: u8| char::from(letter).to_digit(32).unwrap() as usize;
        let lane = |word: &str| word.as_bytes().chunks(2).map(|pair| (digit(pair[0]), digit(pair[1]))).collect();
        let table: Table = lanes.split(' ').map(lane).collect();
        names.split(' ').map(move |name| {
            let [processor, mnemonic, letter] = name.split(':').collect::<Vec<_>>().try_into().unwrap();
            (Processor::named(processor).unwrap().generation, mnemonic, letter, table.clone())
        })
    })
}

/// One operand of an instruction under test.
struct Matrix {
    table: Table,
    /// The format of the elements, or `None` for integers.
    format: Option<Format>,
    bits: usize,
    register: usize,
}

impl Matrix {
    fn text(&self) -> String {
        let (file, first) =
            if self.register < FIRST_AGPR { ('v', self.register) } else { ('a', self.register - FIRST_AGPR) };
        format!("{file}[{first}:{}]", first + self.table[0].len() * self.bits / 32 - 1)
    }

    /// Returns each element's lane, its first bit in the lane's registers, and its row and column.
    fn elements(&self) -> impl Iterator<Item = (usize, usize, (usize, usize))> {
        self.table.iter().enumerate().flat_map(move |(lane, elements)| {
            elements.iter().enumerate().map(move |(index, at)| (lane, 32 * self.register + index * self.bits, *at))
        })
    }

    fn write(&self, wave: &mut Wave, value: impl Fn(usize, usize) -> f64) {
        for (lane, first, (row, column)) in self.elements() {
            let value = value(row, column);
            let bits = self.format.map_or(value as i64 as u64, |format| format.encode(value, Mode::Nearest));
            for bit in 0..self.bits {
                let (dword, shift) = (&mut wave.vgprs[(first + bit) / 32][lane], (first + bit) % 32);
                *dword = *dword & !(1 << shift) | ((bits >> bit & 1) as u32) << shift;
            }
        }
    }

    fn read(&self, wave: &Wave) -> [[f64; 16]; 16] {
        let mut values = [[f64::NAN; 16]; 16];
        for (lane, first, (row, column)) in self.elements() {
            let bits = u64::from(wave.vgprs[first / 32][lane]) | u64::from(wave.vgprs[first / 32 + 1][lane]) << 32;
            values[row][column] = self.format.map_or((bits as i32).into(), |format| format.decode(bits));
        }
        values
    }
}

/// An instruction, and a wave to run it on.
struct Trial {
    generation: Generation,
    mnemonic: &'static str,
    /// A, B, C and D.
    matrices: [Matrix; 4],
    wave: Wave,
}

impl Trial {
    fn new(generation: Generation, mnemonic: &'static str) -> Self {
        let [factor, sum] = [mnemonic.trim_end_matches("_1k"), &mnemonic[..10]].map(|name| {
            let formats = [("bf16", BFLOAT16, 16), ("f16", HALF, 16), ("f32", SINGLE, 32), ("f64", DOUBLE, 64)];
            let float = formats.into_iter().find(|(suffix, ..)| name.ends_with(suffix));
            float.map_or((None, if name.ends_with('8') { 8 } else { 32 }), |(_, format, bits)| (Some(format), bits))
        });
        let matrices = [("A", factor, 0), ("B", factor, 8), ("C", sum, 16), ("D", sum, 24)].map(
            |(letter, (format, bits), register)| {
                let found = operands().find(|it| (it.0, it.1, it.2) == (generation, mnemonic, letter));
                Matrix { table: found.map_or_else(|| deeper(mnemonic, letter), |it| it.3), format, bits, register }
            },
        );
        let size = matrices[0].table.len();
        Self { generation, mnemonic, matrices, wave: Wave::new(size, size, 512, 0) }
    }

    fn depth(&self) -> usize {
        self.matrices[0].elements().map(|(.., (_, k))| k + 1).max().unwrap()
    }

    /// Fills A, B and C each with one value.
    fn filled(mut self, values: [f64; 3]) -> Self {
        self.matrices.iter().zip(values).for_each(|(matrix, value)| matrix.write(&mut self.wave, |_, _| value));
        self
    }

    /// Runs the instruction, and returns D or the fault. `rest` is its text from C on, in which `C` stands for that
    /// operand's registers.
    fn run(&mut self, rest: &str) -> Result<[[f64; 16]; 16], String> {
        let [a, b, c, d] = self.matrices.each_ref().map(Matrix::text);
        let text = format!("{} {d}, {a}, {b}, {}", self.mnemonic, rest.replace('C', &c));
        run(self.generation, &mut self.wave, &text, 0).map_err(|fault| fault.message)?;
        Ok(self.matrices[3].read(&self.wave))
    }

    /// Runs the instruction, and returns the one value that every element of D must have.
    fn uniform(&mut self, rest: &str) -> f64 {
        let result = self.run(rest).unwrap();
        assert_eq!(result, [[result[0][0]; 16]; 16], "{}", self.mnemonic);
        result[0][0]
    }
}

/// The instructions of CDNA 4 that the calculator does not know, each with the one of half its depth.
const DEEPER: [(&str, &str); 3] = [
    ("v_mfma_f32_16x16x32_f16", "v_mfma_f32_16x16x16_f16"),
    ("v_mfma_f32_16x16x32_bf16", "v_mfma_f32_16x16x16_bf16"),
    ("v_mfma_i32_16x16x64_i8", "v_mfma_i32_16x16x32_i8"),
];

/// Returns a table for one of [`DEEPER`], in which each column of A and row of B of the shallower one becomes two.
fn deeper(mnemonic: &str, letter: &str) -> Table {
    let (_, shallow) = DEEPER.into_iter().find(|(deep, _)| *deep == mnemonic).unwrap();
    let (.., table) = operands().find(|it| (it.0, it.1, it.2) == (Cdna3, shallow, letter)).unwrap();
    let doubled = |(row, column): (usize, usize)| match letter {
        "A" => vec![(row, 2 * column), (row, 2 * column + 1)],
        "B" => vec![(2 * row, column), (2 * row + 1, column)],
        _ => vec![(row, column)],
    };
    table.into_iter().map(|lane| lane.into_iter().flat_map(doubled).collect()).collect()
}

/// Returns a trial of every instruction.
fn trials() -> Vec<Trial> {
    let known = operands().filter(|it| it.2 == "D").map(|(generation, mnemonic, ..)| (generation, mnemonic));
    let all = known.chain(DEEPER.map(|(mnemonic, _)| (Cdna3, mnemonic)));
    let trials: Vec<_> = all.map(|(generation, mnemonic)| Trial::new(generation, mnemonic)).collect();
    assert_eq!(trials.len(), 20);
    trials
}

#[test]
fn every_element_is_where_amds_calculator_puts_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for mut trial in trials() {
        // After its own registers, D takes those of A and then those of C. On CDNA those two are accumulator registers.
        for overlapped in [None, Some(0), Some(2)] {
            if let Some(index) = overlapped {
                trial.matrices[index].register += if trial.generation.is_cdna() { FIRST_AGPR } else { 0 };
                trial.matrices[3].register = trial.matrices[index].register;
            }
            let inputs = [(); 3].map(|()| [(); 64].map(|()| [(); 64].map(|()| f64::from(random.i8(..)))));
            for (matrix, values) in trial.matrices.iter().zip(&inputs) {
                matrix.write(&mut trial.wave, |row, column| values[row][column]);
            }
            let [a, b, c] = &inputs;
            let element = |i: usize, j: usize| c[i][j] + (0..trial.depth()).map(|k| a[i][k] * b[k][j]).sum::<f64>();
            let expected = std::array::from_fn(|i| std::array::from_fn(|j| element(i, j)));
            let rest = if trial.mnemonic.ends_with("iu8") { "C neg_lo:[1,1,0]" } else { "C" };
            assert_eq!(trial.run(rest), Ok(expected), "{} on {:?}", trial.mnemonic, trial.generation);
        }
    }
}

#[test]
fn a_constant_is_added_to_every_element() {
    for trial in trials() {
        let products = 6.0 * trial.depth() as f64;
        let constant = if trial.mnemonic.contains("i32") { "-4" } else { "-4.0" };
        assert_eq!(trial.filled([2.0, 3.0, 100.0]).uniform(constant), products - 4.0);
    }
}

#[test]
fn a_wave_that_lacks_a_lane_faults() {
    for mut trial in trials() {
        let all = trial.wave.exec();
        for exec in [all >> 1, all - 1, 0] {
            trial.wave.set_mask(EXEC, exec);
            assert_eq!(trial.run("C"), Err(format!("needs every lane of its wave, but the active ones are {exec:#x}")));
        }
    }
}

#[test]
fn halves_of_a_wave_with_different_factors_fault_on_rdna3() {
    for (register, name) in [(7, "A"), (8, "B")] {
        let mut trial = Trial::new(Rdna3, "v_wmma_f32_16x16x16_f16").filled([1.0; 3]);
        trial.wave.vgprs[register][19] ^= 1 << 16;
        let expected = format!("needs the same {name} in both halves of its wave, but lanes 3 and 19 differ");
        assert_eq!(trial.run("C"), Err(expected));
    }
}

#[test]
fn each_factor_of_bytes_has_its_own_sign_and_the_sum_wraps_unless_clamped() {
    let (least, most) = (f64::from(i32::MIN), f64::from(i32::MAX));
    for generation in [Rdna3, Rdna4] {
        let result = |c, rest| Trial::new(generation, "v_wmma_i32_16x16x16_iu8").filled([-1.0, -2.0, c]).uniform(rest);
        assert_eq!(result(0.0, "C"), 16.0 * 255.0 * 254.0);
        assert_eq!(result(0.0, "C neg_lo:[1,0,0]"), -16.0 * 254.0);
        assert_eq!(result(0.0, "C neg_lo:[0,1,0]"), -16.0 * 255.0 * 2.0);
        assert_eq!(result(most, "C neg_lo:[1,1,0]"), least + 31.0);
        assert_eq!(result(most, "C neg_lo:[1,1,0] clamp"), most);
        assert_eq!(result(least, "C neg_lo:[1,0,0] clamp"), least);
    }
}

#[test]
fn modifiers_negate_the_halves_of_a_factor_and_take_the_size_of_c() {
    let mut trial = Trial::new(Rdna4, "v_wmma_f32_16x16x16_f16").filled([0.0, 1.0, -100.0]);
    trial.matrices[0].write(&mut trial.wave, |_, k| if k % 2 == 0 { 1.0 } else { 3.0 });
    assert_eq!(trial.uniform("C neg_lo:[1,0,0]"), -8.0 + 24.0 - 100.0);
    assert_eq!(trial.uniform("C neg_hi:[0,1,1]"), 8.0 - 24.0 + 100.0);
    assert_eq!(trial.uniform("C neg_lo:[0,0,1]"), 8.0 + 24.0 + 100.0);
    assert_eq!(trial.uniform("C neg_lo:[0,0,1] neg_hi:[0,0,1]"), 8.0 + 24.0 - 100.0);
}

#[test]
fn only_cdna2_flushes_and_only_in_products_of_16_bits() {
    for trial in trials().into_iter().filter(|trial| trial.matrices[3].format == Some(SINGLE)) {
        let (generation, mnemonic, depth) = (trial.generation, trial.mnemonic, trial.depth() as f64);
        let kept = if generation == Cdna2 && trial.matrices[0].bits == 16 { 0.0 } else { 1.0 };
        let result = |values| Trial::new(generation, mnemonic).filled(values).uniform("C");
        let (factor, sum) = (trial.matrices[0].format.unwrap().min_normal(), SINGLE.min_normal());
        assert_eq!(result([factor, 4.0, 0.0]), depth * factor * 4.0, "{mnemonic}");
        assert_eq!(result([factor / 2.0, 4.0, 0.0]), kept * depth * factor * 2.0, "{mnemonic}");
        assert_eq!(result([0.0, 0.0, sum / 2.0]), kept * sum / 2.0, "{mnemonic}");
        if factor == sum {
            assert_eq!(result([factor, 1.0 / 64.0, 0.0]), kept * depth * factor / 64.0, "{mnemonic}");
        }
    }
}

#[test]
fn xf32_drops_the_last_13_bits_of_a_factor() {
    let mut trial = Trial::new(Cdna3, "v_mfma_f32_16x16x8_xf32").filled([1.0 + 1.75 / 1024.0, 1.0, 0.0]);
    assert_eq!(trial.uniform("C"), 8.0 + 8.0 / 1024.0);
}

#[test]
fn every_half_is_decoded_as_by_the_general_decoder() {
    for bits in 0..=u16::MAX {
        let (ours, general) = (f64::from(super::from_half(bits)), HALF.decode(bits.into()));
        assert!(ours.to_bits() == general.to_bits() || ours.is_nan() && general.is_nan(), "{bits:#x}");
    }
}

#[test]
fn forms_that_are_not_simulated_are_unknown() {
    let is_known = |generation, lanes, text: &str| {
        Syntax::parts(text, 0, generation, lanes).and_then(|parts| crate::isa::decode(&parts)).is_some()
    };
    let plain = "v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, v[0:3]";
    assert!(is_known(Cdna3, 64, plain));
    for modifier in ["cbsz:1", "abid:1", "blgp:2"] {
        assert!(!is_known(Cdna3, 64, &format!("{plain} {modifier}")), "{modifier}");
    }
    assert!(!is_known(Rdna3, 64, "v_wmma_f32_16x16x16_f16 v[0:3], v[8:15], v[16:23], v[0:3]"));
}
