//! Target machines, which generate code for one processor.

use std::ptr;

use super::{c_string, string};
use crate::error::{Error, Result};
use crate::llvm::api::{self, MemoryBuffer, Module, TargetMachine};

impl TargetMachine {
    /// Creates a machine that generates position-independent code at the highest level of optimisation.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Self> {
        let [triple, cpu, features] = [triple, cpu, features].map(c_string);
        let mut target = None;
        let mut message = ptr::null();
        api::GetTargetFromTriple(triple.as_ptr(), &mut target, &mut message);
        let target = target.ok_or_else(|| Error::new(string(message)))?;
        let aggressive = 3;
        let position_independent = 2;
        let (triple, cpu, features) = (triple.as_ptr(), cpu.as_ptr(), features.as_ptr());
        Ok(api::CreateTargetMachine(target, triple, cpu, features, aggressive, position_independent, 0))
    }

    /// Generates a module's code: an object file if `is_object`, and otherwise assembly text. Code generation changes
    /// the module.
    pub fn emit(self, module: Module, is_object: bool) -> Result<Vec<u8>> {
        let mut buffer = None;
        let mut message = ptr::null();
        match api::TargetMachineEmitToMemoryBuffer(self, module, is_object.into(), &mut message, &mut buffer) {
            0 => Ok(buffer.map(MemoryBuffer::to_vec).unwrap_or_default()),
            _ => Err(Error::new(string(message))),
        }
    }
}
