//! The back end for AMD's GPUs, which turns an optimised module into a code object and checks its machine code.

mod assembly;
mod fences;
mod flow;
mod listing;
mod matrix_loops;
mod wait_check;
mod wave_exit;
mod workarounds;

use std::fs;
use std::path::Path;
use std::process::Command;

use hipr_target::Target;

use self::listing::Object;
use self::workarounds::shift_amount;
use super::{Backend, Codegen};
use crate::backend::workarounds::Workaround;
use crate::error::{Context, Error, Result};
use crate::llvm::api::{Module, TargetMachine, Value};
use crate::passes::analysis::flow::transitive_users;
use crate::passes::entry::Kernel;
use crate::passes::panic::RECORDER;
use crate::process::run;

/// The back end for AMD's GPUs.
pub struct Amdgcn;

impl Backend for Amdgcn {
    fn workarounds(&self) -> &'static [Workaround] {
        workarounds::ALL
    }

    fn panic_exit(&self) -> &'static str {
        RECORDER
    }

    fn before_optimising(&self, module: Module, target: Target) {
        assembly::set_format(module, target);
    }

    fn before_last_inlining(&self, module: Module, target: Target) -> Result<()> {
        wave_exit::rewrite(module, target)
    }

    fn finish(&self, module: Module, machine: TargetMachine, _: &[Kernel]) -> Result<()> {
        // This pass finds which implicit arguments each kernel uses, and must see every call to do so. Without it, a
        // kernel asks for implicit arguments that some machines cannot supply.
        module.run_passes("amdgpu-attributor", Some(machine));
        matrix_loops::trim(module);
        fences::split_and_label(module)
    }

    /// Assembles the code, checks it, and links it into a code object.
    fn write_code(&self, module: Module, codegen: &Codegen<'_>, folder: &Path) -> Result<()> {
        let text = codegen.assembly(module)?;
        let assembled = assemble(&text, module, codegen, codegen.target)?;
        verify(module, &assembled, codegen.target)?;
        link(&assembled, codegen, &folder.join(codegen.target.name))?;
        let Some(copy) = codegen.copy else { return Ok(()) };
        let assembled = assemble(&assembly::retarget(&text, codegen.target, copy), module, codegen, copy)?;
        link(&assembled, codegen, &folder.join(copy.name))
    }
}

/// Assembles `text`, which was generated from `module`, into an object file for `target`.
fn assemble(text: &str, module: Module, codegen: &Codegen<'_>, target: Target) -> Result<Vec<u8>> {
    // The assembler takes its target features from the target machine, not from each function, so the workarounds'
    // changes must be repeated there.
    let changes = codegen.workarounds.iter().filter_map(|workaround| workaround.feature_changes());
    let features: Vec<_> = [target.llvm_features].into_iter().filter(|own| !own.is_empty()).chain(changes).collect();
    assembly::assemble(
        text,
        module,
        target,
        TargetMachine::new(target.vendor().triple(), target.name, &features.join(","))?,
    )
}

/// Links the object file `assembled` into the code object at `code`.
fn link(assembled: &[u8], codegen: &Codegen<'_>, code: &Path) -> Result<()> {
    let object = code.with_extension("o");
    fs::write(&object, assembled).context("write", &object)?;
    let mut linker = Command::new(codegen.toolchain.linker()?);
    linker.args(["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1", "-o"]).args([code, &object]);
    run(&mut linker, &format!("link the kernels for {}", codegen.target.name)).map(drop)
}

/// Checks the machine code in the object file `code`, which has just been generated from `module`: the waits of fences
/// and barriers, the registers of the panic recorder, and the amounts of 64-bit shifts.
fn verify(module: Module, code: &[u8], target: Target) -> Result<()> {
    let object = Object::parse(code, target)?;
    for function in module.functions().filter(|function| function.is_defined()) {
        let name = function.name();
        let expected = wait_check::Expected::of(function);
        if name != RECORDER && expected.is_nothing() && !shift_amount::affects(target) {
            continue;
        }
        let blame = |fault: String| {
            let fault = format!("fails the check of its {} code: {fault}. Please report this", target.name);
            match kernel_using(function, &object) {
                Some(kernel) => Error::in_kernel(&kernel, fault),
                None => Error::new(format!("`{name}` {fault}")),
            }
        };
        let listing = object.disassemble(&name).map_err(blame)?;
        wait_check::verify(&listing, expected, target).map_err(blame)?;
        if name == RECORDER {
            wave_exit::verify(&listing).map_err(blame)?;
        }
        if shift_amount::affects(target) {
            shift_amount::verify(&listing).map_err(blame)?;
        }
    }
    Ok(())
}

/// Returns the symbol of `function` if it is a kernel, or else of the kernel that uses it most directly.
fn kernel_using(function: Value, object: &Object) -> Option<String> {
    transitive_users(function).map(Value::name).find(|name| object.is_kernel(name))
}
