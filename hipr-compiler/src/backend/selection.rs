//! Chooses the workarounds of a build: all of the vendor's, less those that the user has switched off.

use std::env;

use hipr_target::Vendor;

use super::workarounds::{Workaround, common};
use crate::error::{Error, Result};

/// The environment variable that switches workarounds off, to show that a test needs them. It holds `all`, or names
/// separated by commas.
pub const OFF_VARIABLE: &str = "HIPR_WORKAROUNDS_OFF";

/// Returns every workaround for a vendor: the shared ones, and then its own.
fn all(vendor: Vendor) -> impl Iterator<Item = &'static Workaround> {
    common::ALL.iter().chain(super::of(vendor).workarounds())
}

/// Returns a vendor's workarounds in the order that they apply, without those that `off` names.
pub fn active(vendor: Vendor, off: &[String]) -> impl Iterator<Item = &'static Workaround> {
    all(vendor).filter(move |workaround| !off.iter().any(|name| name == workaround.name))
}

/// Returns the names of the workarounds that [`OFF_VARIABLE`] switches off, or an error if it holds an unknown name.
pub fn switched_off() -> Result<Vec<String>> {
    parse_list(&env::var_os(OFF_VARIABLE).unwrap_or_default().to_string_lossy())
}

fn parse_list(list: &str) -> Result<Vec<String>> {
    let mut known: Vec<_> = Vendor::ALL.into_iter().flat_map(all).map(|workaround| workaround.name).collect();
    known.sort_unstable();
    known.dedup();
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
        let every = all(Vendor::Amd).count();
        assert_eq!(["", " carry, dot,", "all"].map(count), [every, every - 2, 0]);
        assert!(parse_list("cary").unwrap_err().message.starts_with("`cary` in HIPR_WORKAROUNDS_OFF is not"));
    }
}
