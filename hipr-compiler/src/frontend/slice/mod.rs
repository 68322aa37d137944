//! Writes a *slice* of a crate: a crate for a GPU with the same modules and imports, which holds only pieces.
//!
//! A [`Plan`] is what does not depend on a vendor. It [selects](selection) the pieces that some instances need, and
//! finds the [libraries](crates) that those lead to. A [`Linker`] then makes a [`Slice`] for one vendor:
//!
//! 1. It compiles a slice of each such library, unless the library is a device dependency, and so is there whole.
//! 2. It writes the [`source`], with a [`recipe`] for each closure, and [names](naming) the instances in it.
//! 3. It has rustc say which of the host's imports and bounds name what a GPU does not have, and leaves those out.
//!
//! From there a slice is compiled and compared as a module is.

pub(crate) mod crates;
mod linker;
mod naming;
mod recipe;
mod selection;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::PathBuf;

pub(crate) use self::linker::Linker;
use self::source::Line;
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::frontend::dependencies::Listed;
use crate::frontend::root;
use crate::frontend::survey::Survey;
use crate::frontend::survey::catalogue::{EXTERN, Part};
use crate::frontend::survey::piece::{self, File, Kind, as_module, mentions};
use crate::frontend::survey::scopes::BLOCK;
use crate::frontend::syntax::generics::Parameter;
use crate::frontend::syntax::lexer;
use crate::frontend::syntax::types::Type;

/// The variable that tells the macros that they are expanding a slice.
pub(crate) const VARIABLE: &str = "HIPR_SLICE";

/// Whether this process compiles a slice of a crate, in which the compiler says which instances to export.
pub fn is_slice() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// The instances to build from a crate, and what they need of it.
pub(crate) struct Plan<'a> {
    survey: &'a Survey,
    /// The symbol and the `Entry` type of each instance.
    exports: Vec<(String, &'a Type)>,
    selection: selection::Selection<'a>,
    /// The libraries that the slice may need slices of.
    catalogues: crates::Catalogues,
}

impl<'a> Plan<'a> {
    /// Plans a slice that exports `exports`. If `checks_all`, it also has each piece that no build of a module compiles.
    pub fn new(cache: &Cache, survey: &'a Survey, exports: Vec<(String, &'a Type)>, checks_all: bool) -> Result<Self> {
        let mut names = BTreeSet::new();
        for path in exports.iter().flat_map(|(_, entry)| entry.paths()) {
            match naming::crate_of(path) {
                Some("crate") => names.extend(path.iter().flat_map(|it| [it.name.clone(), as_module(&it.name)])),
                name => names.extend(name.map(|name| format!("{EXTERN}{name}"))),
            }
        }
        let closures = Vec::from_iter(exports.iter().flat_map(|(_, it)| it.paths()).filter_map(naming::closure_id));
        let is_root = |part: &Part| {
            checks_all && matches!(part.kind, Kind::Item | Kind::Closure | Kind::Module)
                || closures.contains(&&*part.id)
        };
        let selection = selection::Selection::of(&survey.catalogue, is_root, names, false);
        let catalogues = crates::catalogues(cache, &survey.catalogue, &selection.mentions)?;
        Ok(Self { survey, exports, selection, catalogues })
    }

    /// Plans a slice that exports nothing, and has the module whose piece is `id`.
    pub fn of_module(cache: &Cache, survey: &'a Survey, id: &str) -> Result<Self> {
        let paths = survey.catalogue.modules.iter().filter(|(known, _)| known == id);
        let names = paths.flat_map(|(_, path)| mentions(&as_module(path))).collect();
        let selection = selection::Selection::of(&survey.catalogue, |_| false, names, false);
        let catalogues = crates::catalogues(cache, &survey.catalogue, &selection.mentions)?;
        Ok(Self { survey, exports: Vec::new(), selection, catalogues })
    }

    /// Whether there is nothing to build or to check.
    pub fn is_empty(&self) -> bool {
        self.exports.is_empty() && self.selection.parts.is_empty()
    }

    /// The device dependencies of the libraries, which the build needs besides the crate's own.
    pub fn listed(&self) -> Listed {
        self.catalogues.values().map(|catalogue| &catalogue.listed).collect()
    }
}

/// What a slice is compiled with, besides its root.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Slice {
    /// The flags that make it the same program as its crate, and give its files their names.
    pub flags: Vec<String>,
    /// The environment variables that its crate read, which for a library may have other values by now.
    pub variables: BTreeMap<String, Option<String>>,
    /// The types of other crates whose `Drop` a GPU lacks: the crate of each, its name, and where the `impl` is.
    pub unmarked_drops: Vec<(String, String, String)>,
    /// The crates in its extern prelude: the name of each, its library for the host, and that for the GPU.
    pub externs: Vec<(String, PathBuf, PathBuf)>,
    /// The slices of other crates that it is linked with, as libraries for the host and for the GPU.
    pub libraries: Vec<[PathBuf; 2]>,
    /// Whether one of those needs `std`.
    pub has_std: bool,
    pub files: Vec<File>,
    /// The paths of its modules for kernels.
    pub modules: Vec<String>,
    /// The paths of all the crate's modules, and the names of the items at its root.
    pub outline: BTreeSet<String>,
    /// The names of its marked items.
    pub marked: BTreeSet<String>,
    /// The keyword and the name of each unmarked item that it may name.
    pub unmarked: Vec<(String, String)>,
    /// The id of each closure, and the parameters around it that are an `impl Trait` on the host.
    pub unnamed: Vec<(String, Vec<Parameter>)>,
}

impl Slice {
    /// Returns the flags that give rustc the other crates, as built for the host if `side` is 0, and the GPU if it is 1.
    pub fn library_flags(&self, side: usize) -> Vec<String> {
        let folders = self.libraries.iter().filter_map(|files| files[side].parent());
        let externs = self.externs.iter().flat_map(|(name, host, device)| root::external(name, [host, device][side]));
        folders.map(|folder| format!("-Ldependency={}", folder.display())).chain(externs).collect()
    }

    /// Rewrites an error of rustc's that comes from the use of an unmarked item, to say what to mark.
    pub fn explain(&self, error: Error) -> Error {
        let line = error.location.as_ref().map(|(name, line, _)| {
            let files = self.files.iter().filter(|file| *name == *file.name);
            String::from_iter(files.filter_map(|file| file.text.lines().nth(line - 1)))
        });
        let first = error.message.lines().next().unwrap_or_default();
        let quoted = String::from_iter(first.split('`').skip(1).step_by(2).flat_map(|text| [text, " "]));
        // rustc's message about a constant or a function names only the type that stands in for it.
        let is_of_placeholder =
            first.contains("Unmarked") || first.contains("argument") || first.contains("mismatched");
        let suspects = format!("{quoted} {}", line.filter(|_| is_of_placeholder).unwrap_or_default());
        let unmarked = |word| self.unmarked.iter().find(|(_, name)| name == word);
        let Some((keyword, name)) =
            lexer::words(&suspects).into_iter().find_map(unmarked).filter(|_| error.rejected_by_rustc)
        else {
            return error;
        };
        let message = format!("`{name}` is not compiled for the GPU: put `#[hipr::device]` on `{keyword} {name}`");
        Error { message, ..error }
    }
}

impl Part {
    /// Where the piece starts in the user's source.
    fn location(&self) -> (PathBuf, usize, usize) {
        piece::start(&self.files[0].name, &self.files[0].text)
    }
}
