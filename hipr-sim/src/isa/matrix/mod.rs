//! The matrix instructions `v_mfma` and `v_wmma`, with which a whole wave computes `D = A * B + C` for a D of 16 by 16.
//!
//! AMD does not say how their sums are rounded. Here each element is a chain of fused multiply-adds, in the order of
//! A's columns.

mod delays;
mod layout;
#[cfg(test)]
mod tests;

pub(super) use delays::{Recent, Timing};
use layout::{Layout, SIDE};

use super::Action;
use super::operand::Source;
use super::syntax::{Operand, Place, Syntax};
use super::value::Type;
use super::wave::{Flow, Wave, vectorised};
use crate::error::{Fault, Faulty};
use crate::processor::Generation;

/// The type of the elements of A and B.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Byte,
    F16,
    BF16,
    /// An `f32` of which only the first 10 bits of the fraction count.
    XF32,
    F32,
    F64,
}

impl Input {
    /// Returns the input type and the depth of the instruction with this mnemonic, if it is one that is simulated.
    fn of(mnemonic: &str) -> Option<(Self, usize)> {
        Some(match mnemonic {
            "v_mfma_i32_16x16x16i8" | "v_wmma_i32_16x16x16_iu8" => (Self::Byte, 16),
            "v_mfma_i32_16x16x32_i8" => (Self::Byte, 32),
            "v_mfma_i32_16x16x64_i8" => (Self::Byte, 64),
            "v_mfma_f32_16x16x16f16" | "v_mfma_f32_16x16x16_f16" | "v_wmma_f32_16x16x16_f16" => (Self::F16, 16),
            "v_mfma_f32_16x16x32_f16" => (Self::F16, 32),
            "v_mfma_f32_16x16x16bf16_1k" | "v_mfma_f32_16x16x16_bf16" | "v_wmma_f32_16x16x16_bf16" => (Self::BF16, 16),
            "v_mfma_f32_16x16x32_bf16" => (Self::BF16, 32),
            "v_mfma_f32_16x16x8_xf32" => (Self::XF32, 8),
            "v_mfma_f32_16x16x4f32" | "v_mfma_f32_16x16x4_f32" => (Self::F32, 4),
            "v_mfma_f64_16x16x4f64" | "v_mfma_f64_16x16x4_f64" => (Self::F64, 4),
            _ => return None,
        })
    }

    fn bits(self) -> usize {
        match self {
            Self::Byte => 8,
            Self::F16 | Self::BF16 => 16,
            Self::XF32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// Returns the type of the elements of C and D.
    fn sum(self) -> Type {
        match self {
            Self::Byte => Type::I32,
            Self::F64 => Type::F64,
            _ => Type::F32,
        }
    }
}

/// The operand A or B.
#[derive(Clone, Copy)]
struct Factor {
    register: usize,
    /// The sign bits to flip in the even and the odd elements, which is how `neg_lo` and `neg_hi` apply to floats.
    flip: [u64; 2],
    /// Whether bytes are signed.
    is_signed: bool,
}

/// A decoded matrix instruction.
struct Product {
    input: Input,
    layout: Layout,
    factors: [Factor; 2],
    /// C, which is in registers or is one constant for all elements.
    addend: Source,
    /// The first register of D.
    result: usize,
    /// Whether a sum of integers saturates. Otherwise it wraps.
    clamp: bool,
}

impl Product {
    fn new(syntax: &Syntax) -> Option<Self> {
        let (input, depth) = Input::of(syntax.mnemonic)?;
        let layout = Layout { generation: syntax.generation, depth, factor_bits: input.bits() };
        let is_integer = input == Input::Byte;
        // The modifiers that broadcast between lanes (`cbsz`, `abid` and `blgp`) are unknown to the parser.
        let refused: &[_] =
            if is_integer { &["op_sel", "op_sel_hi", "neg_hi"] } else { &["op_sel", "op_sel_hi", "clamp"] };
        if syntax.wave_size != SIDE * layout.groups() || refused.iter().any(|modifier| syntax.has(modifier)) {
            return None;
        }
        let set = |modifier, index| syntax.flag(modifier, index) == Some(true);
        let registers = |index, count| syntax.operand(index).filter(|operand| operand.count == count)?.vector();
        let factor = |index| {
            Some(Factor {
                register: registers(index + 1, layout.factor_registers())?,
                flip: ["neg_lo", "neg_hi"].map(|modifier| u64::from(!is_integer && set(modifier, index)) << 15),
                is_signed: syntax.generation.is_cdna() || set("neg_lo", index),
            })
        };
        // For C, `neg_hi` stands for the absolute value.
        let addend = Operand { negate: set("neg_lo", 2), absolute: set("neg_hi", 2), ..syntax.operand(3)? };
        if addend.scalar().is_some() || is_integer && addend.negate {
            return None;
        }
        Some(Self {
            input,
            layout,
            factors: [factor(0)?, factor(1)?],
            addend: Source::new(addend, input.sum()),
            result: registers(0, layout.sum_registers())?,
            clamp: syntax.has("clamp"),
        })
    }

    /// Fails if the wave is in a state for which AMD does not define the result.
    fn check(&self, wave: &Wave) -> Faulty<()> {
        let exec = wave.exec();
        if exec.count_ones() as usize != wave.size {
            return Err(Fault::instruction(format!("needs every lane of its wave, but the active ones are {exec:#x}")));
        }
        for (name, factor) in ["A", "B"].into_iter().zip(self.factors).filter(|_| self.layout.repeats_factors()) {
            for row in &wave.vgprs[factor.register..][..self.layout.factor_registers()] {
                if let Some(lane) = (0..SIDE).find(|&lane| row[lane] != row[lane + SIDE]) {
                    return Err(Fault::instruction(format!(
                        "needs the same {name} in both halves of its wave, but lanes {lane} and {} differ",
                        lane + SIDE
                    )));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn run(&self, wave: &mut Wave) {
        let single = |bits: u64| f32::from_bits(bits as u32);
        match self.input {
            // The products alone cannot overflow, so only the addition of C needs to wrap or saturate.
            Input::Byte => self.multiply(
                wave,
                |bits, factor| if factor.is_signed { i32::from(bits as i8) } else { i32::from(bits as u8) },
                |_| 0,
                |a, b, sum| sum + a * b,
                |sum, c| (if self.clamp { sum.saturating_add(c as i32) } else { sum.wrapping_add(c as i32) }) as u64,
            ),
            Input::F64 => self.multiply(
                wave,
                |bits, _| f64::from_bits(bits),
                f64::from_bits,
                f64::mul_add,
                |sum, _| sum.to_bits(),
            ),
            Input::F16 => self.multiply_singles(wave, 1.0 / 16384.0, |bits| from_half(bits as u16)),
            Input::BF16 => self.multiply_singles(wave, f32::MIN_POSITIVE, |bits| single(bits << 16)),
            Input::XF32 => self.multiply_singles(wave, f32::MIN_POSITIVE, |bits| single(bits & !0x1fff)),
            Input::F32 => self.multiply_singles(wave, f32::MIN_POSITIVE, single),
        }
    }

    /// Runs an instruction whose sums are `f32`. `value` decodes a factor, which is subnormal below `min_normal`.
    #[inline(always)]
    fn multiply_singles(&self, wave: &mut Wave, min_normal: f32, value: impl Fn(u64) -> f32) {
        // CDNA 2 flushes every operand of a 16-bit product, whatever the MODE register says.
        let flushes = self.layout.generation == Generation::Cdna2 && self.input.bits() == 16;
        let flush = |value: f32, below: f32| if flushes && value.abs() < below { 0f32.copysign(value) } else { value };
        self.multiply(
            wave,
            |bits, _| flush(value(bits), min_normal),
            |c| flush(f32::from_bits(c as u32), f32::MIN_POSITIVE),
            f32::mul_add,
            |sum, _| flush(sum, f32::MIN_POSITIVE).to_bits().into(),
        );
    }

    /// Computes D in the type `T`. `value` decodes an element of A or B. Each sum begins as `start` of the bits of C,
    /// takes a `step` for each product, and becomes bits by `finish`, which gets those of C again.
    #[inline(always)]
    fn multiply<T: Copy + Default>(
        &self,
        wave: &mut Wave,
        value: impl Fn(u64, &Factor) -> T,
        start: impl Fn(u64) -> T,
        step: impl Fn(T, T, T) -> T,
        finish: impl Fn(T, u64) -> u64,
    ) {
        let Self { layout, addend, .. } = *self;
        let sum_bits = addend.kind.bits() as usize;
        let mut addends = [[addend.bits(wave, 0); SIDE]; SIDE];
        let mut sums = [[T::default(); SIDE]; SIDE];
        for (row, (addends, sums)) in addends.iter_mut().zip(&mut sums).enumerate() {
            if let Place::Vector(register) = addend.place {
                *addends = layout::read(wave, register, sum_bits, layout.sum(row));
            }
            for (c, sum) in addends.iter_mut().zip(sums) {
                *c = *c & !addend.clear ^ addend.flip;
                *sum = start(*c);
            }
        }
        for k in 0..layout.depth {
            let place = layout.factor(k);
            let [mut column, mut row] = [[T::default(); SIDE]; 2];
            for (values, factor) in [&mut column, &mut row].into_iter().zip(&self.factors) {
                let elements = layout::read(wave, factor.register, layout.factor_bits, place);
                let flip = factor.flip[place.1 % 2];
                values.iter_mut().zip(elements).for_each(|(to, bits)| *to = value(bits ^ flip, factor));
            }
            for (sums, a) in sums.iter_mut().zip(column) {
                sums.iter_mut().zip(row).for_each(|(sum, b)| *sum = step(a, b, *sum));
            }
        }
        // D may share registers with any of the others, so it is written only now.
        for (row, (mut results, sums)) in addends.into_iter().zip(sums).enumerate() {
            results.iter_mut().zip(sums).for_each(|(c, sum)| *c = finish(sum, *c));
            layout::write(wave, self.result, sum_bits, layout.sum(row), results);
        }
    }
}

/// Returns the value of an `f16`. Unlike the general decoder of formats, this can be vectorised.
#[inline(always)]
fn from_half(bits: u16) -> f32 {
    let size = u32::from(bits & 0x7fff);
    let magnitude = match size {
        ..0x400 => (size as f32 / 16_777_216.0).to_bits(),
        0x7c00.. => size << 13 | 0x7f80_0000,
        _ => (size << 13) + ((127 - 15) << 23),
    };
    f32::from_bits(magnitude | u32::from(bits & 0x8000) << 16)
}

pub(super) fn decode(syntax: &Syntax) -> Option<Action> {
    let product = Product::new(syntax)?;
    Some(Box::new(move |wave, _| {
        product.check(wave)?;
        vectorised(
            #[inline(always)]
            || product.run(wave),
        );
        Ok(Flow::Next)
    }))
}
