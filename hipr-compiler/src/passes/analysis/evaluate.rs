//! Works out the integers and the addresses that depend only on a thread's place in its block.

use std::cell::Cell;
use std::collections::HashMap;

use hipr_target::Vendor;

use crate::llvm::api::{self, Block, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{opcode, predicate};

/// One thread, part of the way through a kernel.
pub struct Thread<'a> {
    pub module: Module,
    pub vendor: Vendor,
    /// Its x, y and z in the block.
    pub index: [u32; 3],
    /// The variable that addresses are counted from. An address in any other is unknown.
    pub variable: Value,
    /// The latest value of each phi that is known.
    pub phis: HashMap<Value, u64>,
    /// The steps that are left to spend. With none, everything is unknown.
    pub fuel: &'a Cell<u32>,
}

impl Thread<'_> {
    /// Spends a step, unless none is left.
    pub fn step(&self) -> Option<()> {
        self.fuel.get().checked_sub(1).map(|left| self.fuel.set(left))
    }

    /// Gives the phis of a block the values that they have when it is entered from `from`.
    pub fn enter(&mut self, block: Block, from: Block) {
        let values: Vec<_> = block.phis().map(|phi| (phi, self.value(phi.incoming(from)))).collect();
        for (phi, value) in values {
            match value {
                Some(value) => self.phis.insert(phi, value),
                None => self.phis.remove(&phi),
            };
        }
    }

    /// An integer with zeros above its width, or an offset in the variable.
    pub fn value(&self, value: Value) -> Option<u64> {
        self.step()?;
        let bits = value.kind().integer_bits().unwrap_or(u64::BITS);
        if bits > u64::BITS || value.kind().lanes().is_some() {
            return None;
        }
        let operand = |index| self.value(value.operand(index));
        let result = match value.operation() {
            0 if value == self.variable => 0,
            0 => api::ConstIntGetZExtValue(api::IsAConstantInt(value)?),
            opcode::PHI => *self.phis.get(&value)?,
            opcode::ZERO_EXTEND | opcode::TRUNCATE | opcode::FREEZE | opcode::ADDRESS_SPACE_CAST => operand(0)?,
            opcode::SIGN_EXTEND => self.signed(value.operand(0))?.cast_unsigned(),
            opcode::SELECT => operand(if operand(0)? == 1 { 1 } else { 2 })?,
            opcode::ELEMENT_ADDRESS => self.element(value)?,
            opcode::COMPARE => self.compare(value)?.into(),
            opcode::CALL => self.call(value)?,
            opcode::ADD => operand(0)?.wrapping_add(operand(1)?),
            opcode::SUBTRACT => operand(0)?.wrapping_sub(operand(1)?),
            opcode::MULTIPLY => operand(0)?.wrapping_mul(operand(1)?),
            opcode::UNSIGNED_DIVIDE => operand(0)?.checked_div(operand(1)?)?,
            opcode::UNSIGNED_REMAINDER => operand(0)?.checked_rem(operand(1)?)?,
            opcode::SHIFT_LEFT => operand(0)? << operand(1).filter(|&amount| amount < bits.into())?,
            opcode::UNSIGNED_SHIFT => operand(0)? >> operand(1).filter(|&amount| amount < bits.into())?,
            opcode::AND => operand(0)? & operand(1)?,
            opcode::OR => operand(0)? | operand(1)?,
            opcode::XOR => operand(0)? ^ operand(1)?,
            _ => return None,
        };
        Some(result & u64::MAX >> (u64::BITS - bits))
    }

    fn signed(&self, value: Value) -> Option<i64> {
        let unused = u64::BITS.checked_sub(value.kind().integer_bits()?)?;
        Some((self.value(value)? << unused).cast_signed() >> unused)
    }

    fn element(&self, address: Value) -> Option<u64> {
        let (mut offset, mut kind) = (self.value(address.operand(0))?, Some(api::GetGEPSourceElementType(address)));
        for index in address.operands().skip(1) {
            let stride = api::ABISizeOfType(api::GetModuleDataLayout(self.module), kind?);
            offset = offset.wrapping_add(stride.wrapping_mul(self.signed(index)?.cast_unsigned()));
            kind = kind?.array_element();
        }
        Some(offset)
    }

    fn compare(&self, comparison: Value) -> Option<bool> {
        // An offset is no address, so it cannot be compared with one.
        comparison.operand(0).kind().integer_bits()?;
        let order = self.value(comparison.operand(0))?.cmp(&self.value(comparison.operand(1))?);
        Some(match api::GetICmpPredicate(comparison) {
            predicate::EQUAL => order.is_eq(),
            predicate::NOT_EQUAL => order.is_ne(),
            predicate::ABOVE => order.is_gt(),
            predicate::AT_LEAST => order.is_ge(),
            predicate::BELOW => order.is_lt(),
            predicate::AT_MOST => order.is_le(),
            _ => return None,
        })
    }

    fn call(&self, call: Value) -> Option<u64> {
        let both = || Some((self.value(call.operand(0))?, self.value(call.operand(1))?));
        if call.calls_intrinsic(&["umin"]) {
            return both().map(|(a, b)| a.min(b));
        }
        if call.calls_intrinsic(&["umax"]) {
            return both().map(|(a, b)| a.max(b));
        }
        let name = call.callee()?.name();
        let axis = name.strip_prefix(Dialect::of(self.vendor).thread_index)?;
        Some(self.index[[".x", ".y", ".z"].iter().position(|&letter| letter == axis)?].into())
    }
}
