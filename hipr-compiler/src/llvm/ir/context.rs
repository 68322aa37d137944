//! Contexts, which own all types, constants and modules.

use std::ptr;

use super::{fail, string};
use crate::error::{Error, Result};
use crate::llvm::api::{self, Builder, Context, DiagnosticInfo, MemoryBuffer, Module, Value};

impl Context {
    /// Creates a context in which any diagnostic that is an error ends the helper, through [`fail`].
    pub fn new() -> Self {
        extern "C" fn fail_on_error(diagnostic: DiagnosticInfo, _: usize) {
            if api::GetDiagInfoSeverity(diagnostic) == 0 {
                fail(api::GetDiagInfoDescription(diagnostic));
            }
        }
        let context = api::ContextCreate();
        api::ContextSetDiagnosticHandler(context, fail_on_error, 0);
        context
    }

    /// Parses a module from bitcode or from IR text.
    pub fn parse(self, ir: &[u8]) -> Result<Module> {
        let mut module = None;
        let mut message = ptr::null();
        api::ParseIRInContext(self, MemoryBuffer::new(ir), &mut module, &mut message);
        module.ok_or_else(|| Error::new(format!("LLVM cannot read its input: {}", string(message))))
    }

    /// Parses a module from bitcode, but reads each function's body only when that function is linked.
    pub fn parse_lazily(self, bitcode: &[u8]) -> Module {
        let mut module = None;
        api::GetBitcodeModuleInContext2(self, MemoryBuffer::new(bitcode), &mut module);
        module.expect("the diagnostic handler ends the process on an error")
    }

    /// Returns an integer constant that is `bits` wide.
    pub fn const_int(self, bits: u32, value: u64) -> Value {
        api::ConstInt(api::IntTypeInContext(self, bits), value, 0)
    }

    pub fn builder(self) -> Builder {
        api::CreateBuilderInContext(self)
    }
}
