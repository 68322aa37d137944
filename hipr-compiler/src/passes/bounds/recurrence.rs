//! Finds the values of a loop that change by the same amount in every iteration.

use std::collections::HashMap;

use super::body::Body;
use super::extents::Extents;
use crate::llvm::api::{self, Builder, Value};
use crate::llvm::ir::{UNNAMED, opcode};
use crate::passes::analysis::step::constant;

/// An integer or an address that is `first + k * step` in iteration `k` of a loop, with arithmetic that wraps. Both parts
/// are computed before the loop. The step of an address is an `i64`, in bytes.
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub first: Value,
    pub step: Value,
}

impl Recurrence {
    pub fn is_invariant(self) -> bool {
        constant(self.step) == Some(0)
    }
}

/// The recurrences of one loop. Asking for one inserts its instructions before the loop, where those that stay unused are
/// removed later.
pub struct Recurrences<'a> {
    body: &'a Body,
    extents: &'a Extents,
    pub builder: Builder,
    known: HashMap<Value, Option<Recurrence>>,
    /// The result of each operation that has been inserted, so that equal steps are the same value.
    built: HashMap<(i32, Value, Value), Value>,
}

impl<'a> Recurrences<'a> {
    pub fn new(body: &'a Body, extents: &'a Extents) -> Self {
        let end = body.preheader.terminator();
        Self {
            body,
            extents,
            builder: end.context().builder().before(end),
            known: HashMap::new(),
            built: HashMap::new(),
        }
    }

    pub fn of(&mut self, value: Value) -> Option<Recurrence> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let recurrence = self.find(value);
        self.known.insert(value, recurrence);
        recurrence
    }

    fn find(&mut self, value: Value) -> Option<Recurrence> {
        let zero = zero_step(value)?;
        if !self.body.holds(value) {
            return Some(Recurrence { first: value, step: zero });
        }
        let operation = value.opcode();
        match operation {
            opcode::PHI if self.body.carries(value) => {
                let step = self.distance(value.incoming_value(self.body.latch()), value)?;
                Some(Recurrence { first: value.incoming_value(self.body.preheader), step })
            }
            opcode::ADD | opcode::SUB | opcode::MUL | opcode::SHL => {
                let (left, right) = (self.of(value.operand(0))?, self.of(value.operand(1))?);
                let step = match operation {
                    opcode::ADD | opcode::SUB => self.binary(operation, left.step, right.step),
                    opcode::SHL if !right.first.is_constant() => return None,
                    _ if right.is_invariant() => self.binary(operation, left.step, right.first),
                    opcode::MUL if left.is_invariant() => self.binary(operation, right.step, left.first),
                    _ => return None,
                };
                Some(Recurrence { first: self.binary(operation, left.first, right.first), step })
            }
            opcode::TRUNC => {
                let Recurrence { first, step } = self.of(value.operand(0))?;
                let [first, step] = [first, step].map(|it| api::BuildTrunc(self.builder, it, value.ty(), UNNAMED));
                Some(Recurrence { first, step })
            }
            opcode::GET_ELEMENT_PTR => {
                let Recurrence { first, mut step } = self.of(value.operand(0))?;
                let mut offset = zero;
                for (index, size) in self.extents.parts_of_offset(value)? {
                    let (index, size) = (self.of(index)?, zero.ty().const_int(size));
                    offset = self.add_product(offset, index.first, size);
                    step = self.add_product(step, index.step, size);
                }
                let byte = zero.ty().with_integer_bits(8);
                Some(Recurrence { first: api::BuildGEP2(self.builder, byte, first, &offset, 1, UNNAMED), step })
            }
            _ => None,
        }
    }

    /// Returns `value - phi`, if that is the same in every iteration.
    fn distance(&mut self, value: Value, phi: Value) -> Option<Value> {
        let is_invariant = |it: Value| !self.body.holds(it);
        match value.opcode() {
            _ if value == phi => zero_step(phi),
            _ if is_invariant(value) => None,
            operation @ (opcode::ADD | opcode::SUB) if is_invariant(value.operand(1)) => {
                let distance = self.distance(value.operand(0), phi)?;
                Some(self.binary(operation, distance, value.operand(1)))
            }
            opcode::ADD if is_invariant(value.operand(0)) => {
                let distance = self.distance(value.operand(1), phi)?;
                Some(self.binary(opcode::ADD, distance, value.operand(0)))
            }
            opcode::GET_ELEMENT_PTR if value.operands().skip(1).all(is_invariant) => {
                let distance = self.distance(value.operand(0), phi)?;
                let parts = self.extents.parts_of_offset(value)?;
                let add = |sum, (index, size): (Value, i64)| self.add_product(sum, index, index.ty().const_int(size));
                Some(parts.into_iter().fold(distance, add))
            }
            _ => None,
        }
    }

    fn add_product(&mut self, sum: Value, left: Value, right: Value) -> Value {
        let product = self.binary(opcode::MUL, left, right);
        self.binary(opcode::ADD, sum, product)
    }

    /// Inserts an integer operation before the loop, unless its result is plain or is there already.
    pub fn binary(&mut self, operation: i32, left: Value, right: Value) -> Value {
        match (operation, constant(left), constant(right)) {
            (opcode::ADD | opcode::SUB | opcode::SHL, _, Some(0)) | (opcode::MUL, _, Some(1)) => left,
            (opcode::MUL | opcode::SHL, Some(0), _) => left,
            (opcode::ADD, Some(0), _) | (opcode::MUL, Some(1), _) | (opcode::MUL, _, Some(0)) => right,
            _ => *self
                .built
                .entry((operation, left, right))
                .or_insert_with(|| self.builder.binary(operation, left, right)),
        }
    }
}

/// Returns 0 in the type of the step of `value`, or `None` unless `value` is an integer of at most 64 bits or an address
/// of 64 bits.
fn zero_step(value: Value) -> Option<Value> {
    let ty = value.ty();
    match ty.integer_bits() {
        Some(2..=64) if ty.vector_size().is_none() => Some(ty.const_int(0)),
        None if ["ptr", "ptr addrspace(1)"].contains(&ty.text().as_str()) => Some(value.context().const_int(64, 0)),
        _ => None,
    }
}
