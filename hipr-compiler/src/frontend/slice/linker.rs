//! Makes a slice for one vendor, and compiles the slices of the libraries that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::diagnostic::DiagnosticLevel;
use serde::{Deserialize, Serialize};

use super::naming::{self, Namer};
use super::selection::Selection;
use super::source::{Line, Text};
use super::{Plan, Slice, crates, mentions};
use crate::cache::checksum::Checksums;
use crate::cache::{Cache, Kind, digest, publish, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::compare;
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::library::{crate_name, stem};
use crate::frontend::root::{self, Root, Source};
use crate::frontend::survey::catalogue::{Catalogue, EXTERN};
use crate::frontend::survey::piece::{self, FOLDER};
use crate::frontend::syntax::types;
use crate::process::join;
use crate::request::Request;

/// Makes the slices of a [`Plan`] for one vendor.
pub(crate) struct Linker<'a> {
    cache: &'a Cache,
    /// The toolchain, the sysroot and the device dependencies. Its request lends its name and its helper to each slice.
    root: Root<'a>,
    plan: &'a Plan<'a>,
    /// Builds `std` for the vendor.
    build_std: &'a dyn Fn() -> Result<()>,
    /// The libraries that have been compiled, by their stems.
    libraries: BTreeMap<String, Library>,
}

/// The compiled slice of a library.
#[derive(Clone, Serialize, Deserialize)]
struct Library {
    /// The library for the host, which comparisons use, and that for the GPU.
    files: [PathBuf; 2],
    has_std: bool,
    checksums: Checksums,
    inputs: Inputs,
}

impl<'a> Linker<'a> {
    pub fn new(cache: &'a Cache, root: Root<'a>, plan: &'a Plan<'a>, build_std: &'a dyn Fn() -> Result<()>) -> Self {
        Self { cache, root, plan, build_std, libraries: BTreeMap::new() }
    }

    /// Returns the request that compiles the plan's own slice, and what that is compiled with.
    pub fn link(mut self) -> Result<(Request, Slice)> {
        let Plan { survey, exports, selection, .. } = self.plan;
        let sliced = self.plan.catalogues.iter().filter(|(stem, _)| self.whole(stem).is_none());
        let sliced =
            sliced.map(|(stem, catalogue)| (crate_name(stem), catalogue)).chain([("crate", &survey.catalogue)]);
        let sliced = BTreeMap::from_iter(sliced);
        let paths = exports.iter().flat_map(|(_, entry)| entry.paths());
        let foreign = paths.filter(|path| naming::crate_of(path).is_some_and(|name| !sliced.contains_key(name)));
        let defined =
            BTreeSet::from_iter(foreign.map(types::names).filter(|path| !path.starts_with("hipr::__closure")));
        let Source { toolchain, dependencies, .. } = self.root.source;
        let whole = dependencies.crates.iter().map(|known| known.host.clone());
        let libraries =
            Vec::from_iter(self.plan.catalogues.keys().filter_map(|stem| crates::library(stem)).chain(whole));
        let public = crates::public_paths(self.cache, toolchain, &libraries, &defined, &survey.visible)?;
        let namer = Namer { sliced, public };

        let mut text = Text::of(&survey.catalogue, selection)?;
        let mut lines = vec!["mod __HIPR_EXPORTS {".to_owned()];
        for (symbol, entry) in exports {
            lines.push(format!("::hipr::instantiate!({symbol:?} {});", namer.name(entry)?));
        }
        text.lines.extend(lines.into_iter().chain(["}".to_owned()]).map(Line::fixed));
        self.finish(&survey.catalogue, selection, &text)
    }

    /// If the library with this stem is built whole for the GPU, returns its files for the host and for the GPU.
    fn whole(&self, wanted: &str) -> Option<[PathBuf; 2]> {
        let known = self.root.source.dependencies.crates.iter().find(|known| stem(&known.host) == wanted)?;
        Some([known.host.clone(), known.device.clone()])
    }

    /// Returns the files of the crate with this stem, for the host and for the GPU, if a GPU can have it.
    fn files(&mut self, stem: &str) -> Result<Option<[PathBuf; 2]>> {
        match (self.whole(stem), self.plan.catalogues.get(stem)) {
            (None, Some(catalogue)) => {
                if !self.libraries.contains_key(stem) {
                    let library = self.library(catalogue)?;
                    self.libraries.insert(stem.to_owned(), library);
                }
                Ok(Some(self.libraries[stem].files.clone()))
            }
            (whole, _) => Ok(whole),
        }
    }

    /// Returns the name, the host's library and the GPU's of each crate that `text` names.
    fn externs(
        &mut self,
        catalogue: &Catalogue,
        selection: &Selection<'_>,
        text: &Text,
    ) -> Result<Vec<(String, PathBuf, PathBuf)>> {
        let mut names = selection.mentions.clone();
        names.extend(text.lines.iter().flat_map(|line| mentions(&line.0[0])).chain(["hipr".to_owned()]));
        let dependencies = self.root.source.dependencies;
        let mut externs = Vec::new();
        for name in names {
            let wanted = match name.strip_prefix(EXTERN) {
                Some(name) => {
                    let direct = catalogue.externs.values().chain(self.plan.catalogues.keys()).cloned();
                    let mut stems = direct.chain(dependencies.crates.iter().map(|known| stem(&known.host)));
                    stems.find(|stem| crate_name(stem) == name)
                }
                None => catalogue.externs.get(&name).cloned(),
            };
            let files = wanted.map(|stem| self.files(&stem)).transpose()?.flatten();
            externs.extend(files.map(|[host, device]| (name, host, device)));
        }
        Ok(externs)
    }

    /// Writes the files of `text` to `folder`, and returns what rustc needs besides its lines.
    fn slice(&mut self, catalogue: &Catalogue, selection: &Selection<'_>, text: &Text, folder: &Path) -> Result<Slice> {
        let externs = self.externs(catalogue, selection, text)?;
        let mut flags = catalogue.flags.clone();
        // Several pieces have the name of one file. rustc would take them for one, if it used that name for everything.
        flags.push("--remap-path-scope=macro,diagnostics".to_owned());
        for file in &text.files {
            let path = folder.join(&file.own_name);
            publish(&path, placed(&file.text, folder).as_bytes())?;
            flags.push(format!("--remap-path-prefix={}={}", path.display(), file.name));
        }
        let unnamed = |part: &&super::Part| {
            let parameters = catalogue.scopes[part.scope].generics[1].parameters.iter();
            (part.id.clone(), parameters.filter(|parameter| parameter.spelling.is_some()).cloned().collect())
        };
        let modules = catalogue.modules.iter().filter(|(id, _)| selection.parts.iter().any(|part| part.id == *id));
        let at_root = catalogue.scopes[0].items.iter().map(|(_, name)| name.clone());
        let sliced = self.libraries.keys().map(|stem| &self.plan.catalogues[stem]);
        let drops = sliced.flat_map(|library| {
            library.unmarked_drops.iter().map(|(name, place)| (library.name.clone(), name.clone(), place.clone()))
        });
        Ok(Slice {
            flags,
            variables: catalogue.variables.clone(),
            unmarked_drops: drops.collect(),
            externs,
            libraries: self.libraries.values().map(|library| library.files.clone()).collect(),
            has_std: self.libraries.values().any(|library| library.has_std),
            files: text.files.clone(),
            modules: modules.map(|(_, path)| path.clone()).collect(),
            outline: catalogue.scopes.iter().map(|scope| scope.path.clone()).chain(at_root).collect(),
            marked: selection.parts.iter().flat_map(|part| part.defines.iter().cloned()).collect(),
            unmarked: text.unmarked.clone(),
            unnamed: selection.parts.iter().filter(|part| part.closure.is_some()).map(unnamed).collect(),
        })
    }

    /// Makes the slice of `text`, and settles its lines.
    fn finish(&mut self, catalogue: &Catalogue, selection: &Selection<'_>, text: &Text) -> Result<(Request, Slice)> {
        let folder = &self.cache.folder(Kind::Slices, &text.files)?;
        let slice = self.slice(catalogue, selection, text, folder)?;
        let request = |choices: &[usize]| {
            let lines = text.lines.iter().zip(choices).map(|(line, choice)| placed(&line.0[*choice], folder) + "\n");
            let path = format!("a slice of {}", catalogue.name).into();
            Request { source: lines.collect(), path, ..self.root.source.request.clone() }
        };
        // What the lines can name does not depend on the closures, which is where most edits are.
        let others = selection.parts.iter().filter(|part| part.kind != piece::Kind::Closure);
        let others = Vec::from_iter(others.map(|part| (part.scope, &part.files)));
        let open = Vec::from_iter(text.lines.iter().map(|line| (line.0.len() > 1).then_some(line)));
        let libraries = Vec::from_iter(slice.externs.iter().map(|(name, _, device)| (name, stamp(device))));
        let key = (open, others, libraries, &catalogue.flags);
        let choices = self.cache.get(Kind::Slices, key, |_| true, |_| self.settle(&text.lines, &slice, &request))?;
        Ok((request(&choices), slice))
    }

    /// Returns which text to take for each of `lines`, by moving on from each that rustc cannot resolve.
    fn settle(&self, lines: &[Line], slice: &Slice, request: &dyn Fn(&[usize]) -> Request) -> Result<Vec<usize>> {
        let mut choices = vec![0; lines.len()];
        loop {
            let request = &request(&choices);
            let source = Source { request, slice: Some(slice), ..self.root.source };
            let root = Root { source, has_std: source.links_std(), ..self.root };
            let output = root.source.feed(root.for_gpu()?.arg("-Zno-analysis"))?;
            let log = String::from_utf8_lossy(&output.stderr);
            let errors = root::diagnostics(&log).filter(|diagnostic| diagnostic.level == DiagnosticLevel::Error);
            let mut failed = BTreeSet::new();
            for mut error in errors {
                error.spans.sort_by_key(|span| !span.is_primary);
                // Of two items with one name, either may be the one to leave out.
                let is_clash = error.message.contains("defined multiple times");
                let own = error.spans.iter().filter(|it| *request.path == *it.file_name && (it.is_primary || is_clash));
                let open = own.map(|span| span.line_start - 1).filter(|&line| choices[line] + 1 < lines[line].0.len());
                failed.extend(open.take(if is_clash { 1 } else { usize::MAX }));
            }
            if failed.is_empty() {
                return Ok(choices);
            }
            failed.into_iter().for_each(|line| choices[line] += 1);
        }
    }

    /// Compiles the slice of a library, which has all its pieces but the closures that no instance uses.
    fn library(&mut self, catalogue: &Catalogue) -> Result<Library> {
        let paths = self.plan.exports.iter().flat_map(|(_, entry)| entry.paths());
        let closures = Vec::from_iter(paths.filter_map(naming::closure_id));
        let is_root = |part: &super::Part| part.closure.is_none() || closures.contains(&&*part.id);
        let selection = Selection::of(catalogue, is_root, BTreeSet::new(), true);
        let (request, mut slice) = self.finish(catalogue, &selection, &Text::of(catalogue, &selection)?)?;
        let libraries =
            Vec::from_iter(slice.externs.iter().map(|(name, host, device)| (name, stamp(host), stamp(device))));
        let key = digest((&request.source, &slice.flags, &slice.variables, libraries, self.root.cfgs));
        slice.flags.push(format!("-Cmetadata={key:x}"));
        let source = Source { request: &request, slice: Some(&slice), ..self.root.source };
        let make = |folder: &Path| {
            let name = format!("{}_{key:x}", catalogue.name);
            let files =
                [("host", "rmeta"), ("device", "rlib")].map(|(side, it)| folder.join(format!("{side}/lib{name}.{it}")));
            files
                .iter()
                .filter_map(|file| file.parent())
                .try_for_each(fs::create_dir_all)
                .context("write to", folder)?;
            let compile = |has_std| {
                let root = Root { source, has_std, ..self.root };
                let mut rustc = root.for_gpu_as(&catalogue.name)?;
                rustc.arg(format!("-Cextra-filename=_{key:x}")).arg("--emit=dep-info,link").arg("--out-dir");
                root.run(rustc.arg(folder.join("device"))).map(|_| has_std)
            };
            let for_host = || {
                let mut rustc = source.for_host_as(&catalogue.name)?;
                rustc.env(compare::VARIABLE, "host").arg(format!("-Cextra-filename=_{key:x}"));
                rustc.args(["--emit=metadata", "-Zalways-encode-mir", "--out-dir"]).arg(folder.join("host"));
                source.run(&mut rustc, |log| compare::not_compiled(&format!("a slice of `{}`", catalogue.name), log))
            };
            let (for_gpu, for_host) = std::thread::scope(|scope| {
                let host = scope.spawn(for_host);
                let for_gpu = compile(source.links_std());
                (for_gpu, join(host))
            });
            let has_std = match for_gpu {
                Err(_) if for_host.is_ok() => (self.build_std)().and_then(|()| compile(true)),
                outcome => outcome,
            };
            let has_std = has_std.map_err(|error| {
                let error = slice.explain(error);
                Error { message: format!("in the crate `{}`: {}", catalogue.name, error.message), ..error }
            })?;
            for_host?;
            let info = DepInfo::read(&folder.join(format!("device/{name}.d"))).context("read", folder)?;
            let mut inputs = Inputs::default();
            info.files.into_iter().filter(|file| file.is_absolute()).for_each(|file| inputs.add_file(file));
            Ok(Library { checksums: Checksums::of(files.clone())?, files, has_std, inputs })
        };
        let is_fresh = |library: &Library| library.checksums.hold() && library.inputs.are_unchanged();
        self.cache.get(Kind::Slices, key, is_fresh, make)
    }
}

/// Returns `text` with the path of `folder` for each [`FOLDER`], which stands inside a string literal.
fn placed(text: &str, folder: &Path) -> String {
    let quoted = format!("{:?}", folder.display().to_string());
    text.replace(FOLDER, &quoted[1..quoted.len() - 1])
}
