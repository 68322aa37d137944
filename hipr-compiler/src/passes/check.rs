//! What safe device code may not hold, as errors in the user's terms.

use std::collections::{HashSet, VecDeque};

use super::entry::{ENTRY_PREFIX, Kernel, RUN_PREFIX};
use super::panic;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::llvm::ir::opcode;
use crate::request::CRATE_NAME;

/// Refuses state that safe Rust could share among threads, which would differ from device to device.
///
/// This must see the module before any inline IR does, since hipr's own atomics are written in that.
pub fn shared_state(module: Module) -> Result<()> {
    let is_writable = |variable: &Value| variable.is_defined() && api::IsGlobalConstant(*variable) == 0;
    if let Some(variable) = module.variables().find(|variable| is_writable(variable) && !variable.is_intrinsic()) {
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
        opcode => [opcode::FENCE, opcode::COMPARE_EXCHANGE, opcode::ATOMIC_UPDATE].contains(&opcode),
    };
    let fault = "uses `core::sync::atomic`, which device code may not: \
                 use the atomic methods of `Cells` and `Shared`, and `hipr::fence`";
    module
        .instructions()
        .find(is_atomic)
        .and_then(Value::function)
        .map_or(Ok(()), |function| Err(blame(function, fault.into())))
}

/// Refuses calls that inlining left in a kernel that declares no stack.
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

/// Refuses whatever is used and that nothing defines.
pub fn definitions(module: Module) -> Result<()> {
    let is_missing = |global: &Value| {
        !global.is_defined()
            && !global.is_intrinsic()
            && !global.name().starts_with("hipr.")
            && global.name() != "hipr$dynamic"
            && global.users().next().is_some()
    };
    module.globals().find(is_missing).map_or(Ok(()), |global| {
        Err(blame(global, format!("uses `{}`, which no device code defines. A GPU has no C library", display(global))))
    })
}

/// A path as the user knows it, without the crate that the kernels were put in.
fn display(global: Value) -> String {
    let name = global.rust_name();
    name.strip_prefix(&format!("{CRATE_NAME}::")).unwrap_or(&name).to_owned()
}

/// An error for the kernel that is closest to using `culprit`.
fn blame(culprit: Value, fault: String) -> Error {
    let (mut queue, mut seen) = (VecDeque::from([culprit]), HashSet::new());
    while let Some(value) = queue.pop_front() {
        let name = value.name();
        if let Some(symbol) = name.strip_prefix(RUN_PREFIX).or(name.strip_prefix(ENTRY_PREFIX)) {
            return Error::in_kernel(symbol, fault);
        }
        queue.extend(value.users().map(|user| user.function().unwrap_or(user)).filter(|user| seen.insert(*user)));
    }
    Error::new(format!("a kernel {fault}"))
}
