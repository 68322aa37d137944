//! Refuses a kernel whose stack has no known bound.

use super::analysis::flow::transitive_users;
use super::entry::Kernel;
use super::panic;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Module, Value};
use crate::request::CRATE_NAME;

/// Refuses a kernel that declares no stack but still has a call after inlining. Such a call is recursive or indirect.
/// Calls of the panic handlers are allowed.
pub fn stack(module: Module, kernels: &[Kernel]) -> Result<()> {
    for kernel in kernels.iter().filter(|kernel| kernel.stack == 0) {
        for callee in kernel.entry(module).instructions().filter_map(Value::callee) {
            let fault = match api::IsAFunction(callee) {
                Some(function) if !function.is_defined() || panic::is_handler(&function.name()) => continue,
                None if api::IsAInlineAsm(callee).is_some() => continue,
                Some(function) if transitive_users(function).skip(1).any(|user| user == function) => {
                    format!("calls `{}`, which is recursive", display(function))
                }
                // LLVM may have made direct calls out of an indirect one, too late to inline them.
                _ => "calls through a function pointer or a `dyn` trait".into(),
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

/// Returns a global's Rust path as the user knows it, without the name of the crate that the kernels were compiled in.
pub fn display(global: Value) -> String {
    global.rust_name().replace(&format!("{CRATE_NAME}::"), "")
}
