//! An interpreter for the integers and addresses that depend only on a thread's index in its block.

use std::cell::Cell;
use std::collections::HashMap;

use hipr_target::Vendor;

use crate::llvm::api::{self, BasicBlock, Module, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{opcode, predicate};

/// The state of one interpreted thread, part of the way through a kernel.
pub struct Thread<'a> {
    pub module: Module,
    pub vendor: Vendor,
    /// The thread's x, y and z index in its block.
    pub index: [u32; 3],
    /// The variable that addresses are evaluated relative to. An address in any other variable is unknown.
    pub variable: Value,
    /// The latest value of each phi whose value is known.
    pub phis: HashMap<Value, u64>,
    /// How many steps of evaluation are left, for all threads together. Once it is 0, every value is unknown.
    pub fuel: &'a Cell<u32>,
}

impl Thread<'_> {
    /// Uses up one step of fuel, or returns `None` if none is left.
    pub fn step(&self) -> Option<()> {
        self.fuel.get().checked_sub(1).map(|left| self.fuel.set(left))
    }

    /// Updates the phis of `block` as the thread enters it from its predecessor `from`.
    pub fn enter(&mut self, block: BasicBlock, from: BasicBlock) {
        let values: Vec<_> = block.phis().map(|phi| (phi, self.value(phi.incoming_value(from)))).collect();
        for (phi, value) in values {
            match value {
                Some(value) => self.phis.insert(phi, value),
                None => self.phis.remove(&phi),
            };
        }
    }

    /// Evaluates an integer, which is zero-extended, or a pointer, which becomes an offset in
    /// [`variable`](Self::variable). Returns `None` if the value is unknown.
    pub fn value(&self, value: Value) -> Option<u64> {
        self.step()?;
        let bits = value.ty().integer_bits().unwrap_or(u64::BITS);
        if bits > u64::BITS || value.ty().vector_size().is_some() {
            return None;
        }
        let operand = |index| self.value(value.operand(index));
        let result = match value.operator_opcode() {
            0 if value == self.variable => 0,
            0 => api::ConstIntGetZExtValue(api::IsAConstantInt(value)?),
            opcode::PHI => *self.phis.get(&value)?,
            opcode::ZEXT | opcode::TRUNC | opcode::FREEZE | opcode::ADDR_SPACE_CAST => operand(0)?,
            opcode::SEXT => self.signed(value.operand(0))?.cast_unsigned(),
            opcode::SELECT => operand(if operand(0)? == 1 { 1 } else { 2 })?,
            opcode::GET_ELEMENT_PTR => self.gep_offset(value)?,
            opcode::ICMP => self.compare(value)?.into(),
            opcode::CALL => self.call(value)?,
            opcode::ADD => operand(0)?.wrapping_add(operand(1)?),
            opcode::SUB => operand(0)?.wrapping_sub(operand(1)?),
            opcode::MUL => operand(0)?.wrapping_mul(operand(1)?),
            opcode::UDIV => operand(0)?.checked_div(operand(1)?)?,
            opcode::UREM => operand(0)?.checked_rem(operand(1)?)?,
            opcode::SHL => operand(0)? << operand(1).filter(|&amount| amount < bits.into())?,
            opcode::LSHR => operand(0)? >> operand(1).filter(|&amount| amount < bits.into())?,
            opcode::AND => operand(0)? & operand(1)?,
            opcode::OR => operand(0)? | operand(1)?,
            opcode::XOR => operand(0)? ^ operand(1)?,
            _ => return None,
        };
        Some(result & u64::MAX >> (u64::BITS - bits))
    }

    /// Evaluates an integer, and sign-extends it.
    fn signed(&self, value: Value) -> Option<i64> {
        let unused = u64::BITS.checked_sub(value.ty().integer_bits()?)?;
        Some((self.value(value)? << unused).cast_signed() >> unused)
    }

    /// Evaluates a `getelementptr` as an offset in the variable. It can index into arrays, but not into structs.
    fn gep_offset(&self, gep: Value) -> Option<u64> {
        let mut offset = self.value(gep.operand(0))?;
        let mut ty = Some(api::GetGEPSourceElementType(gep));
        for index in gep.operands().skip(1) {
            let stride = api::ABISizeOfType(api::GetModuleDataLayout(self.module), ty?);
            offset = offset.wrapping_add(stride.wrapping_mul(self.signed(index)?.cast_unsigned()));
            ty = ty?.array_element_type();
        }
        Some(offset)
    }

    /// Evaluates an `icmp` of integers. A signed comparison is unknown.
    fn compare(&self, comparison: Value) -> Option<bool> {
        // A pointer is evaluated only as an offset in the variable, so a comparison of pointers is unknown.
        comparison.operand(0).ty().integer_bits()?;
        let order = self.value(comparison.operand(0))?.cmp(&self.value(comparison.operand(1))?);
        Some(match api::GetICmpPredicate(comparison) {
            predicate::EQ => order.is_eq(),
            predicate::NE => order.is_ne(),
            predicate::UGT => order.is_gt(),
            predicate::UGE => order.is_ge(),
            predicate::ULT => order.is_lt(),
            predicate::ULE => order.is_le(),
            _ => return None,
        })
    }

    /// Evaluates a call of `llvm.umin`, of `llvm.umax` or of the intrinsic for a thread's index.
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
