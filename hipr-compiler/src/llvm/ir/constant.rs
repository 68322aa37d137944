//! Constants: making integers, and reading the numbers in scalars and vectors.

use crate::llvm::api::{self, Type, Value};

impl Type {
    /// Returns `value` as a constant of this integer type. For a vector type, every element has that value (a splat).
    pub fn const_int(self, value: i64) -> Value {
        let scalar = api::ConstInt(self.scalar_type(), value.cast_unsigned(), 1);
        self.vector_size().map_or(scalar, |len| api::ConstVector(vec![scalar; len as usize].as_ptr(), len))
    }
}

impl Value {
    pub fn is_constant(self) -> bool {
        api::IsConstant(self) != 0
    }

    /// Returns a constant scalar itself, or the elements of a constant vector. Returns none for a value that is not a
    /// constant.
    fn constant_elements(self) -> Vec<Self> {
        match self.ty().vector_size() {
            _ if !self.is_constant() => Vec::new(),
            Some(len) => (0..len).filter_map(|index| api::GetAggregateElement(self, index)).collect(),
            None => vec![self],
        }
    }

    /// Iterates over the value of an integer constant, or of each integer in a constant vector. A narrow integer is
    /// sign-extended, and a wide one is cut to its low 64 bits. Any other value yields nothing.
    pub fn constant_integers(self) -> impl Iterator<Item = i64> {
        let integers = self.constant_elements().into_iter().filter_map(api::IsAConstantInt);
        integers.map(|integer| match integer.ty().integer_bits() {
            Some(65..) => api::ConstIntGetSExtValue(api::ConstTrunc(integer, integer.ty().with_integer_bits(64))),
            _ => api::ConstIntGetSExtValue(integer),
        })
    }

    /// Iterates over the value of a float constant, or of each float in a constant vector. Any other value yields
    /// nothing.
    pub fn constant_floats(self) -> impl Iterator<Item = f64> {
        let floats = self.constant_elements().into_iter().filter_map(api::IsAConstantFP);
        floats.map(|float| api::ConstRealGetDouble(float, &mut 0))
    }
}
