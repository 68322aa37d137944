//! What every value has: a type, a name, users and operands.

use std::ffi::c_uint;
use std::iter::successors;

use super::bytes;
use crate::llvm::api::{self, Context, Type, Value};

impl Value {
    pub fn context(self) -> Context {
        api::GetTypeContext(self.ty())
    }

    pub fn ty(self) -> Type {
        api::TypeOf(self)
    }

    pub fn name(self) -> String {
        let mut len = 0;
        let start = api::GetValueName2(self, &mut len);
        String::from_utf8_lossy(&bytes(start, len)).into_owned()
    }

    pub fn set_name(self, name: &str) {
        api::SetValueName2(self, name.as_ptr().cast(), name.len());
    }

    /// Iterates over the instructions and constants that use this value. A user appears once for each use.
    pub fn users(self) -> impl Iterator<Item = Self> {
        successors(api::GetFirstUse(self), |used| api::GetNextUse(*used)).map(api::GetUser)
    }

    /// Iterates over the operands of an instruction or a constant. A call's last operand is its callee.
    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..api::GetNumOperands(self) as c_uint).map(move |index| api::GetOperand(self, index))
    }

    pub fn operand(self, index: u32) -> Self {
        api::GetOperand(self, index)
    }
}
