//! Finds the other crates that a slice needs, and the public paths of their types.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::cache::{Cache, Kind, stamp};
use crate::error::Result;
use crate::frontend::host::Host;
use crate::frontend::library::{crate_name, stem};
use crate::frontend::survey::catalogue::{Catalogue, EXTERN};
use crate::frontend::syntax::lexer;
use crate::process::feed;
use crate::toolchain::Toolchain;

/// The libraries that have a catalogue, by their [`stem`]s.
pub(crate) type Catalogues = BTreeMap<String, Catalogue>;

/// Returns the catalogues of the libraries that the crate `own` may mean by one of `names`, and of all that those
/// depend on.
pub(super) fn catalogues(cache: &Cache, own: &Catalogue, names: &BTreeSet<String>) -> Result<Catalogues> {
    let is_direct = |name: &str| own.externs.values().any(|stem| crate_name(stem) == name);
    let wanted = Vec::from_iter(names.iter().filter_map(|name| name.strip_prefix(EXTERN)));
    // A crate that is not a direct dependency may lie behind any that is.
    let takes_all = wanted.iter().any(|name| !is_direct(name) && !["core", "half", "hipr_kernels"].contains(name));
    let is_named = |name: &String, stem: &str| takes_all || names.contains(name) || wanted.contains(&crate_name(stem));
    let mut pending =
        Vec::from_iter(own.externs.iter().filter(|(name, it)| is_named(name, it)).map(|(_, it)| it.clone()));
    let (mut found, mut seen) = (Catalogues::new(), BTreeSet::new());
    while let Some(stem) = pending.pop() {
        let Some(library) = library(&stem).filter(|_| crate_name(&stem) != "hipr" && seen.insert(stem.clone())) else {
            continue;
        };
        if let Some(catalogue) = Catalogue::of_library(cache, &library)? {
            pending.extend(catalogue.externs.values().cloned());
            found.insert(stem, catalogue);
        }
    }
    Ok(found)
}

/// Returns the file of the host's Rust library that has this [`stem`].
pub(crate) fn library(wanted: &str) -> Option<PathBuf> {
    let host = Host::current();
    let direct = host.externs().into_values().filter(|library| stem(library) == wanted);
    let files = ["rmeta", "rlib"].map(|extension| format!("lib{wanted}.{extension}"));
    let others = host.search_path().into_iter().flat_map(|folder| files.clone().map(|file| folder.join(file)));
    direct.chain(others).find(|file| file.is_file() && file.extension().is_some_and(|it| it == "rmeta" || it == "rlib"))
}

/// Returns a public path for each of `defined` that has one among `visible`. `defined` are the paths that define types
/// of other crates, and `visible` are those that rustc prints for the same. `libraries` are the host's, of the
/// crates that a GPU has.
pub(super) fn public_paths(
    cache: &Cache,
    toolchain: &Toolchain,
    libraries: &[PathBuf],
    defined: &BTreeSet<String>,
    visible: &[String],
) -> Result<BTreeMap<String, String>> {
    let libraries = BTreeMap::from_iter(libraries.iter().map(|it| (crate_name(&stem(it)).to_owned(), it)));
    let first = |path: &str| path.split("::").next().unwrap_or_default().to_owned();
    let is_available =
        |path: &&String| libraries.contains_key(&first(path)) || ["core", "std"].contains(&&*first(path));
    let candidates = Vec::from_iter(
        visible.iter().filter(is_available).filter(|path| !path.contains(['{', '<']) && !path.contains("::::")),
    );
    let same =
        BTreeMap::from_iter(candidates.iter().map(|path| (path.replacen("std::", "core::", 1), (*path).clone())));
    if defined.iter().all(|path| same.contains_key(path)) {
        return Ok(same);
    }
    // rustc's dump of a `use` gives the path that defines what it names.
    let key = (&candidates, Vec::from_iter(libraries.values().map(|library| stamp(library))));
    let resolve = |_: &Path| {
        let host = Host::current();
        let imports = candidates.iter().enumerate().map(|(index, path)| format!("mod m{index} {{ use {path}; }}\n"));
        let mut rustc = toolchain.rustc();
        rustc.args(["-", "--edition=2021", "--crate-type=lib", "-Zunpretty=hir-tree"]).args(host.target_flags());
        rustc.args(host.search_path().iter().map(|folder| format!("-Ldependency={}", folder.display())));
        rustc.args(libraries.iter().flat_map(|(name, library)| crate::frontend::root::external(name, library)));
        let output = feed(&mut rustc, String::from_iter(imports).as_bytes())?;
        let dump = String::from_utf8_lossy(&output.stdout).split_whitespace().collect::<String>();
        let definition = |index: usize| {
            let own = dump.split_once(&format!("::m{index}::{{use#0}})=>OwnerNodes"))?.1.split("OwnerNodes").next()?;
            let kinds = ["Def(Struct,DefId(", "Def(Enum,DefId(", "Def(Union,DefId("];
            let path = kinds.iter().find_map(|kind| own.split_once(kind))?.1.split_once('~')?.1.split_once(')')?.0;
            let words = lexer::words(path);
            Some([&words[..1], words.get(4..)?].concat().concat())
        };
        let paths =
            candidates.iter().enumerate().filter_map(|(index, path)| Some((definition(index)?, (*path).clone())));
        Ok(paths.collect())
    };
    cache.get(Kind::Slices, key, |_| true, resolve)
}
