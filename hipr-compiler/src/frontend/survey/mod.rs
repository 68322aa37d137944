//! Learns what a crate offers to a GPU and which kernel instances it uses, by running rustc on it twice more.
//!
//! | Run | Gives | Read by |
//! |---|---|---|
//! | To the expansion | The tree of modules and their imports, and the text of each [`Piece`] | [`scopes`], then [`catalogue`] |
//! | To unoptimised LLVM IR | Each instance, the types of closures, and the MIR for [`compare`](super::compare) | [`instances`] |
//!
//! Only a crate with a closure, a marked item, an unlisted kernel, or a module that needs more than itself is surveyed.
//! [`slice`](super::slice) then writes the source that a GPU gets.

pub(crate) mod catalogue;
pub(crate) mod instances;
pub(crate) mod piece;
pub(crate) mod scopes;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::SystemTime;
use std::{env, fs, thread};

use self::catalogue::Catalogue;
use self::instances::Instance;
use crate::error::{Context, Error, Result};
use crate::frontend::compare;
use crate::frontend::dep_info::DepInfo;
use crate::frontend::dependencies::Listed;
use crate::frontend::host::Host;
use crate::frontend::syntax::types::{self, Type};
use crate::process::join;
use crate::toolchain::Toolchain;

/// The variable that tells the macros to leave their pieces in the expansion.
const VARIABLE: &str = "HIPR_SURVEYING";

/// Whether this process expands a crate only so that its pieces can be read.
pub fn is_surveying() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// What is known of the crate that this process is compiling.
pub(crate) struct Survey {
    pub catalogue: Catalogue,
    pub instances: Vec<Instance>,
    /// The paths in the instances' types as rustc prints them, which for another crate's items are public ones.
    pub visible: Vec<String>,
}

impl Survey {
    /// Surveys the crate, once in a process. `arguments` are those of [`Host::rerun`].
    pub fn get(toolchain: &Toolchain, arguments: &[&str]) -> Result<&'static Self> {
        static SHARED: OnceLock<Result<Survey>> = OnceLock::new();
        SHARED.get_or_init(|| Self::take(toolchain, arguments)).as_ref().map_err(Clone::clone)
    }

    fn take(toolchain: &Toolchain, arguments: &[&str]) -> Result<Self> {
        let (host, start) = (Host::current(), SystemTime::now());
        let temporary = tempfile::tempdir().context("write to", env::temp_dir())?;
        let [ir, mir, dep_info] = ["crate.ll", "crate.mir", "crate.d"].map(|name| temporary.path().join(name));
        let run = |flags: &[String], is_expansion: bool| {
            let mut rustc = compare::whole_crate(toolchain, arguments, temporary.path());
            compare::output_of(rustc.args(flags).envs(is_expansion.then_some((VARIABLE, "1"))))
        };
        let (items, expansion, listed) = thread::scope(|scope| {
            let expansion = scope.spawn(|| run(&["-Zunpretty=expanded".to_owned()], true));
            let listed = scope.spawn(|| if host.is_library() { Listed::get(toolchain) } else { Ok(Listed::default()) });
            let outputs = [("llvm-ir", &ir), ("mir", &mir), ("dep-info", &dep_info)];
            let flags = outputs.iter().map(|(kind, path)| format!("--emit={kind}={}", path.display())).chain([
                // The crate then monomorphises what the real build does, and leaves the same to the crates above it.
                format!("-Zshare-generics={}", host.shares_generics()),
                "-Csymbol-mangling-version=v0".to_owned(),
                "-Zprint-mono-items=yes".to_owned(),
            ]);
            let cheap =
                ["-Cno-prepopulate-passes", "-Cdebuginfo=0", "-Ccodegen-units=1", "-Clto=off"].map(str::to_owned);
            let items = run(&Vec::from_iter(flags.chain(cheap)), false);
            (items, join(expansion), join(listed))
        });
        let (items, info) = (items?, DepInfo::read(&dep_info)?);
        let mir = fs::read_to_string(&mir).context("read", &mir)?.leak();
        let catalogue = Catalogue::of(&expansion?, mir, &info, listed?)?;
        compare::share_host_crate(mir, info, start);
        let ir = fs::read_to_string(&ir).context("read", &ir)?;
        let instances = instances::read(&ir, &catalogue.name).ok_or_else(unreadable)?;
        Ok(Self { visible: visible_paths(&items, &instances), instances, catalogue })
    }
}

/// Returns the paths by which the `items` that rustc has printed may name the types of `instances`.
fn visible_paths(items: &str, instances: &[Instance]) -> Vec<String> {
    let paths = instances.iter().flat_map(|instance| instance.entry.paths());
    let names = BTreeSet::from_iter(paths.filter_map(|path| Some(&path.last()?.name)));
    let mut visible = BTreeSet::new();
    for item in items.lines().filter_map(|item| item.split(" @@ ").next()) {
        // An instance is printed without the generic arguments of the functions around its closures.
        let is_instance = item.contains("::facts::<") || item.contains("::__parameters::<");
        if is_instance || item.ends_with("::{closure#0}") && item.contains('<') {
            let item = Type::parse(item);
            let paths =
                item.paths().into_iter().filter(|path| is_instance || names.contains(&path[path.len() - 1].name));
            visible.extend(paths.map(types::names));
        }
    }
    visible.into_iter().collect()
}

/// The error for output of rustc's that does not have the expected form.
fn unreadable() -> Error {
    Error::new(
        "hipr cannot read this crate's kernel instances from rustc's output: update hipr, or use an earlier Rust",
    )
}
