//! The [`Workaround`] type, which describes how the compiler avoids one family of miscompilations.
//!
//! There is one file for each family of faults: in `common` if both vendors have it, or else in the vendor's
//! `workarounds` folder. The file's header says what goes wrong, which versions of LLVM need the remedy (`Needed by:`),
//! and what the remedy costs (`Price:`). Unless the header says otherwise, a workaround is applied with every version.
//!
//! Most workarounds *hide* or *pin* a value. [`opaque`] explains both terms.

pub mod clamp;
pub mod common;
pub mod opaque;

use std::ffi::CStr;

use hipr_target::Target;

use self::opaque::Opaque;
use crate::error::Result;
use crate::llvm::api::{Module, Value};

/// The remedy for one family of faults.
pub struct Workaround {
    /// The workaround's name in `HIPR_WORKAROUNDS_OFF`, which is also the name of its file.
    pub name: &'static str,
    /// Command-line options for LLVM. They hold for all of a vendor's targets, from the first step that is particular
    /// to a target.
    options: &'static [&'static CStr],
    /// Decides whether a module needs the options. If it is `None`, every module does.
    condition: Option<fn(Module) -> bool>,
    /// Changes the inlined module that all of a vendor's targets start from, before it is optimised.
    preparation: Option<fn(Module)>,
    remedy: Remedy,
    /// Patches the assembly of every target, to finish what the remedy began.
    patch: Option<Patch>,
}

/// What a workaround does after optimisation.
enum Remedy {
    /// Nothing, since the options are the whole remedy.
    OnlyOptions,
    /// Changes the target features of every function.
    Features(&'static str),
    /// Calls a function for each instruction of the module.
    Visit(fn(&Opaque, Value)),
    /// Calls a function once for the whole module.
    Rewrite(fn(&Opaque) -> Result<()>),
    /// Patches the assembly of the targets for which `affects` is true.
    Assembly { affects: fn(Target) -> bool, patch: Patch },
    /// Patches the assembly of each target with what this function returns for it.
    AssemblyByTarget(fn(Target) -> Option<Patch>),
}

/// A function that takes the assembly text of a whole module, and returns the patched text.
pub type Patch = fn(&str) -> Result<String>;

impl Workaround {
    const fn new(name: &'static str, remedy: Remedy) -> Self {
        Self { name, options: &[], condition: None, preparation: None, remedy, patch: None }
    }

    /// Creates a workaround that only gives LLVM command-line options.
    pub const fn options(name: &'static str, options: &'static [&'static CStr]) -> Self {
        Self::new(name, Remedy::OnlyOptions).with_options(options)
    }

    /// Creates a workaround that removes target features from every function. `changes` is a list such as
    /// `-dot7-insts`.
    pub const fn features(name: &'static str, changes: &'static str) -> Self {
        Self::new(name, Remedy::Features(changes))
    }

    /// Creates a workaround that calls `visit` for each instruction in turn. `visit` may replace that instruction, but
    /// must not erase any other.
    pub const fn visit(name: &'static str, visit: fn(&Opaque, Value)) -> Self {
        Self::new(name, Remedy::Visit(visit))
    }

    /// Creates a workaround that changes the module as a whole, in one call of `rewrite`.
    pub const fn rewrite(name: &'static str, rewrite: fn(&Opaque) -> Result<()>) -> Self {
        Self::new(name, Remedy::Rewrite(rewrite))
    }

    /// Creates a workaround that patches the assembly that LLVM generates, for the targets for which `affects` is true.
    pub const fn assembly(name: &'static str, affects: fn(Target) -> bool, patch: Patch) -> Self {
        Self::new(name, Remedy::Assembly { affects, patch })
    }

    /// Creates a workaround that patches the assembly in a way that depends on the target. `choose` returns `None` for a
    /// target that needs no patch.
    pub const fn assembly_by_target(name: &'static str, choose: fn(Target) -> Option<Patch>) -> Self {
        Self::new(name, Remedy::AssemblyByTarget(choose))
    }

    /// Adds command-line options for LLVM to a workaround of any kind.
    pub const fn with_options(self, options: &'static [&'static CStr]) -> Self {
        Self { options, ..self }
    }

    /// Restricts the workaround's options to the modules for which `condition` is true after inlining.
    pub const fn only_if(self, condition: fn(Module) -> bool) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// Adds a step that changes a module after inlining and before optimisation.
    pub const fn before_optimising(self, preparation: fn(Module)) -> Self {
        Self { preparation: Some(preparation), ..self }
    }

    /// Adds a patch of the assembly to a workaround that changes IR.
    pub const fn then_patch(self, patch: Patch) -> Self {
        Self { patch: Some(patch), ..self }
    }

    /// Runs the step that [`before_optimising`](Self::before_optimising) added, if there is one.
    pub fn prepare(&self, module: Module) {
        if let Some(preparation) = self.preparation {
            preparation(module);
        }
    }

    /// Returns every option that this workaround may give LLVM, whatever the module.
    pub fn possible_options(&self) -> &'static [&'static CStr] {
        self.options
    }

    /// Returns the options that this workaround needs for an inlined module.
    pub fn options_for(&self, module: Module) -> &'static [&'static CStr] {
        if self.condition.is_none_or(|condition| condition(module)) { self.options } else { &[] }
    }

    /// Returns the list of target features that this workaround removes from every function, if it removes any.
    pub fn feature_changes(&self) -> Option<&'static str> {
        if let Remedy::Features(changes) = self.remedy { Some(changes) } else { None }
    }

    /// Returns the function that patches the assembly of `target`, if this workaround has one for it.
    pub fn patch_for(&self, target: Target) -> Option<Patch> {
        match self.remedy {
            Remedy::Assembly { affects, patch } => affects(target).then_some(patch),
            Remedy::AssemblyByTarget(choose) => choose(target),
            _ => self.patch,
        }
    }

    /// Makes this workaround's changes to an optimised module's IR. The optimiser would undo many such changes, so only
    /// code generation may follow.
    pub fn apply(&self, opaque: &Opaque) -> Result<()> {
        match self.remedy {
            Remedy::OnlyOptions | Remedy::Assembly { .. } | Remedy::AssemblyByTarget(_) => {}
            Remedy::Features(changes) => {
                let functions = opaque.module.functions().filter(|function| function.is_defined());
                functions.for_each(|function| function.change_target_features(opaque.target.llvm_features, changes));
            }
            Remedy::Visit(visit) => {
                let instructions: Vec<_> = opaque.module.instructions().collect();
                instructions.into_iter().for_each(|instruction| visit(opaque, instruction));
            }
            Remedy::Rewrite(rewrite) => rewrite(opaque)?,
        }
        Ok(())
    }
}
