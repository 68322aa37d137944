//! What a workaround for a miscompilation is, and which ones a build has.
//!
//! Each vendor has a `workarounds` folder with one file for each family of faults. The file's header says what goes
//! wrong, in which versions of LLVM, and what the remedy costs. Every workaround is applied with every version.

use std::env;
use std::ffi::CStr;

use super::opaque::Opaque;
use super::{amdgcn, nvptx};
use crate::error::{Error, Result};
use crate::llvm::api::{Module, Value};
use crate::{Target, Vendor};

/// The variable that switches workarounds off, to show that a test needs them: `all`, or names separated by commas.
pub const OFF_VARIABLE: &str = "HIPR_WORKAROUNDS_OFF";

/// The remedy for one family of faults.
pub struct Workaround {
    /// Its name in [`OFF_VARIABLE`], which is also its file's.
    name: &'static str,
    remedy: Remedy,
}

enum Remedy {
    Options(&'static [&'static CStr]),
    Features(&'static str),
    Visit(fn(&Opaque, Value)),
    Rewrite(fn(Module, Target) -> Result<()>),
}

impl Workaround {
    /// A workaround that gives LLVM options. They hold for all of a vendor's targets.
    pub const fn options(name: &'static str, options: &'static [&'static CStr]) -> Self {
        Self { name, remedy: Remedy::Options(options) }
    }

    /// A workaround that takes processor features from every function, with a list such as `-dot7-insts`.
    pub const fn features(name: &'static str, changes: &'static str) -> Self {
        Self { name, remedy: Remedy::Features(changes) }
    }

    /// A workaround that is shown each instruction in turn. It may replace that instruction, but remove no other.
    pub const fn visit(name: &'static str, visit: fn(&Opaque, Value)) -> Self {
        Self { name, remedy: Remedy::Visit(visit) }
    }

    /// A workaround that changes the module as a whole.
    pub const fn rewrite(name: &'static str, rewrite: fn(Module, Target) -> Result<()>) -> Self {
        Self { name, remedy: Remedy::Rewrite(rewrite) }
    }

    /// The options that LLVM must be given before it starts.
    pub fn llvm_options(&self) -> &'static [&'static CStr] {
        if let Remedy::Options(options) = self.remedy { options } else { &[] }
    }
}

/// Applies workarounds to a module. The optimiser would undo many of them, so only code generation may follow.
pub fn apply(workarounds: impl Iterator<Item = &'static Workaround>, module: Module, target: Target) -> Result<()> {
    let opaque = Opaque::new(module, target);
    for workaround in workarounds {
        match workaround.remedy {
            Remedy::Options(_) => {}
            Remedy::Features(changes) => {
                let functions = module.functions().filter(|function| function.is_defined());
                functions.for_each(|function| function.change_features(target.features, changes));
            }
            Remedy::Visit(visit) => {
                let instructions: Vec<_> = module.instructions().collect();
                instructions.into_iter().for_each(|instruction| visit(&opaque, instruction));
            }
            Remedy::Rewrite(rewrite) => rewrite(module, target)?,
        }
    }
    Ok(())
}

fn all(vendor: Vendor) -> &'static [Workaround] {
    match vendor {
        Vendor::Amd => amdgcn::workarounds::ALL,
        Vendor::Nvidia => nvptx::workarounds::ALL,
    }
}

/// A vendor's workarounds in the order that they apply, less those that `off` names.
pub fn active(vendor: Vendor, off: &[String]) -> impl Iterator<Item = &'static Workaround> {
    all(vendor).iter().filter(move |workaround| !off.iter().any(|name| name == workaround.name))
}

/// The names of the workarounds that [`OFF_VARIABLE`] switches off.
pub fn switched_off() -> Result<Vec<String>> {
    parse_list(&env::var_os(OFF_VARIABLE).unwrap_or_default().to_string_lossy())
}

fn parse_list(list: &str) -> Result<Vec<String>> {
    let known: Vec<_> = Vendor::ALL.into_iter().flat_map(all).map(|workaround| workaround.name).collect();
    let mut names = Vec::new();
    for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        match name {
            "all" => names.extend(&known),
            _ if known.contains(&name) => names.push(name),
            _ => {
                let known = known.join(", ");
                return Err(Error::new(format!(
                    "`{name}` in {OFF_VARIABLE} is not a workaround: choose from all, {known}"
                )));
            }
        }
    }
    Ok(names.into_iter().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_workarounds_are_switched_off() {
        let count = |list| active(Vendor::Amd, &parse_list(list).unwrap()).count();
        let every = all(Vendor::Amd).len();
        assert_eq!(["", " carry, dot,", "all"].map(count), [every, every - 2, 0]);
        assert!(parse_list("cary").unwrap_err().message.starts_with("`cary` in HIPR_WORKAROUNDS_OFF is not"));
    }
}
