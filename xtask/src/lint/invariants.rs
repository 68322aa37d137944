//! Checks the invariants that `docs/architecture.md` lists.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, Package};

use super::source::Source;
use crate::shell::{metadata, published, root};

/// The published crates, from the top layer down. Each may depend only on those after it.
const CRATES: [&str; 10] = [
    "hipr-cli",
    "hipr-algorithms",
    "hipr",
    "hipr-macros",
    "hipr-compiler",
    "hipr-sim",
    "hipr-hip-sys",
    "hipr-cpu",
    "hipr-kernels",
    "hipr-target",
];

/// The layers of one module: its child modules, each of which may import only those after it in `order`.
struct Layers {
    /// The folder of the parent module.
    folder: &'static str,
    /// The parent's path from its crate's root.
    parent: &'static [&'static str],
    /// The names of the child modules, from the top layer down.
    order: &'static [&'static str],
}

const LAYERS: [Layers; 2] = [
    Layers {
        folder: "hipr/src/runtime/",
        parent: &["runtime"],
        order: &["interop", "launch", "device", "memory", "context", "schedule", "backend", "kernel", "common"],
    },
    Layers {
        folder: "hipr-compiler/src/",
        parent: &[],
        order: &[
            "whole_crate",
            "module",
            "probe",
            "helper",
            "pipeline",
            "backend",
            "passes",
            "llvm",
            "frontend",
            "toolchain",
            "cache",
            "targets",
            "request",
            "process",
            "error",
        ],
    },
];

/// A rule that some construct may appear in only one file or folder.
struct Home {
    /// The construct's name in the error message.
    what: &'static str,
    /// Whether a file has the construct.
    is_in: fn(&Source) -> bool,
    /// The rule applies to the files whose paths start with this prefix.
    within: &'static str,
    /// The construct is allowed in the files whose paths start with this prefix.
    home: &'static str,
}

const HOMES: [Home; 6] = [
    Home { what: "the name of a processor", is_in: names_processor, within: "", home: "hipr-target/src/table.rs" },
    Home { what: "the format of images", is_in: knows_image_format, within: "", home: "hipr-target/src/image.rs" },
    Home {
        what: "a test of `target_arch`",
        is_in: |source| source.has(&["target_arch"]),
        within: "hipr-kernels/",
        home: "hipr-kernels/src/platform/",
    },
    Home {
        what: "code for one vendor",
        is_in: names_vendor,
        within: "hipr-compiler/src/passes/",
        home: "hipr-compiler/src/backend/",
    },
    Home {
        what: "`impl Stream`",
        is_in: |source| source.has(&["impl", "Stream", "{"]),
        within: "hipr/",
        home: "hipr/src/runtime/device/stream.rs",
    },
    Home {
        what: "`impl Context`",
        is_in: |source| source.has(&["impl", "Context", "{"]),
        within: "hipr/",
        home: "hipr/src/runtime/context/mod.rs",
    },
];

/// The page that has one row for each environment variable.
const ENVIRONMENT: &str = "docs/environment.md";

/// Checks the source of every published crate, and fails with a list of all the broken invariants.
pub fn check() -> Result<()> {
    let metadata = metadata()?;
    let mut sources = Vec::new();
    let mut findings = Vec::new();
    for package in published(&metadata) {
        findings.extend(upward_dependencies(package));
        let folder = package.manifest_path.strip_prefix(root())?.with_file_name("src");
        sources.extend(Source::all_in(root(), folder.as_ref())?);
    }
    let environment = fs::read_to_string(root().join(ENVIRONMENT))?;
    findings.extend(sources.iter().flat_map(|source| findings_in(source, &environment)));
    ensure!(findings.is_empty(), "the code breaks the invariants of docs/architecture.md:\n{}", findings.join("\n"));
    Ok(())
}

/// Returns a message for each dependency of `package` that comes before it in [`CRATES`]. Development dependencies are
/// exempt.
fn upward_dependencies(package: &Package) -> Vec<String> {
    let position = |name: &str| CRATES.iter().position(|known| *known == name);
    let Some(own) = position(&package.name) else {
        return vec![format!("{} is not in the order of crates", package.name)];
    };
    let dependencies = package.dependencies.iter().filter(|dependency| dependency.kind != DependencyKind::Development);
    let upward = dependencies.filter(|dependency| position(&dependency.name).is_some_and(|other| other < own));
    upward.map(|dependency| format!("{} depends on {}, which is above it", package.name, dependency.name)).collect()
}

/// Returns a message for each invariant that one file breaks. `environment` is the text of [`ENVIRONMENT`].
fn findings_in(source: &Source, environment: &str) -> BTreeSet<String> {
    let is_stray = |home: &&Home| {
        source.path.starts_with(home.within) && !source.path.starts_with(home.home) && (home.is_in)(source)
    };
    let strays = HOMES.iter().filter(is_stray).map(|Home { what, home, .. }| format!("{what} belongs in {home}"));
    let imports = LAYERS.iter().flat_map(|layers| upward_imports(source, layers));
    let findings =
        strays.chain(imports).chain(unlisted_variables(source, environment)).chain(undated_workaround(source));
    findings.map(|finding| format!("{}: {finding}", source.path)).collect()
}

/// Returns a message for each `crate` or `super` path in `source` that leads outside its own layer and those below it.
fn upward_imports(source: &Source, Layers { folder, parent, order }: &Layers) -> Vec<String> {
    let module = source.module();
    // The parent module's own file belongs to no layer, and may name them all.
    let Some(own) = module.get(parent.len()).filter(|_| source.path.starts_with(folder)) else { return Vec::new() };
    let Some(position) = order.iter().position(|layer| layer == own) else {
        return vec![format!("`{own}` is not in the order of layers")];
    };
    let is_allowed = |path: &Vec<&str>| {
        path.strip_prefix(*parent).and_then(<[_]>::first).is_some_and(|layer| order[position..].contains(layer))
    };
    let upward = source.paths().into_iter().filter(|path| !is_allowed(path));
    upward.map(|path| format!("`crate::{}` is not in `{own}` or a layer below it", path.join("::"))).collect()
}

/// Whether a string literal in `source` starts with `gfx` or `sm_` and a digit. A name later in a string is allowed,
/// since a message may give one as an example.
fn names_processor(source: &Source) -> bool {
    let rests = source.strings().filter_map(|text| text.strip_prefix("gfx").or_else(|| text.strip_prefix("sm_")));
    rests.filter_map(|rest| rest.chars().next()).any(|next| next.is_ascii_digit())
}

/// Whether a file names a variant of `Vendor`, or one vendor's intrinsics.
fn names_vendor(source: &Source) -> bool {
    source.has(&["Vendor", ":", ":"]) || source.strings().any(|text| text.contains("amdgcn") || text.contains("nvvm"))
}

/// Whether a string literal in `source` holds one of the magic strings of the image format.
fn knows_image_format(source: &Source) -> bool {
    source.strings().any(|text| text.contains("hiprimg") || text.contains("hipr$guarded"))
}

/// Returns a message for each `HIPR_` variable that `source` names and that does not have exactly one row in
/// `environment`.
fn unlisted_variables(source: &Source, environment: &str) -> Vec<String> {
    let is_variable = |name: &&str| name.starts_with("HIPR_") && !name.contains(|c: char| c.is_lowercase() || c == ' ');
    let names = source.strings().filter_map(|text| text.strip_suffix('"')).filter(is_variable);
    let unlisted = names.filter(|name| environment.matches(&format!("\n| `{name}`")).count() != 1);
    unlisted.map(|name| format!("{name} needs one row in {ENVIRONMENT}")).collect()
}

/// Returns a message if `source` defines a workaround, and its header has no `Needed by:` line.
fn undated_workaround(source: &Source) -> Option<String> {
    let is_undated = source.has(&["const", "WORKAROUND"]) && !source.text.contains("\n//! Needed by: ");
    is_undated.then(|| "a workaround's header needs a line that starts `Needed by:`".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(path: &str, text: &str) -> String {
        let found = findings_in(&Source::parse(path, text).unwrap(), "\n| `HIPR_DEVICE` | Chooses a device |");
        Vec::from_iter(found).join("\n")
    }

    #[test]
    fn each_broken_invariant_is_found() {
        let queue = "hipr/src/runtime/schedule/queue.rs";
        for (path, text, finding) in [
            (queue, "use crate::runtime::memory::Span;", "`crate::runtime::memory::Span` is not in `schedule`"),
            (queue, "use crate::runtime::{common::{A as B, C}, device::D};", "`crate::runtime::device::D`"),
            (queue, "use super::super::context::Context;", "`crate::runtime::context::Context`"),
            (queue, "macro_rules! m { () => { $crate::Device } }", "`crate::Device`"),
            (queue, "impl Stream {}", "`impl Stream` belongs in"),
            (queue, "impl Context {}", "`impl Context` belongs in"),
            ("hipr/src/runtime/extra.rs", "", "`extra` is not in the order of layers"),
            ("hipr-compiler/src/llvm/mod.rs", "fn f() { super::passes::run() }", "`crate::passes::run`"),
            ("hipr-compiler/src/passes/a.rs", "const V: Vendor = Vendor::Amd;", "code for one vendor"),
            ("hipr-compiler/src/passes/a.rs", r#"const A: &str = "llvm.nvvm.exit";"#, "code for one vendor"),
            ("hipr-compiler/src/backend/a.rs", "pub const WORKAROUND: W = W;", "`Needed by:`"),
            ("hipr-sim/src/a.rs", r#"const A: [&str; 1] = ["gfx942"];"#, "the name of a processor"),
            ("hipr-cli/src/a.rs", r#"const A: &[u8] = b"hiprimg1";"#, "the format of images"),
            ("hipr-cli/src/a.rs", r#"const A: &str = "HIPR_NEW";"#, "HIPR_NEW needs one row"),
            ("hipr-kernels/src/a.rs", r#"#[cfg(target_arch = "amdgpu")] fn f() {}"#, "`target_arch`"),
        ] {
            assert!(findings(path, text).contains(finding), "{text}: {}", findings(path, text));
        }
    }

    #[test]
    fn lower_layers_documentation_and_unit_tests_are_allowed() {
        let text = r#"
            use super::tracker::Mode;
            use crate::runtime::backend::{self, Handle};
            /// See [`crate::Stream`], on "gfx942".
            pub(crate) const A: [&str; 2] = ["HIPR_DEVICE", "choose one such as gfx942"];
            #[cfg(test)]
            mod tests { use crate::Device; const B: &str = "gfx942"; }"#;
        assert_eq!(findings("hipr/src/runtime/schedule/queue.rs", text), "");
    }
}
