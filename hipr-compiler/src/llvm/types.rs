//! What a type is made of, and what a constant holds.

use super::api::{self, Type, Value};
use super::ir::opcode;

// LLVM's numbers for some kinds of type.
const HALF: i32 = 1;
const FLOAT: i32 = 2;
const DOUBLE: i32 = 3;
const INTEGER: i32 = 8;
const ARRAY: i32 = 11;
const VECTOR: i32 = 13;
const BFLOAT: i32 = 18;

impl Type {
    /// A vector's length, or `None` for any other type.
    pub fn lanes(self) -> Option<u32> {
        (api::GetTypeKind(self) == VECTOR).then(|| api::GetVectorSize(self))
    }

    /// The type of an array's elements, or `None` for any other type.
    pub fn array_element(self) -> Option<Self> {
        (api::GetTypeKind(self) == ARRAY).then(|| api::GetElementType(self))
    }

    /// The type of a vector's elements, or else this type.
    fn scalar(self) -> Self {
        if self.lanes().is_some() { api::GetElementType(self) } else { self }
    }

    /// The width of an integer, or of each integer in a vector.
    pub fn integer_bits(self) -> Option<u32> {
        let scalar = self.scalar();
        (api::GetTypeKind(scalar) == INTEGER).then(|| api::GetIntTypeWidth(scalar))
    }

    /// The width of a float, or of each float in a vector.
    pub fn float_bits(self) -> Option<u32> {
        match api::GetTypeKind(self.scalar()) {
            HALF | BFLOAT => Some(16),
            FLOAT => Some(32),
            DOUBLE => Some(64),
            _ => None,
        }
    }

    /// An integer type of another width, which is a vector of the same length if this type is a vector.
    pub fn with_integer_bits(self, bits: u32) -> Self {
        let scalar = api::IntTypeInContext(api::GetTypeContext(self), bits);
        self.lanes().map_or(scalar, |lanes| api::VectorType(scalar, lanes))
    }

    /// An integer constant of this type. In a vector, every element has that value.
    pub fn constant(self, value: i64) -> Value {
        let scalar = api::ConstInt(self.scalar(), value.cast_unsigned(), 1);
        self.lanes().map_or(scalar, |lanes| api::ConstVector(vec![scalar; lanes as usize].as_ptr(), lanes))
    }
}

impl Value {
    /// Whether this converts a wider float, or a vector of them, to `f16`.
    pub fn narrows_to_half(self) -> bool {
        self.opcode() == opcode::NARROW_FLOAT && self.kind().text().contains("half")
    }

    pub fn is_constant(self) -> bool {
        api::IsConstant(self) != 0
    }

    /// A constant scalar, or the elements of a constant vector. Any other value gives nothing.
    fn constant_elements(self) -> Vec<Self> {
        match self.kind().lanes() {
            _ if !self.is_constant() => Vec::new(),
            Some(lanes) => (0..lanes).filter_map(|index| api::GetAggregateElement(self, index)).collect(),
            None => vec![self],
        }
    }

    /// The low 64 bits, sign-extended, of a constant integer or of each one in a constant vector.
    pub fn constant_integers(self) -> impl Iterator<Item = i64> {
        let integers = self.constant_elements().into_iter().filter_map(api::IsAConstantInt);
        integers.map(|integer| match integer.kind().integer_bits() {
            Some(65..) => api::ConstIntGetSExtValue(api::ConstTrunc(integer, integer.kind().with_integer_bits(64))),
            _ => api::ConstIntGetSExtValue(integer),
        })
    }

    /// A constant float, or each one in a constant vector.
    pub fn constant_floats(self) -> impl Iterator<Item = f64> {
        let floats = self.constant_elements().into_iter().filter_map(api::IsAConstantFP);
        floats.map(|float| api::ConstRealGetDouble(float, &mut 0))
    }
}
