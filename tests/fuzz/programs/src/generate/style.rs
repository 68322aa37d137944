//! The style of one top-level statement: the probabilities with which its parts are drawn.
//!
//! A compiler bug usually needs several particular things to come together, which equal probabilities would seldom
//! bring about. So each statement first draws a style that makes a few things common, as in swarm testing.

use super::expression::Family::{self, Bounded, Bytes, Cast, Division, Extremes, Packed, Select, Table};
use super::{Generator, forms};
use crate::types::Type;

const INTEGER_FAMILIES: &[Family] = &[
    Table(forms::ARITHMETIC),
    Table(forms::ARITHMETIC),
    Table(forms::BITWISE),
    Table(forms::SHIFTS),
    Table(forms::COUNTS),
    Table(forms::ORDER),
    Table(forms::CARRIES),
    Division,
    Packed,
    Bytes,
    Cast,
    Select,
    Bounded,
];

const FLOAT_FAMILIES: &[Family] = &[
    Table(forms::FLOAT_ARITHMETIC),
    Table(forms::FLOAT_ARITHMETIC),
    Table(forms::FLOAT_FUNCTIONS),
    Extremes,
    Cast,
    Select,
];

/// The operations for which a back end has cheaper forms when the operands are narrow.
const NARROWED_FAMILIES: &[Family] =
    &[Table(forms::ARITHMETIC), Table(forms::ARITHMETIC), Table(forms::BITWISE), Division, Division, Bytes, Bytes];

/// The probabilities that shape one top-level statement. Each chance is a percentage.
#[derive(Default)]
pub(super) struct Style {
    /// The chance that an input is the same in every thread, which gives AMD's scalar unit the work.
    pub uniform: u8,
    /// The chance that an integer operand is known to be narrower than its type.
    pub narrow: u8,
    /// The width in bits of most narrow operands.
    pub width: u32,
    /// Whether most narrow operands are signed.
    pub signed: bool,
    /// The chance that an operand is a constant.
    pub constant: u8,
    /// The chance that a condition is a logical operation on two other conditions.
    pub logic: u8,
    /// The families that operations on integers are drawn from.
    pub integer_families: Vec<Family>,
    /// The families that operations on floats are drawn from.
    pub float_families: Vec<Family>,
}

impl Generator {
    /// Draws a new style, in which every family of operations is possible, and two integer and two float families are
    /// the most common.
    pub(super) fn restyle(&mut self) {
        let [integer_families, float_families] = [INTEGER_FAMILIES, FLOAT_FAMILIES]
            .map(|all| [[self.pick(all), self.pick(all)].repeat(all.len() * 3 / 4), all.to_vec()].concat());
        self.style = Style {
            uniform: self.pick(&[0, 0, 10, 40, 40, 100]),
            narrow: self.pick(&[0, 30, 70, 95]),
            width: self.pick(&[8, 16, 16, 24, 24, 32]),
            signed: self.rng.bool(),
            constant: self.pick(&[5, 15, 35]),
            logic: 12,
            integer_families,
            float_families,
        };
    }

    /// Biases the style toward one area in which LLVM's back ends do many rewrites. Returns the type and the depth of
    /// an expression that suits that area.
    pub(super) fn specialise(&mut self) -> (Type, u32) {
        let bits = self.pick(&[32, 32, 64]);
        match self.rng.u8(..10) {
            // Operands of a known width.
            0..6 => {
                self.style.narrow = 85;
                self.style.constant = 5;
                self.style.integer_families = NARROWED_FAMILIES.to_vec();
                if bits == 64 && self.rng.bool() {
                    self.style.width = 32;
                }
                let ty = if self.style.signed != self.chance(20) { Type::Signed(bits) } else { Type::Unsigned(bits) };
                (ty, self.pick(&[1, 1, 1, 2]))
            }
            // Conditions as numbers.
            6 => {
                self.style.logic = 75;
                self.style.narrow = 0;
                self.style.uniform = self.pick(&[0, 50, 100, 100, 100]);
                self.style.integer_families = vec![Table(&forms::CARRIES[..4])];
                (Type::integer(bits, &mut self.rng), 1)
            }
            // Range tests that bound an operand.
            7 => {
                self.style.narrow = 0;
                self.style.integer_families = vec![Bounded, Bounded, Table(forms::SHIFTS)];
                (Type::integer(self.pick(&[32, 64, 64]), &mut self.rng), 1)
            }
            // Floats with special constants.
            _ => {
                self.style.constant = 30;
                self.style.float_families =
                    [Table(forms::FLOAT_ARITHMETIC), Extremes][..self.rng.usize(1..=2)].to_vec();
                (Type::Float(self.pick(&[16, 32, 32, 32, 32, 32, 64, 64])), 2)
            }
        }
    }
}
