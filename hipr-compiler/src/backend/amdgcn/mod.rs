//! From an optimised module to a code object.

mod assembly;
pub mod fences;
mod flow;
mod listing;
mod wait_check;
pub mod wave_exit;
pub mod workarounds;

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::Path;
use std::process::Command;

use self::listing::Object;
use self::workarounds::shift_amount;
use crate::Target;
use crate::backend::workaround::Workaround;
use crate::error::{Context, Error, Result, run};
use crate::llvm::api::{Machine, Module, Value};
use crate::passes::panic::RECORDER;
use crate::pipeline::Job;

/// The version of the code objects, times 100. LLVM's own default is newer than many HIP runtimes can load.
pub const CODE_OBJECT_VERSION: u32 = 500;

/// Generates code, checks it, and links it into the code object `image`.
pub fn write_image(module: Module, machine: Machine, target: Target, job: &Job, image: &Path) -> Result<()> {
    // The assembler takes its processor features from the machine, not from each function.
    let changes = job.workarounds().filter_map(Workaround::feature_changes);
    let features: Vec<_> = [target.features].into_iter().filter(|own| !own.is_empty()).chain(changes).collect();
    let assembler = Machine::new(target.vendor.dialect().triple, target.name, &features.join(","))?;
    let code = assembly::assemble(&job.assembly(module, machine, target)?, module, assembler)?;
    verify(module, &code, target)?;

    let object = image.with_extension("o");
    fs::write(&object, code).context("write", &object)?;
    let mut linker = Command::new(job.toolchain.linker()?);
    linker.args(["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1", "-o"]).args([image, &object]);
    run(&mut linker, &format!("link the kernels for {}", target.name)).map(drop)
}

/// Checks the machine code that `module` has just become.
fn verify(module: Module, code: &[u8], target: Target) -> Result<()> {
    let object = Object::parse(code, target)?;
    for function in module.functions().filter(|function| function.is_defined()) {
        let (name, expected) = (function.name(), wait_check::Expected::of(function));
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

/// The symbol of this function if it is a kernel, or else of the kernel that is closest to using it.
fn kernel_using(function: Value, object: &Object) -> Option<String> {
    let (mut queue, mut seen) = (VecDeque::from([function]), HashSet::new());
    while let Some(value) = queue.pop_front() {
        if object.is_kernel(&value.name()) {
            return Some(value.name());
        }
        queue.extend(value.users().map(|user| user.function().unwrap_or(user)).filter(|user| seen.insert(*user)));
    }
    None
}
