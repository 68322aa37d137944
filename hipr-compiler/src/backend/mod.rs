//! The steps of a device build that differ by vendor. [`pipeline`](crate::pipeline) calls them through [`Backend`].

mod amdgcn;
mod nvptx;
pub mod selection;
pub mod workarounds;

use std::ffi::CStr;
use std::path::Path;

use hipr_target::{Target, Vendor};

use self::workarounds::Workaround;
use crate::error::{Context, Result};
use crate::llvm::api::{Module, TargetMachine};
use crate::passes::entry::Kernel;
use crate::toolchain::Toolchain;

/// The steps of a build that are particular to one vendor. The methods that take a module are listed in the order that
/// they run.
pub trait Backend {
    /// Returns the vendor's command-line options for LLVM, which are added to those that both vendors get.
    fn options(&self) -> &'static [&'static CStr] {
        &[]
    }

    /// Returns the vendor's own workarounds, in the order that they apply.
    fn workarounds(&self) -> &'static [Workaround];

    /// Returns the name of the function on a panic's path that is not inlined while kernels are optimised. Each check
    /// that can panic then costs only one small basic block.
    fn panic_exit(&self) -> &'static str;

    /// Changes a module before it is optimised for one target.
    fn before_optimising(&self, _module: Module, _target: Target) {}

    /// Changes a module that has been optimised for one target, and whose guards have been inserted.
    fn after_optimising(&self, _: Module, _: Target, _: TargetMachine, _: &[Kernel]) -> Result<()> {
        Ok(())
    }

    /// Changes a module just before the last round of inlining. By then the launch's values have been supplied to every
    /// function.
    fn before_last_inlining(&self, _module: Module, _target: Target) -> Result<()> {
        Ok(())
    }

    /// Makes the vendor's last changes to a module's IR. Only the workarounds and the naming of symbols follow.
    fn finish(&self, module: Module, machine: TargetMachine, kernels: &[Kernel]) -> Result<()>;

    /// Generates a module's code object or PTX, and writes it to `folder`, in a file with the target's name.
    fn write_code(&self, module: Module, codegen: &Codegen<'_>, folder: &Path) -> Result<()>;
}

/// Returns the back end for a vendor's GPUs.
pub fn of(vendor: Vendor) -> &'static dyn Backend {
    match vendor {
        Vendor::Amd => &amdgcn::Amdgcn,
        Vendor::Nvidia => &nvptx::Nvptx,
    }
}

/// The tools and settings that generate code for one target.
pub struct Codegen<'a> {
    pub toolchain: &'a Toolchain,
    pub target: Target,
    /// A generic target that gets the same instructions.
    pub copy: Option<Target>,
    pub machine: TargetMachine,
    /// The workarounds that are switched on, in the order that they apply.
    pub workarounds: Vec<&'static Workaround>,
}

impl Codegen<'_> {
    /// Generates a module's assembly, and applies the workarounds that patch assembly. Code generation changes the
    /// module too.
    pub fn assembly(&self, module: Module) -> Result<String> {
        let text = String::from_utf8(self.machine.emit(module, false)?).context("read", "LLVM's assembly")?;
        let mut patches = self.workarounds.iter().filter_map(|workaround| workaround.patch_for(self.target));
        patches.try_fold(text, |text, patch| patch(&text))
    }
}
