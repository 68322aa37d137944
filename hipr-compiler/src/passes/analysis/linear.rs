//! Writes an integer as a sum of multiples of other values, so that two can be compared however they were computed.

use super::step::constant;
use crate::llvm::api::{Builder, Type, Value};
use crate::llvm::ir::opcode;

/// How many instructions deep an integer is taken apart.
const DEPTH: u32 = 6;

/// A constant plus a multiple of each of some values. The arithmetic wraps.
#[derive(Clone, Default)]
pub struct Linear {
    /// Each value and its coefficient, which is not 0.
    terms: Vec<(Value, i64)>,
    pub constant: i64,
}

impl Linear {
    /// Takes apart an integer of at most 64 bits.
    pub fn of(value: Value) -> Self {
        let mut sum = Self::default();
        sum.add(value, 1);
        sum
    }

    /// Adds `factor` times `value`.
    pub fn add(&mut self, value: Value, factor: i64) {
        self.add_to_depth(value, factor, DEPTH);
    }

    fn add_to_depth(&mut self, value: Value, factor: i64, depth: u32) {
        if let Some(constant) = constant(value) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(factor));
            return;
        }
        let mut add = |operand, by: i64| self.add_to_depth(value.operand(operand), factor.wrapping_mul(by), depth - 1);
        match (if depth > 0 { value.opcode() } else { 0 }, constant_factor(value)) {
            (opcode::ADD, _) => [(0, 1), (1, 1)].into_iter().for_each(|(operand, by)| add(operand, by)),
            (opcode::SUB, _) => [(0, 1), (1, -1)].into_iter().for_each(|(operand, by)| add(operand, by)),
            (opcode::MUL | opcode::SHL, Some(by)) => add(0, by),
            _ => {
                match self.terms.iter_mut().find(|(known, _)| *known == value) {
                    Some((_, coefficient)) => *coefficient = coefficient.wrapping_add(factor),
                    None => self.terms.push((value, factor)),
                }
                self.terms.retain(|&(_, coefficient)| coefficient != 0);
            }
        }
    }

    /// Returns `self - other`, if that is a constant.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        let is_parallel = self.terms.len() == other.terms.len() && self.terms.iter().all(|it| other.terms.contains(it));
        is_parallel.then(|| self.constant.wrapping_sub(other.constant))
    }

    /// Returns the quotient and the remainder of a division by a positive `divisor`, if the remainder is a constant.
    pub fn divide(&self, divisor: i64) -> Option<(Self, i64)> {
        let divided =
            |&(value, coefficient): &(Value, i64)| (coefficient % divisor == 0).then(|| (value, coefficient / divisor));
        let terms = self.terms.iter().map(divided).collect::<Option<_>>()?;
        Some((Self { terms, constant: self.constant.div_euclid(divisor) }, self.constant.rem_euclid(divisor)))
    }

    /// Inserts instructions that compute the sum, whose values must have the type `ty`.
    pub fn build(&self, builder: Builder, ty: Type) -> Value {
        let product = |&(value, coefficient): &(Value, i64)| match coefficient {
            1 => value,
            _ => builder.binary(opcode::MUL, value, ty.const_int(coefficient)),
        };
        let constant = Some(ty.const_int(self.constant)).filter(|_| self.constant != 0);
        let parts: Vec<_> = self.terms.iter().map(product).chain(constant).collect();
        parts.into_iter().reduce(|sum, part| builder.binary(opcode::ADD, sum, part)).unwrap_or(ty.const_int(0))
    }
}

/// Returns the constant by which a `mul` or a `shl` multiplies its first operand.
fn constant_factor(value: Value) -> Option<i64> {
    match value.opcode() {
        opcode::MUL => constant(value.operand(1)),
        opcode::SHL => 1i64.checked_shl(constant(value.operand(1))?.try_into().ok()?),
        _ => None,
    }
}
