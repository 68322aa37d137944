//! Defines the functions that `hipr-kernels` writes in LLVM IR, and readies all functions for a GPU.

use hipr_target::Target;

use super::entry::LAUNCH_VALUES;
use super::marker;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Module};

/// What the name of a function starts with if the rest of it is the function's definition.
const PREFIX: &str = "hipr.ir ";

const ABSENT_FEATURES: &str = "hipr.absent_features";
const WAVE_SIZE: &str = "hipr.wave_size";

/// Declarations of the functions that the compiler supplies, which never change within a launch.
fn supplied() -> String {
    let all = LAUNCH_VALUES.into_iter().chain([(ABSENT_FEATURES, "i32"), (WAVE_SIZE, "i32")]);
    let attributes = "memory(none) speculatable nounwind willreturn nosync nocallback nofree";
    all.map(|(name, kind)| format!("declare {kind} @{name}() {attributes}\n")).collect()
}

/// Gives each `hipr.ir` declaration its definition.
pub fn define(module: Module) -> Result<()> {
    let supplied = supplied();
    // Linking walks all of its destination, so the many small modules are gathered first.
    let all = module.sibling("")?;
    let declarations =
        module.functions().filter_map(|function| Some((function, function.name().strip_prefix(PREFIX)?.to_owned())));
    for (index, (declaration, text)) in declarations.enumerate() {
        let name = format!("hipr.ir.{index}");
        let fault = |cause: &str| Error::new(format!("the inline IR `{text}` {cause}"));
        // A parenthesis inside the result's type, as in `addrspace(3)`, has no space before it.
        let (result, rest) = text.split_once(" (").ok_or_else(|| fault("must start `TYPE (PARAMETERS)`"))?;
        let one = module.sibling(&format!("{supplied}define {result} @{name}({rest}"));
        let one = one.map_err(|error| fault(&format!("is malformed. {error}")))?;
        if one.function(&name).is_none_or(|definition| definition.signature() != declaration.signature()) {
            return Err(fault(&format!("is declared in Rust as `{}`", declaration.signature().text())));
        }
        declaration.rename(&name);
        all.link(one);
    }
    module.link(all);

    // rustc's declarations say nothing of what these functions do, and linking keeps the first it sees.
    let precise = module.sibling(&(supplied + &marker::declarations()))?;
    for (name, model) in precise.functions().map(|function| (function.name(), function)) {
        if let Some(function) = module.function(&name) {
            function.copy_attributes(model);
        }
    }
    Ok(())
}

/// Marks every function to be inlined, and as one that may hold a barrier.
///
/// One real call gives a kernel a stack. Where LLVM can show that a function is not convergent, it
/// removes the mark itself.
pub fn prepare(module: Module) {
    for function in module.functions().filter(|function| function.is_defined()) {
        for attribute in ["target-cpu", "target-features", "no-builtins", "noinline", "optnone", "optsize", "minsize"] {
            function.remove_attribute(attribute);
        }
        function.add_attribute("alwaysinline");
        function.add_attribute("convergent");
        for (call, callee) in function.instructions().filter_map(|call| Some((call, call.callee()?))) {
            call.remove_attribute("noinline");
            let is_pure =
                api::IsAInlineAsm(callee).is_some_and(|assembly| api::GetInlineAsmHasSideEffects(assembly) == 0);
            if api::IsAFunction(callee).is_none() && !is_pure {
                call.add_attribute("convergent");
            }
        }
    }
}

/// Supplies the constants of a target.
pub fn specialise(module: Module, target: Target) {
    for (name, value) in [(ABSENT_FEATURES, !target.features.to_bits()), (WAVE_SIZE, target.wave_size)] {
        let value = module.context().constant(32, value.into());
        module.calls_of(name).into_iter().for_each(|call| call.replace(value));
    }
}
