//! Defines the functions that `hipr-kernels` writes in inline LLVM IR, and prepares all functions for a GPU.

use hipr_target::Target;

use super::entry::LAUNCH_VALUES;
use super::marker;
use crate::error::{Error, Result};
use crate::llvm::api::{self, Module};

/// The prefix of a symbol that holds inline IR. The rest of the symbol is the function's definition.
const PREFIX: &str = "hipr.ir ";

// The functions that return a target's constants. `specialise` replaces their calls.
const ABSENT_FEATURES: &str = "hipr.absent_features";
const WAVE_SIZE: &str = "hipr.wave_size";

/// Returns IR text that declares the functions whose values the compiler supplies. Those values never change within a
/// launch, so the functions are declared pure.
fn supplied() -> String {
    let all = LAUNCH_VALUES.into_iter().chain([(ABSENT_FEATURES, "i32"), (WAVE_SIZE, "i32")]);
    let attributes = "memory(none) speculatable nounwind willreturn nosync nocallback nofree";
    all.map(|(name, ty)| format!("declare {ty} @{name}() {attributes}\n")).collect()
}

/// Defines each function whose symbol starts with [`PREFIX`], from the IR in that symbol. Also gives the markers and
/// the functions of [`supplied`] their attributes.
pub fn define(module: Module) -> Result<()> {
    let supplied = supplied();
    // Each link walks the whole of its destination, so the many small modules are first gathered in an empty one.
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
        if one.function(&name).is_none_or(|definition| definition.function_type() != declaration.function_type()) {
            return Err(fault(&format!("is declared in Rust as `{}`", declaration.function_type().text())));
        }
        declaration.set_name(&name);
        all.link(one);
    }
    module.link(all);

    // rustc's declarations of these functions have no attributes that say what they do, and the linker keeps the first
    // declaration that it sees. So the attributes are copied over.
    let precise = module.sibling(&(supplied + &marker::declarations()))?;
    for (name, model) in precise.functions().map(|function| (function.name(), function)) {
        if let Some(function) = module.function(&name) {
            function.copy_attributes(model);
        }
    }
    Ok(())
}

/// Marks every function `alwaysinline` and `convergent`, and removes the attributes that would hinder inlining or
/// optimisation.
///
/// Everything is inlined because a single real call gives a kernel a stack. `convergent` says that a function may hold
/// a barrier, and LLVM removes that attribute itself where it can prove it needless.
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

/// Replaces the calls that ask for the target's features and wave size with constants.
pub fn specialise(module: Module, target: Target) {
    for (name, value) in [(ABSENT_FEATURES, !target.features.to_bits()), (WAVE_SIZE, target.wave_size)] {
        let value = module.context().const_int(32, value.into());
        module.calls_of(name).into_iter().for_each(|call| call.replace(value));
    }
}
