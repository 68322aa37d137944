//! Explains why the device dependencies did not build, starting with what to write in `Cargo.toml`.
//!
//! The crate that fails is often one that the user never named. So this asks Cargo which of the listed crates brings it
//! in, and through which features.

use std::collections::BTreeMap;

use hipr_target::Vendor;

use super::features::{HOST_ONLY, HOST_ONLY_VARIABLE, Names};
use super::graph::Package;
use super::manifest::Plan;
use super::units::UnitGraph;
use crate::error::{Error, Result};

/// What a failed run of Cargo said.
pub(super) struct Failure {
    /// rustc's first error, if it was rustc that failed.
    pub diagnostic: Option<String>,
    /// Cargo's own standard error.
    pub log: String,
}

impl Failure {
    /// The name of the first package that failed, from Cargo's "could not compile `name`", or its "failed to run custom
    /// build command for `name v1.0.0`".
    fn package(&self) -> Option<&str> {
        let line =
            self.errors().lines().next().filter(|line| line.contains(" compile `") || line.contains(" for `"))?;
        line.split('`').nth(1)?.split(' ').next()
    }

    /// The log from its first line that is an error.
    fn errors(&self) -> &str {
        let start = if self.log.starts_with("error") { None } else { self.log.find("\nerror") };
        self.log[start.unwrap_or(0)..].trim()
    }

    /// Returns the error to show. `resolve` returns Cargo's plan for a manifest with the given text.
    pub fn explain(&self, plan: &Plan, vendor: Vendor, resolve: impl Fn(String) -> Result<UnitGraph>) -> Error {
        let vendor = vendor.name();
        let cause = self.diagnostic.as_deref().unwrap_or(self.errors()).trim();
        let advice = self.package().and_then(|failed| advise(failed, plan, vendor, &resolve));
        let advice = advice.unwrap_or_else(|| format!("cannot build the device dependencies for {vendor} GPUs"));
        Error::new(format!("{advice}\n\n{}", Vec::from_iter(cause.lines().take(20)).join("\n")))
    }
}

/// Says which listed crate needs the package `failed`, and what to do. Returns `None` if none does.
fn advise(failed: &str, plan: &Plan, vendor: &str, resolve: &impl Fn(String) -> Result<UnitGraph>) -> Option<String> {
    let graph = resolve(plan.manifest()).ok()?;
    let culprit = graph.units.iter().find(|unit| unit.package_name() == failed)?;
    let users = graph.leading_to(&culprit.pkg_id);
    let is_user = |package: &Package| users.iter().any(|unit| unit.is_library_of(package));
    let mut listed: Vec<_> = plan.externs().filter(|(name, package)| *name != "hipr" && is_user(package)).collect();
    listed.sort_by_key(|(_, package)| package.name != failed);
    let (listed, package) = *listed.first()?;
    let because = if package.name == failed { String::new() } else { format!(", because it needs `{failed}`") };
    let problem = format!("`{listed}` does not build for {vendor} GPUs{because}");

    let needs =
        |manifest| resolve(manifest).is_ok_and(|graph| graph.units.iter().any(|it| it.pkg_id == culprit.pkg_id));
    let alone_needs = |package, features: Names| needs(plan.manifest_of_one(package, &features));
    let mut kept: BTreeMap<_, _> = plan.features.wanted.clone();
    let mut to_blame = plan.features.host_only.clone();
    for (package, features) in plan.features.wanted.iter().filter(|(package, _)| is_user(package)) {
        if alone_needs(package, Names::new()) {
            kept.remove(package);
            continue;
        }
        for feature in features.iter().filter(|feature| alone_needs(package, Names::from([(*feature).clone()]))) {
            kept.get_mut(package)?.remove(feature);
            to_blame.insert(format!("{}/{feature}", package.name));
        }
    }
    kept.retain(|package, _| plan.externs().any(|(_, listed)| listed == package));
    let lines = |features: &Names| {
        format!(
            "\n\n    [package.metadata.hipr]\n    {HOST_ONLY} = {:?}\n\nIf {} is not yours to edit, list them in \
             {HOST_ONLY_VARIABLE}.",
            Vec::from_iter(features),
            plan.manifest_path.display()
        )
    };
    if to_blame != plan.features.host_only && !needs(plan.manifest_of_listed(&kept)) {
        return Some(format!("{problem}. Leave these features to the host, in Cargo.toml:{}", lines(&to_blame)));
    }
    if !culprit.features.is_empty() {
        let mut suspects = plan.features.host_only.clone();
        suspects.extend(culprit.features.iter().map(|feature| format!("{failed}/{feature}")));
        let advice =
            "If a feature is the cause, leave it to the host. Keep here those that kernels do not use, in Cargo.toml:";
        return Some(format!("{problem}. {advice}{}", lines(&suspects)));
    }
    Some(format!(
        "{problem}. In Cargo.toml, take it out of `device-dependencies`. If it is your own, you can instead put its \
         host half under `#[cfg(not(hipr_device))]`, and what that needs under \
         `[target.'cfg(not(hipr_device))'.dependencies]`."
    ))
}
