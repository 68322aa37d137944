//! What a workaround for a miscompilation is.
//!
//! There is one file for each family of faults: in `common` if both vendors have it, or else in the vendor's
//! `workarounds` folder. The file's header says what goes wrong, in which versions of LLVM, and what the remedy costs.
//! Unless it says otherwise, a workaround is applied with every version.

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
    /// Its name in `HIPR_WORKAROUNDS_OFF`, which is also its file's.
    pub name: &'static str,
    /// Options for LLVM. They hold for all of a vendor's targets, from the first step that is particular to a target.
    options: &'static [&'static CStr],
    /// Whether a module needs the options, if not all do.
    condition: Option<fn(Module) -> bool>,
    /// A change to the inlined module that all of a vendor's targets start from.
    preparation: Option<fn(Module)>,
    remedy: Remedy,
}

enum Remedy {
    OnlyOptions,
    Features(&'static str),
    Visit(fn(&Opaque, Value)),
    Rewrite(fn(&Opaque) -> Result<()>),
    Assembly { affects: fn(Target) -> bool, mend: Mend },
}

/// Changes the assembly text of a whole module.
pub type Mend = fn(&str) -> Result<String>;

impl Workaround {
    const fn new(name: &'static str, remedy: Remedy) -> Self {
        Self { name, options: &[], condition: None, preparation: None, remedy }
    }

    /// A workaround that gives LLVM options.
    pub const fn options(name: &'static str, options: &'static [&'static CStr]) -> Self {
        Self::new(name, Remedy::OnlyOptions).with_options(options)
    }

    /// A workaround that takes processor features from every function, with a list such as `-dot7-insts`.
    pub const fn features(name: &'static str, changes: &'static str) -> Self {
        Self::new(name, Remedy::Features(changes))
    }

    /// A workaround that is shown each instruction in turn. It may replace that instruction, but remove no other.
    pub const fn visit(name: &'static str, visit: fn(&Opaque, Value)) -> Self {
        Self::new(name, Remedy::Visit(visit))
    }

    /// A workaround that changes the module as a whole.
    pub const fn rewrite(name: &'static str, rewrite: fn(&Opaque) -> Result<()>) -> Self {
        Self::new(name, Remedy::Rewrite(rewrite))
    }

    /// A workaround that changes the assembly that LLVM generates for the targets that `affects` picks.
    pub const fn assembly(name: &'static str, affects: fn(Target) -> bool, mend: Mend) -> Self {
        Self::new(name, Remedy::Assembly { affects, mend })
    }

    /// Adds options for LLVM to a workaround of any kind.
    pub const fn with_options(self, options: &'static [&'static CStr]) -> Self {
        Self { options, ..self }
    }

    /// Gives the options only for a module that meets a condition once it is inlined.
    pub const fn only_if(self, condition: fn(Module) -> bool) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// Adds a step that changes a module once it is inlined, before the optimiser sees it.
    pub const fn before_optimising(self, preparation: fn(Module)) -> Self {
        Self { preparation: Some(preparation), ..self }
    }

    /// Readies an inlined module for the optimiser.
    pub fn prepare(&self, module: Module) {
        if let Some(preparation) = self.preparation {
            preparation(module);
        }
    }

    /// Every option that this may give LLVM.
    pub fn possible_options(&self) -> &'static [&'static CStr] {
        self.options
    }

    /// The options that LLVM must have for an inlined module.
    pub fn options_for(&self, module: Module) -> &'static [&'static CStr] {
        if self.condition.is_none_or(|condition| condition(module)) { self.options } else { &[] }
    }

    /// The processor features that this takes from every function.
    pub fn feature_changes(&self) -> Option<&'static str> {
        if let Remedy::Features(changes) = self.remedy { Some(changes) } else { None }
    }

    /// How this changes a target's assembly, if it does.
    pub fn mend_for(&self, target: Target) -> Option<Mend> {
        if let Remedy::Assembly { affects, mend } = self.remedy { affects(target).then_some(mend) } else { None }
    }

    /// Changes a module's IR. The optimiser would undo many such changes, so only code generation may follow.
    pub fn apply(&self, opaque: &Opaque) -> Result<()> {
        match self.remedy {
            Remedy::OnlyOptions | Remedy::Assembly { .. } => {}
            Remedy::Features(changes) => {
                let functions = opaque.module.functions().filter(|function| function.is_defined());
                functions.for_each(|function| function.change_features(opaque.target.llvm_features, changes));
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
