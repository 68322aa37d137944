//! What a workaround for a miscompilation is, and which ones a build has.
//!
//! Each vendor has a `workarounds` folder with one file for each family of faults. The file's header says what goes
//! wrong, in which versions of LLVM, and what the remedy costs. Every workaround is applied with every version.

use std::env;
use std::ffi::CStr;

use super::{amdgcn, nvptx};
use crate::error::{Error, Result};
use crate::llvm::api::Module;
use crate::{Target, Vendor};

/// The variable that switches workarounds off, to show that a test needs them: `all`, or names separated by commas.
pub const OFF_VARIABLE: &str = "HIPR_WORKAROUNDS_OFF";

/// The remedies for one family of faults.
pub struct Workaround {
    /// Its name in [`OFF_VARIABLE`], which is also its file's.
    pub name: &'static str,
    /// Options for LLVM. They hold for all of a vendor's targets.
    pub options: &'static [&'static CStr],
    /// Changes a target's module after the optimiser has finished, and just before code is generated.
    pub rewrite: fn(Module, Target) -> Result<()>,
}

impl Workaround {
    /// A workaround that changes the module.
    pub const fn rewrite(name: &'static str, rewrite: fn(Module, Target) -> Result<()>) -> Self {
        Self { name, options: &[], rewrite }
    }

    /// A workaround that only sets options.
    pub const fn options(name: &'static str, options: &'static [&'static CStr]) -> Self {
        Self { name, options, rewrite: |_, _| Ok(()) }
    }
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
