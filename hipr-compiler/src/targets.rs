//! Chooses the targets that a build compiles for.

use std::{env, fs};

use hipr_target::Target;

use crate::error::{Error, Result};

/// The variable that names the targets to build.
pub(crate) const TARGETS_VARIABLE: &str = "HIPR_TARGETS";

/// ROCm's variable that makes it take every GPU for another processor, such as `10.3.0` for gfx1030.
pub(crate) const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Returns the targets to build, in the order of [`Target::ALL`].
///
/// They are those in `HIPR_TARGETS`. If that is unset, they are the default targets and those of the AMD GPUs that are
/// installed, or that `HSA_OVERRIDE_GFX_VERSION` makes of them. If it is empty there are none, which leaves only the CPU device.
pub fn selected_targets() -> Result<Vec<Target>> {
    let chosen = match env::var_os(TARGETS_VARIABLE) {
        Some(list) => parse_list(&list.to_string_lossy())?,
        None => Target::ALL.iter().copied().filter(|target| target.is_default).chain(installed()).collect(),
    };
    Ok(Target::ALL.iter().copied().filter(|target| chosen.contains(target)).collect())
}

/// Returns the targets that are built besides the [selected ones](selected_targets) for a module whose kernels use
/// matrix units. There are none if `HIPR_TARGETS` is set.
pub fn matrix_targets() -> Vec<Target> {
    let is_unset = env::var_os(TARGETS_VARIABLE).is_none();
    Target::ALL.iter().copied().filter(|target| is_unset && target.is_default_for_matrices).collect()
}

/// Returns the target of this name, or an error that lists the choices.
pub(crate) fn named(name: &str) -> Result<Target> {
    Target::named(name).ok_or_else(|| {
        let known: Vec<_> = Target::ALL.iter().map(|target| target.name).collect();
        Error::new(format!("`{name}` in {TARGETS_VARIABLE} is not a target: choose from {}", known.join(", ")))
    })
}

fn parse_list(list: &str) -> Result<Vec<Target>> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(named).collect()
}

/// Returns the targets of the AMD GPUs that Linux's KFD driver lists. NVIDIA's GPUs need no search, since their driver
/// compiles the default PTX for them.
fn installed() -> impl Iterator<Item = Target> {
    let nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes").into_iter().flatten().flatten();
    nodes
        .filter_map(|node| of_node(&fs::read_to_string(node.path().join("properties")).ok()?))
        .chain(env::var(OVERRIDE_VARIABLE).ok().and_then(|version| of_override(&version)))
}

/// Returns the target of a node in the KFD driver's topology, given the text of the node's `properties` file.
fn of_node(properties: &str) -> Option<Target> {
    let version: u32 = properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?.parse().ok()?;
    of_version(&[version / 10_000, version / 100 % 100, version % 100])
}

/// Returns the target that a value of [`OVERRIDE_VARIABLE`] names.
fn of_override(version: &str) -> Option<Target> {
    of_version(&version.trim().split('.').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?)
}

/// Returns the AMD target with this major version, minor version and stepping.
fn of_version(numbers: &[u32]) -> Option<Target> {
    let [major, minor, stepping] = numbers else { return None };
    Target::named(&format!("gfx{major}{minor:x}{stepping:x}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn driver_versions_name_processors() {
        let name =
            |version: u32| of_node(&format!("simd_count 4\ngfx_target_version {version}\n")).map(|target| target.name);
        assert_eq!([90_010, 90_402, 110_501].map(name), [Some("gfx90a"), Some("gfx942"), Some("gfx1151")]);
        assert_eq!(name(0), None, "the CPU's node");
    }

    #[test]
    fn an_override_names_a_processor() {
        let names = ["9.0.12", "10.3.0", "10.3", "ten"].map(|version| of_override(version).map(|target| target.name));
        assert_eq!(names, [Some("gfx90c"), Some("gfx1030"), None, None]);
    }

    #[test]
    fn lists_may_be_spaced_or_empty() {
        let targets = parse_list(" gfx90a, sm_75,").unwrap();
        assert_eq!(targets.iter().map(|target| target.name).collect::<Vec<_>>(), ["gfx90a", "sm_75"]);
        assert_eq!(parse_list("").unwrap(), []);
    }
}
