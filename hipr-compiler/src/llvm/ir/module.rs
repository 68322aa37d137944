//! Modules: finding and declaring their globals, linking them, and running passes on them.

use std::iter::successors;
use std::ptr;

use super::{bytes, c_string, fail, string};
use crate::error::{Error, Result};
use crate::llvm::api::{self, Context, Module, TargetMachine, Type, Value};

impl Module {
    pub fn context(self) -> Context {
        api::GetModuleContext(self)
    }

    /// Parses IR text as a new module with this module's context, data layout and triple, ready to be linked into it.
    pub fn sibling(self, text: &str) -> Result<Self> {
        let layout = string(api::GetDataLayoutStr(self));
        let triple = string(api::GetTarget(self));
        self.context()
            .parse(format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n{text}").as_bytes())
    }

    /// Moves the definitions of `other` into this module. That destroys `other`, whose handle must not be used again.
    pub fn link(self, other: Self) {
        api::LinkModules2(self, other);
    }

    /// Runs LLVM's verifier, and returns its findings as an error.
    pub fn verify(self) -> Result<()> {
        let return_status = 2;
        let mut message = ptr::null();
        match api::VerifyModule(self, return_status, &mut message) {
            0 => Ok(()),
            _ => Err(Error::new(format!("the linked device code is malformed: {}", string(message)))),
        }
    }

    pub fn bitcode(self) -> Vec<u8> {
        api::WriteBitcodeToMemoryBuffer(self).to_vec()
    }

    pub fn text(self) -> String {
        string(api::PrintModuleToString(self))
    }

    pub fn functions(self) -> impl Iterator<Item = Value> {
        successors(api::GetFirstFunction(self), |function| api::GetNextFunction(*function))
    }

    pub fn global_variables(self) -> impl Iterator<Item = Value> {
        successors(api::GetFirstGlobal(self), |variable| api::GetNextGlobal(*variable))
    }

    /// Iterates over the functions, and then the global variables.
    pub fn global_values(self) -> impl Iterator<Item = Value> {
        self.functions().chain(self.global_variables())
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.functions().flat_map(Value::instructions)
    }

    pub fn function(self, name: &str) -> Option<Value> {
        api::GetNamedFunction(self, c_string(name).as_ptr())
    }

    /// Returns the function named `name`. If the module has none, declares it with `function_type`.
    pub fn declare(self, name: &str, function_type: Type) -> Value {
        self.function(name).unwrap_or_else(|| api::AddFunction(self, c_string(name).as_ptr(), function_type))
    }

    /// Declares a global variable called `name`, with the type and the address space of `variable`.
    pub fn declare_like(self, variable: Value, name: &str) -> Value {
        let space = api::GetPointerAddressSpace(variable.ty());
        api::AddGlobalInAddressSpace(self, api::GlobalGetValueType(variable), c_string(name).as_ptr(), space)
    }

    /// Declares and returns an intrinsic, such as `llvm.smax`, for the types that it is overloaded on. Panics if LLVM
    /// has no such intrinsic.
    pub fn intrinsic(self, name: &str, overloads: &[Type]) -> Value {
        let id = api::LookupIntrinsicID(name.as_ptr().cast(), name.len());
        assert_ne!(id, 0, "LLVM has no intrinsic `{name}`");
        api::GetIntrinsicDeclaration(self, id, overloads.as_ptr(), overloads.len())
    }

    /// Returns every call of the function named `name`, or none if the module has no such function.
    pub fn calls_of(self, name: &str) -> Vec<Value> {
        let Some(function) = self.function(name) else { return Vec::new() };
        function.users().filter(|user| user.callee() == Some(function)).collect()
    }

    /// Adds a module flag with a 32-bit value.
    pub fn add_flag(self, key: &str, value: u32) {
        let value = api::ValueAsMetadata(self.context().const_int(32, value.into()));
        api::AddModuleFlag(self, 0, key.as_ptr().cast(), key.len(), value);
    }

    /// Returns the bytes of a constant as rustc writes it: a byte string, zeros, or a struct of those. The constant
    /// must hold no pointer.
    pub fn bytes_of(self, constant: Value) -> Vec<u8> {
        if api::IsAConstantStruct(constant).is_some() {
            return constant.operands().flat_map(|field| self.bytes_of(field)).collect();
        }
        if api::IsAConstantDataSequential(constant).is_some() {
            let mut len = 0;
            let start = api::GetAsString(constant, &mut len);
            return bytes(start, len);
        }
        vec![0; api::ABISizeOfType(api::GetModuleDataLayout(self), constant.ty()) as usize]
    }

    /// Runs a pipeline that is written as for `opt -passes`. With no `machine`, the passes know nothing of the GPU. A
    /// failure ends the helper.
    pub fn run_passes(self, passes: &str, machine: Option<TargetMachine>) {
        let options = api::CreatePassBuilderOptions();
        api::PassBuilderOptionsSetSLPVectorization(options, 1);
        // A wave's lanes already run a loop as a vector, so loops are neither vectorised nor interleaved.
        api::PassBuilderOptionsSetLoopVectorization(options, 0);
        api::PassBuilderOptionsSetLoopInterleaving(options, 0);
        if let Some(error) = api::RunPasses(self, c_string(passes).as_ptr(), machine, options) {
            fail(api::GetErrorMessage(error));
        }
    }
}
