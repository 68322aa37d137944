//! Cargo's plan of a build: which crates it would compile, with which features, and what each depends on.

use std::collections::BTreeSet;
use std::process::Command;

use serde::Deserialize;

use super::graph::Package;
use crate::error::{Context, Result};
use crate::process::run;

/// What `cargo build --unit-graph` prints.
#[derive(Deserialize)]
pub(super) struct UnitGraph {
    pub units: Vec<Unit>,
}

/// One step of Cargo's build: a target of a package, with its platform and its features.
#[derive(Deserialize)]
pub(super) struct Unit {
    /// Cargo's identifier of the package.
    pub pkg_id: String,
    pub target: cargo_metadata::Target,
    /// The target triple, or `None` for a unit that is built for the host.
    pub platform: Option<String>,
    pub features: BTreeSet<String>,
    dependencies: Vec<Edge>,
}

/// A unit's dependency on another.
#[derive(Deserialize)]
struct Edge {
    /// The position of the other unit in [`UnitGraph::units`].
    index: usize,
}

impl UnitGraph {
    /// Asks a `cargo build` command what it would do.
    pub fn of(mut cargo: Command) -> Result<Self> {
        let graph = run(cargo.args(["--unit-graph", "-Zunstable-options"]), "resolve the device dependencies")?;
        serde_json::from_str(&graph).context("read the answer of", "cargo")
    }

    /// Returns the units of the package `id`, and every unit that depends on one of them, directly or not.
    pub fn leading_to(&self, id: &str) -> Vec<&Unit> {
        let mut found = BTreeSet::new();
        loop {
            let leads = |unit: &Unit| unit.pkg_id == id || unit.dependencies.iter().any(|it| found.contains(&it.index));
            let all: BTreeSet<_> = (0..self.units.len()).filter(|&index| leads(&self.units[index])).collect();
            if all == found {
                return found.into_iter().map(|index| &self.units[index]).collect();
            }
            found = all;
        }
    }
}

impl Unit {
    pub fn is_library_of(&self, package: &Package) -> bool {
        self.target.src_path.canonicalize().is_ok_and(|root| package.root.canonicalize().is_ok_and(|own| own == root))
    }

    /// The name of the unit's package. An identifier ends in `#name@version`, or in `/name#version`.
    pub fn package_name(&self) -> &str {
        let (url, rest) = self.pkg_id.rsplit_once('#').unwrap_or(("", &self.pkg_id));
        rest.split_once('@').map_or_else(|| url.rsplit('/').next().unwrap_or(url), |(name, _)| name)
    }
}
