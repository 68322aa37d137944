//! Keeps the AMD back end from finding dot products that are not there.
//!
//! LLVM 22 takes `a * b + (c * d).rotate_left(e)` on bytes for a dot product, and loses the rotation. It looks for them only
//! where it has both the signed and the unsigned instruction, so each function is denied a kind that it does not call.
//! One that calls both kinds stays at risk.

use crate::backend::workaround::Workaround;
use crate::llvm::api::{Module, Value};

pub const WORKAROUND: Workaround = Workaround::rewrite("dot", |module, _| Ok(forbid_guessing(module)));

/// Switches that search off in every function that allows it.
fn forbid_guessing(module: Module) {
    for function in module.functions().filter(|function| function.is_defined()) {
        let callees: Vec<_> = function.instructions().filter_map(Value::callee).map(Value::name).collect();
        let calls = |kinds: &[&str]| {
            callees.iter().filter_map(|name| name.strip_prefix("llvm.amdgcn.")).any(|name| kinds.contains(&name))
        };
        if !calls(&["udot4", "udot8"]) {
            function.set_features("-dot7-insts");
        } else if !calls(&["sdot4", "sdot8", "sudot4", "sudot8"]) {
            function.set_features("-dot1-insts,-dot8-insts");
        }
    }
}
