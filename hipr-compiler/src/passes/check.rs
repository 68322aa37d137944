//! Finds what safe device code may not do, and reports it as errors in the user's terms.

use super::analysis::flow::transitive_users;
use super::entry::{ENTRY_PREFIX, Kernel, RUN_PREFIX};
use super::panic;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::opcode;
use crate::request::CRATE_NAME;

/// Refuses writable statics and `core`'s atomics. Safe Rust could share state among threads through them, and that
/// state would differ from device to device.
///
/// This must run before the inline IR is defined, since hipr's own atomics are written in inline IR.
pub fn shared_state(module: Module) -> Result<()> {
    let is_writable = |variable: &Value| variable.is_defined() && api::IsGlobalConstant(*variable) == 0;
    if let Some(variable) = module.global_variables().find(|variable| is_writable(variable) && !variable.is_intrinsic())
    {
        return Err(blame(
            variable,
            format!(
                "uses `{}`, a static that can be written. Device code may only read statics: \
                 pass the kernel `Cells`, or `Shared` for a block's own memory",
                display(variable)
            ),
        ));
    }
    let is_atomic = |instruction: &Value| match instruction.opcode() {
        opcode::LOAD | opcode::STORE => api::GetOrdering(*instruction) != 0,
        opcode => [opcode::FENCE, opcode::ATOMIC_CMP_XCHG, opcode::ATOMIC_RMW].contains(&opcode),
    };
    let fault = "uses `core::sync::atomic`, which device code may not: \
                 use the atomic methods of `Cells` and `Shared`, and `hipr::fence`";
    module
        .instructions()
        .find(is_atomic)
        .and_then(Value::parent_function)
        .map_or(Ok(()), |function| Err(blame(function, fault.into())))
}

/// Refuses a kernel that declares no stack but still has a call after inlining. Such a call is recursive or indirect.
/// Calls of the panic handlers are allowed.
pub fn stack(module: Module, kernels: &[Kernel]) -> Result<()> {
    for kernel in kernels.iter().filter(|kernel| kernel.stack == 0) {
        for callee in kernel.entry(module).instructions().filter_map(Value::callee) {
            let fault = match api::IsAFunction(callee) {
                Some(function) if function.is_defined() && !panic::is_handler(&function.name()) => {
                    format!("calls `{}`, which is recursive", display(function))
                }
                None if api::IsAInlineAsm(callee).is_none() => {
                    "calls through a function pointer or a `dyn` trait".into()
                }
                _ => continue,
            };
            return Err(Error::in_kernel(
                &kernel.symbol,
                format!(
                    "{fault}, so its stack has no known bound. Use a loop, an enum or generics instead, \
                     or give your word for a bound with `#[kernel(unsafe(stack = BYTES))]`"
                ),
            ));
        }
    }
    Ok(())
}

/// Refuses a function or a variable that is used but not defined, unless LLVM or a later pass supplies it.
pub fn definitions(module: Module) -> Result<()> {
    let is_missing = |global: &Value| {
        !global.is_defined()
            && !global.is_intrinsic()
            && !global.name().starts_with("hipr.")
            && global.name() != "hipr$dynamic"
            && global.users().next().is_some()
    };
    module.global_values().find(is_missing).map_or(Ok(()), |global| {
        Err(blame(global, format!("uses `{}`, which no device code defines. A GPU has no C library", display(global))))
    })
}

/// Returns a global's Rust path as the user knows it, without the name of the crate that the kernels were compiled in.
fn display(global: Value) -> String {
    let name = global.rust_name();
    name.strip_prefix(&format!("{CRATE_NAME}::")).unwrap_or(&name).to_owned()
}

/// Returns `fault` as an error of the kernel that uses `culprit` most directly.
fn blame(culprit: Value, fault: String) -> Error {
    for name in transitive_users(culprit).map(Value::name) {
        if let Some(symbol) = name.strip_prefix(RUN_PREFIX).or(name.strip_prefix(ENTRY_PREFIX)) {
            return Error::in_kernel(symbol, fault);
        }
    }
    Error::new(format!("a kernel {fault}"))
}
