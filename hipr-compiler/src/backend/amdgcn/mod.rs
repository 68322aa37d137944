//! From an optimised module to a code object.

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
use crate::error::{Context, Error, Result, run};
use crate::llvm::api::{self, Machine, Module, Value};
use crate::passes::panic::RECORDER;
use crate::pipeline::Job;

/// The version of the code objects, times 100. LLVM's own default is newer than many HIP runtimes can load.
pub const CODE_OBJECT_VERSION: u32 = 500;

/// Generates code, checks it, and links it into the code object `image`.
pub fn write_image(module: Module, machine: Machine, target: Target, job: &Job, image: &Path) -> Result<()> {
    let may_mend = shift_amount::affects(target) && !job.workarounds_off.iter().any(|name| name == shift_amount::NAME);
    // Generating code changes a module, so a second attempt needs a copy.
    let spare = may_mend.then(|| api::CloneModule(module));
    let mut code = machine.emit(module, true)?;
    match (verify(module, &code, target)?, spare) {
        (None, _) => {}
        (Some(shift), None) => return Err(shift),
        (Some(_), Some(spare)) => {
            code = shift_amount::emit_mended(spare, machine)?;
            verify(spare, &code, target)?.map_or(Ok(()), Err)?;
        }
    }

    let object = image.with_extension("o");
    fs::write(&object, code).context("write", &object)?;
    let mut linker = Command::new(job.toolchain.linker()?);
    linker.args(["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1", "-o"]).args([image, &object]);
    run(&mut linker, &format!("link the kernels for {}", target.name)).map(drop)
}

/// Checks the machine code that `module` has just become. A shift that the hardware would misread can still be mended, so
/// its error is returned as a value.
fn verify(module: Module, code: &[u8], target: Target) -> Result<Option<Error>> {
    let object = Object::parse(code, target)?;
    let mut bad_shift = None;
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
        if shift_amount::affects(target) && bad_shift.is_none() {
            bad_shift = shift_amount::verify(&listing).map_err(blame).err();
        }
    }
    Ok(bad_shift)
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
