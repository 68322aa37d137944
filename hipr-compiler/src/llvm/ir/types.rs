//! Types: taking them apart, and making new ones.

use std::ffi::c_uint;

use super::string;
use crate::llvm::api::{self, Type};

// Values of `LLVMTypeKind`.
const HALF: i32 = 1;
const FLOAT: i32 = 2;
const DOUBLE: i32 = 3;
const INTEGER: i32 = 8;
const STRUCT: i32 = 10;
const ARRAY: i32 = 11;
const VECTOR: i32 = 13;
const BFLOAT: i32 = 18;

impl Type {
    /// Returns the type as LLVM IR writes it, such as `i64` or `ptr addrspace(4)`.
    pub fn text(self) -> String {
        string(api::PrintTypeToString(self))
    }

    /// Returns the type of a function that takes `parameters` and returns this type.
    pub fn fn_type(self, parameters: &[Type]) -> Self {
        api::FunctionType(self, parameters.as_ptr(), parameters.len() as c_uint, 0)
    }

    /// Returns the number of elements in a vector type, or `None` for any other type.
    pub fn vector_size(self) -> Option<u32> {
        (api::GetTypeKind(self) == VECTOR).then(|| api::GetVectorSize(self))
    }

    /// Returns the element type of an array type, or `None` for any other type.
    pub fn array_element_type(self) -> Option<Self> {
        (api::GetTypeKind(self) == ARRAY).then(|| api::GetElementType(self))
    }

    pub fn is_struct(self) -> bool {
        api::GetTypeKind(self) == STRUCT
    }

    /// Returns the element type of a vector type. Any other type is returned as it is.
    pub(super) fn scalar_type(self) -> Self {
        if self.vector_size().is_some() { api::GetElementType(self) } else { self }
    }

    /// Returns the width of an integer type, or of each integer in a vector type. Returns `None` for any other type.
    pub fn integer_bits(self) -> Option<u32> {
        let scalar = self.scalar_type();
        (api::GetTypeKind(scalar) == INTEGER).then(|| api::GetIntTypeWidth(scalar))
    }

    /// Returns the width of a float type, or of each float in a vector type. Returns `None` for any other type.
    pub fn float_bits(self) -> Option<u32> {
        match api::GetTypeKind(self.scalar_type()) {
            HALF | BFLOAT => Some(16),
            FLOAT => Some(32),
            DOUBLE => Some(64),
            _ => None,
        }
    }

    /// Returns the integer type that is `bits` wide. If this type is a vector, returns a vector of as many such
    /// integers.
    pub fn with_integer_bits(self, bits: u32) -> Self {
        let scalar = api::IntTypeInContext(api::GetTypeContext(self), bits);
        self.vector_size().map_or(scalar, |len| api::VectorType(scalar, len))
    }
}
