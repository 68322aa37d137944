//! From an optimised module to a code object.

pub mod fences;
pub mod wave_exit;
pub mod workarounds;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::error::{Context, Result, run};
use crate::llvm::api::{Machine, Module};
use crate::{Target, Toolchain};

/// Generates code, checks it, and links it into the code object `image`.
pub fn write_image(
    module: Module,
    machine: Machine,
    target: Target,
    toolchain: &Toolchain,
    image: &Path,
) -> Result<()> {
    let code = machine.emit(module, true)?;
    wave_exit::verify(&code)?;
    let object = image.with_extension("o");
    fs::write(&object, code).context("write", &object)?;
    let mut linker = Command::new(toolchain.linker()?);
    linker.args(["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1", "-o"]).args([image, &object]);
    run(&mut linker, &format!("link the kernels for {}", target.name)).map(drop)
}
