//! The back end for NVIDIA's GPUs, which turns an optimised module into PTX.

mod barrier;
mod comparisons;
mod copies;
mod losses;
mod panic;
mod roll_calls;
mod text;
mod whole_wave;
mod wide_copy;
mod workarounds;

use std::ffi::CStr;
use std::fs;
use std::path::Path;

use hipr_target::Target;

use super::workarounds::Workaround;
use super::{Backend, Codegen};
use crate::error::{Context, Result};
use crate::llvm::api::{Module, TargetMachine};
use crate::passes::entry::Kernel;
use crate::passes::panic::REPORT;

/// The back end for NVIDIA's GPUs.
pub struct Nvptx;

impl Backend for Nvptx {
    fn options(&self) -> &'static [&'static CStr] {
        // With the default threshold, LLVM unrolls a short loop only twice, and then marks it so that ptxas unrolls it
        // no further.
        &[c"-unroll-partial-threshold=300"]
    }

    fn workarounds(&self) -> &'static [Workaround] {
        workarounds::ALL
    }

    fn panic_exit(&self) -> &'static str {
        REPORT
    }

    fn after_optimising(
        &self,
        module: Module,
        target: Target,
        machine: TargetMachine,
        kernels: &[Kernel],
    ) -> Result<()> {
        wide_copy::widen(module);
        roll_calls::remove_needless(module, target, kernels);
        whole_wave::insert_votes(module, target, machine, kernels)?;
        panic::merge(module)?;
        module.run_passes("always-inline,function(simplifycfg)", Some(machine));
        copies::drain_before_exits(module, machine, kernels)
    }

    fn finish(&self, module: Module, _: TargetMachine, kernels: &[Kernel]) -> Result<()> {
        barrier::align(module, kernels.iter().map(|kernel| kernel.entry(module)));
        comparisons::keep_apart(module);
        Ok(())
    }

    fn write_code(&self, module: Module, codegen: &Codegen<'_>, folder: &Path) -> Result<()> {
        let code = folder.join(codegen.target.name);
        fs::write(&code, codegen.assembly(module)?).context("write", &code)
    }
}
