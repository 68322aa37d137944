//! The steps of a device build that differ by vendor. `pipeline` calls them through [`Backend`].

mod amdgcn;
mod nvptx;
pub mod selection;
pub mod workarounds;

use std::ffi::CStr;
use std::path::Path;

use hipr_target::{Target, Vendor};

use self::workarounds::Workaround;
use crate::error::{Context, Result};
use crate::llvm::api::{Machine, Module};
use crate::passes::entry::Kernel;
use crate::toolchain::Toolchain;

/// One vendor's part in a build. The methods that take a module are listed in the order that they run.
pub trait Backend {
    /// Options for LLVM, besides those that both vendors get.
    fn options(&self) -> &'static [&'static CStr] {
        &[]
    }

    /// The vendor's own workarounds, in the order that they apply.
    fn workarounds(&self) -> &'static [Workaround];

    /// The function on a panic's path that stays a call while kernels are optimised, so that a check costs one small block.
    fn panic_exit(&self) -> &'static str;

    /// Changes the linked module that all of the vendor's targets start from.
    fn after_linking(&self, _module: Module) {}

    /// Changes a module that has been optimised for one target, and has its guards.
    fn after_optimising(&self, _module: Module, _machine: Machine) -> Result<()> {
        Ok(())
    }

    /// Changes a module in which every function has its launch's values, just before the last round of inlining.
    fn before_last_inlining(&self, _module: Module, _target: Target) -> Result<()> {
        Ok(())
    }

    /// Makes the last changes to a module but for the workarounds.
    fn finish(&self, module: Module, machine: Machine, kernels: &[Kernel]) -> Result<()>;

    /// Generates a module's code, and writes it to the file `code`.
    fn write_code(&self, module: Module, codegen: &Codegen<'_>, code: &Path) -> Result<()>;
}

/// The back end for a vendor's GPUs.
pub fn of(vendor: Vendor) -> &'static dyn Backend {
    match vendor {
        Vendor::Amd => &amdgcn::Amdgcn,
        Vendor::Nvidia => &nvptx::Nvptx,
    }
}

/// What it takes to generate code for one target.
pub struct Codegen<'a> {
    pub toolchain: &'a Toolchain,
    pub target: Target,
    pub machine: Machine,
    /// The workarounds that are switched on, in the order that they apply.
    pub workarounds: Vec<&'static Workaround>,
}

impl Codegen<'_> {
    /// Generates a module's assembly, with the workarounds that change it. This changes the module too.
    pub fn assembly(&self, module: Module) -> Result<String> {
        let text = String::from_utf8(self.machine.emit(module, false)?).context("read", "LLVM's assembly")?;
        let mut mends = self.workarounds.iter().filter_map(|workaround| workaround.mend_for(self.target));
        mends.try_fold(text, |text, mend| mend(&text))
    }
}
