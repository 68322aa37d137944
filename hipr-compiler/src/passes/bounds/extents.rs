//! Where a kernel's buffers end, and so when a load is safe whatever the program's own checks say.

use std::collections::HashMap;

use super::bound::Bound;
use crate::llvm::api::{self, Module, TargetData, Value};
use crate::llvm::ir::opcode;
use crate::passes::analysis::flow::underlying_objects;
use crate::passes::analysis::linear::Linear;
use crate::passes::analysis::step::constant;
use crate::passes::entry::Kernel;

/// The memory that one parameter or variable points to.
#[derive(Clone, Copy)]
struct Extent {
    /// The number of elements.
    len: Value,
    /// The size of an element in bytes, which is not 0.
    size: i64,
    align: i64,
}

/// The extents of the parameters of one kernel's entry.
pub struct Extents {
    layout: TargetData,
    parameters: HashMap<Value, Extent>,
}

/// The element of a buffer that a load reads. The load is safe if the bound holds.
pub struct Element {
    pub bound: Bound,
    /// The size of an element in bytes.
    pub size: i64,
}

impl Extents {
    pub fn new(module: Module, kernel: &Kernel) -> Self {
        let word = |index: usize| api::GetParam(kernel.entry(module), index as u32);
        let extent = |(index, size, align): (usize, u32, u32)| {
            (word(index), Extent { len: word(index + 1), size: size.into(), align: align.into() })
        };
        Self { layout: api::GetModuleDataLayout(module), parameters: kernel.slices().map(extent).collect() }
    }

    /// Returns whether `value` is the length of a parameter whose elements have a size.
    pub fn is_length(&self, value: Value) -> bool {
        self.parameters.values().any(|extent| extent.len == value)
    }

    /// Returns whether an integer's top bit is known to be clear.
    pub fn is_not_negative(&self, value: Value) -> bool {
        let operand = |index| self.is_not_negative(value.operand(index));
        match value.opcode() {
            opcode::ZEXT => true,
            opcode::LSHR => constant(value.operand(1)).is_some_and(|amount| amount > 0),
            opcode::AND => operand(0) || operand(1),
            opcode::SUB => api::GetNUW(value) != 0 && operand(0),
            _ => constant(value).is_some_and(|it| it >= 0) || self.is_length(value),
        }
    }

    /// Returns the element that `load` would read at `address`, unless the load may span several or be misaligned.
    pub fn element(&self, load: Value, address: Value) -> Option<Element> {
        let bytes = api::StoreSizeOfType(self.layout, load.ty()) as i64;
        let mut offset = Linear::default();
        let object = self.strip_offsets(address, &mut offset)?;
        let Extent { len, size, align } = self.parameters.get(&object).copied().or_else(|| {
            let variable = api::IsAGlobalVariable(object).filter(|variable| variable.is_defined())?;
            let total = api::ABISizeOfType(self.layout, api::GlobalGetValueType(variable));
            let len = variable.context().const_int(64, total.checked_div(bytes as u64)?);
            Some(Extent { len, size: bytes, align: api::GetAlignment(variable).into() })
        })?;
        let (index, within) = offset.divide(size)?;
        let is_aligned = [align.max(1), size, within].iter().all(|it| it % i64::from(api::GetAlignment(load)) == 0);
        (is_aligned && within + bytes <= size).then_some(Element { bound: Bound { index, len }, size })
    }

    /// Returns the pointer that `address` is derived from, and adds the bytes between the two to `offset`.
    fn strip_offsets(&self, address: Value, offset: &mut Linear) -> Option<Value> {
        match address.operator_opcode() {
            opcode::ADDR_SPACE_CAST => {}
            opcode::GET_ELEMENT_PTR => {
                for (index, stride) in self.parts_of_offset(address)? {
                    offset.add(index, stride);
                }
            }
            _ => return Some(address),
        }
        self.strip_offsets(address.operand(0), offset)
    }

    /// Returns 64-bit values, each with a factor, whose products add up to the bytes by which a GEP moves its pointer.
    pub fn parts_of_offset(&self, gep: Value) -> Option<Vec<(Value, i64)>> {
        let wide = |value: i64| gep.context().const_int(64, value.cast_unsigned());
        let mut ty = api::GetGEPSourceElementType(gep);
        let part = |(position, index): (usize, Value)| {
            if position > 0 && ty.is_struct() {
                let field = constant(index)? as u32;
                let offset = api::OffsetOfElement(self.layout, ty, field);
                ty = api::StructGetTypeAtIndex(ty, field);
                return Some((wide(1), offset as i64));
            }
            ty = if position > 0 { ty.array_element_type()? } else { ty };
            let index = constant(index).map(wide).or(Some(index).filter(|index| index.ty() == wide(0).ty()))?;
            Some((index, api::ABISizeOfType(self.layout, ty) as i64))
        };
        gep.operands().skip(1).enumerate().map(part).collect()
    }
}

/// Returns whether nothing writes the memory at `address` during the launch.
pub fn is_read_only(address: Value) -> bool {
    underlying_objects(address).all(|object| match api::IsAGlobalVariable(object) {
        Some(variable) => api::IsGlobalConstant(variable) != 0,
        None => object.is_parameter_with("noalias") && object.is_parameter_with("readonly"),
    })
}

/// Returns whether `address` may point into a buffer in the device's memory, from which a load is slow.
pub fn is_in_buffer(address: Value) -> bool {
    underlying_objects(address).any(|object| api::IsAArgument(object).is_some())
}
