//! All that a slice of a crate can be made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::piece::{self, File, ITEMS, Kind, Piece};
use super::scopes::{Scope, Tree};
use crate::cache::{self, Cache, publish, stamp};
use crate::error::{Context, Error, Result};
use crate::frontend::dep_info::DepInfo;
use crate::frontend::dependencies::Listed;
use crate::frontend::host::Host;
use crate::frontend::library::{crate_name, metadata, stem};
use crate::frontend::syntax::lexer::{self, after_angles, is_name};
use crate::frontend::{compare, root};

/// The start of the name by which a slice refers to another crate. The crate's own name completes it.
pub(crate) const EXTERN: &str = "__hipr_extern_";

/// The bytes before a catalogue in a library's metadata. They are in two parts so that this crate's has none.
const MAGIC: [&str; 2] = ["hipr's catalogue", " of a crate, 1\n"];

/// The pieces of a crate, and the scopes around them. A library embeds its own, for the crates that depend on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    /// The crate's name.
    pub name: String,
    /// The flags that make a slice the same program as the crate.
    pub flags: Vec<String>,
    /// The environment variables that the crate reads, with their values.
    pub variables: BTreeMap<String, Option<String>>,
    /// The name of each type whose `Drop` lies outside all the pieces, and where that is.
    pub unmarked_drops: Vec<(String, String)>,
    /// The [`stem`] of the library of each crate in the extern prelude.
    pub externs: BTreeMap<String, String>,
    /// A library's device dependencies.
    pub listed: Listed,
    pub scopes: Vec<Scope>,
    /// The pieces that do not lie inside another.
    pub parts: Vec<Part>,
    /// The id of each module's piece, and the module's path in a slice.
    pub modules: Vec<(String, String)>,
}

/// A piece, ready for a slice.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Part {
    pub id: String,
    pub kind: Kind,
    /// The index of the scope that the piece is an item of.
    pub scope: usize,
    /// The index in the expansion at which the piece lies.
    pub position: usize,
    /// The piece's own file, and then any others of a module.
    pub files: Vec<File>,
    /// The names that the piece may give its scope.
    pub defines: BTreeSet<String>,
    /// The names by which other code can come to need the piece: its own, a trait's methods, or those in an `impl`'s
    /// header.
    pub needed_by: BTreeSet<String>,
    pub mentions: BTreeSet<String>,
    /// As in [`Piece::refusal`].
    pub refusal: Option<(usize, String)>,
    /// The types of a closure.
    pub closure: Option<ClosureTypes>,
}

/// A closure's types as MIR prints them, in terms of the generic parameters around it.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct ClosureTypes {
    /// The type of a function pointer with the closure's parameters and result.
    pub signature: String,
    /// The list of captures.
    pub captures: String,
    /// Whether the host compiles the closure as one that takes itself by value.
    pub is_once: bool,
}

impl Catalogue {
    /// Makes the catalogue of the crate that this process is compiling, from its `expansion`, its `mir` and what it
    /// has `read`.
    pub(super) fn of(expansion: &str, mir: &str, read: &DepInfo, listed: Listed) -> Result<Self> {
        let host = Host::current();
        let Tree { scopes, pieces } = Tree::of(expansion);
        let mut modules = Vec::new();
        let mut parts = Vec::<Part>::new();
        // A module's piece comes after some of what it holds, so the paths that pieces cover are found first.
        let covered = Vec::from_iter(pieces.iter().filter_map(|(piece, scope, _)| match piece.kind {
            Kind::Item => marked_module(&piece.text).map(|name| format!("{}::{name}::", scopes[*scope].path)),
            Kind::Closure => None,
            _ => Some(format!("{}::", scopes[*scope].path)),
        }));
        for (piece, own, position) in pieces {
            let is_module = !matches!(piece.kind, Kind::Item | Kind::Closure);
            modules.extend(is_module.then(|| (piece.id.clone(), scopes[own].path.clone())));
            let refuse = |message: &str| {
                Err(Error { location: Some(piece::start(&piece.name, &piece.text)), ..Error::new(message) })
            };
            let Some(scope) = (if is_module { scopes[own].parent } else { Some(own) }) else {
                return refuse("a crate's root cannot be a module for kernels: mark its items with `#[hipr::device]`");
            };
            if covered.iter().any(|path| format!("{}::", scopes[scope].path).starts_with(path)) {
                match piece.kind {
                    Kind::Closure => return refuse("`closure!` is host code: move it out of the module for kernels"),
                    _ => continue,
                }
            } else if scopes[scope].is_impl {
                return refuse("put `#[hipr::device]` on the whole `impl` or trait; a type may have several `impl`s");
            }
            let mut part = Part::of(&piece, &scopes, (scope, position), &read.files)?;
            if is_module {
                part.defines = [scopes[own].name().to_owned()].into();
                part.needed_by = [piece::as_module(scopes[own].name())].into();
            } else if piece.kind == Kind::Closure {
                part.closure = Some(ClosureTypes::of(&piece.id, mir).ok_or_else(super::unreadable)?);
            }
            parts.push(part);
        }
        let unmarked_drops = compare::destructors(mir).into_iter().filter(|(name, (file, line, _))| {
            let is_marked = parts.iter().flat_map(|part| &part.files).any(|own| own.has_code(file, *line));
            !is_marked && parts.iter().any(|part| part.mentions.contains(name))
        });
        Ok(Self {
            variables: read.variables.iter().map(|name| (name.clone(), env::var(name).ok())).collect(),
            unmarked_drops: unmarked_drops
                .map(|(name, (file, line, _))| (name, format!("{}:{line}", file.display())))
                .collect(),
            name: host.values("--crate-name").last().unwrap_or("main").to_owned(),
            flags: root::program_flags(host),
            externs: host.externs().into_iter().map(|(name, library)| (name.to_owned(), stem(&library))).collect(),
            listed,
            scopes,
            parts,
            modules,
        })
    }

    /// Returns the id of a marked item or a closure that has code on a line of the user's `file`.
    pub fn item_at(&self, file: &Path, line: usize) -> Option<String> {
        let mut parts = self.parts.iter().filter(|part| matches!(part.kind, Kind::Item | Kind::Closure));
        parts.find(|part| part.files[0].has_code(file, line)).map(|part| part.id.clone())
    }

    /// Writes the bytes that a library embeds, and returns their file.
    pub fn store(&self, cache: &Cache) -> Result<PathBuf> {
        let text = format!("{}{}\n", MAGIC.concat(), serde_json::to_string(self).context("write", "a catalogue")?);
        let path = cache.folder(cache::Kind::Images, &text)?.join("catalogue");
        publish(&path, text.as_bytes()).map(|()| path)
    }

    /// Returns the catalogue that the host's `library` has embedded, if any.
    pub fn of_library(cache: &Cache, library: &Path) -> Result<Option<Self>> {
        let file = &metadata(library);
        let find = |_: &Path| {
            let bytes = fs::read(file).context("read", file)?;
            let text = String::from_utf8_lossy(&bytes);
            let json = text.split_once(&MAGIC.concat()).and_then(|(_, rest)| rest.lines().next());
            json.map(serde_json::from_str).transpose().context("read hipr's catalogue in", file)
        };
        cache.get(cache::Kind::Slices, stamp(file), |_| true, find)
    }
}

impl Part {
    fn of(piece: &Piece, scopes: &[Scope], (scope, position): (usize, usize), sources: &[PathBuf]) -> Result<Self> {
        let mut text = piece.text.clone();
        for known in piece.macro_crates.iter().rev() {
            text = text.replace(&known.name, &path_of_crate(&known.file, sources));
        }
        if scopes[scope].is_block() {
            text = from_block(&text, scopes, scope);
        }
        let files = if piece.kind == Kind::Files { File::of_module(piece)? } else { vec![File::of_text(piece, &text)] };
        let mentions = BTreeSet::from_iter(files.iter().flat_map(|file| piece::mentions(&file.text)));
        let words = lexer::words(&text);
        let names =
            |words: &[&str]| BTreeSet::from_iter(words.iter().filter(|it| is_name(it)).map(|it| (*it).to_owned()));
        let (defines, needed_by) = match (piece.kind, item_start(&words)) {
            (Kind::Item, ["impl", rest @ ..]) => {
                let rest = if rest.first() == Some(&"<") { &rest[after_angles(rest, 0)..] } else { rest };
                let header = rest.split(|word| ["{", "where"].contains(word)).next().unwrap_or_default();
                // Keywords and primitive types are in most code, and so tell nothing.
                let telling =
                    Vec::from_iter(header.iter().copied().filter(|word| word.starts_with(char::is_uppercase)));
                (BTreeSet::new(), names(if telling.is_empty() { header } else { &telling }))
            }
            (Kind::Item, ["trait", name, rest @ ..]) => {
                let members = rest.windows(2).filter(|pair| ITEMS.contains(&pair[0])).map(|pair| pair[1]);
                (names(&[name]), names(&Vec::from_iter(members.chain([*name]))))
            }
            (Kind::Item, ["macro_rules", "!", name, ..]) => (BTreeSet::new(), names(&[name])),
            (Kind::Item, [keyword, name, ..]) if ITEMS.contains(keyword) => (names(&[name]), names(&[name])),
            // A macro's call or a `use` may define any name in it.
            (Kind::Item, rest) => (names(rest), names(rest)),
            _ => Default::default(),
        };
        let (id, kind) = (piece.id.clone(), piece.kind);
        Ok(Self {
            id,
            kind,
            scope,
            position,
            files,
            defines,
            needed_by,
            mentions,
            refusal: piece.refusal.clone(),
            closure: None,
        })
    }
}

/// Returns the words of a marked item from its keyword on, or from the name of the macro that it calls.
fn item_start<'a, 'b>(words: &'a [&'b str]) -> &'a [&'b str] {
    // The item may lie inside the macros that restore its hygiene.
    let mut rest = &words[words.windows(2).position(|pair| pair == ["device", "]"]).map_or(0, |at| at + 2)..];
    loop {
        rest = match *rest {
            ["#" | "pub", "[" | "(", ..] => &rest[lexer::after_group(rest, 1)..],
            ["const", "fn" | "unsafe" | "extern", ..] | ["pub" | "unsafe" | "async" | "extern", ..] => &rest[1..],
            [abi, ..] if abi.starts_with('"') => &rest[1..],
            _ => return rest,
        };
    }
}

/// If the `text` of a marked item is that of a module, returns its name.
fn marked_module(text: &str) -> Option<String> {
    match item_start(&lexer::words(text)) {
        ["mod", name, ..] => Some((*name).to_owned()),
        _ => None,
    }
}

/// Makes absolute each path in `text` that leaves it by `self` or `super`. The text lies in the scope `block`, which is
/// a module in a slice and none on the host.
pub(crate) fn from_block(text: &str, scopes: &[Scope], block: usize) -> String {
    let around = std::iter::successors(Some(&scopes[block]), |scope| scope.parent.map(|parent| &scopes[parent]));
    let modules = Vec::from_iter(around.filter(|scope| !scope.is_block()));
    let words = lexer::words(text);
    let (mut edits, mut module_ends) = (Vec::new(), Vec::new());
    for index in 0..words.len() {
        module_ends.retain(|end| index < *end);
        match (&words[..index], &words[index..]) {
            (_, ["mod", _, "{", ..]) => module_ends.push(lexer::after_group(&words, index + 2)),
            ([.., "::"], _) => {}
            (_, rest @ [first @ ("self" | "super"), "::", ..]) => {
                let levels = rest.chunks(2).take_while(|pair| *pair == ["super", "::"]).count();
                let last = rest[2 * levels.saturating_sub(1)];
                let module = levels.checked_sub(module_ends.len()).and_then(|up| modules.get(up));
                let range = lexer::offset(text, first)..lexer::offset(text, last) + last.len();
                edits.extend(module.map(|module| (range, &module.path)));
            }
            _ => {}
        }
    }
    let mut replaced = text.to_owned();
    edits.into_iter().rev().for_each(|(range, path)| replaced.replace_range(range, path));
    replaced
}

/// Returns how a slice names the crate that has `file` among its sources. The crate itself has `sources`.
fn path_of_crate(file: &Path, sources: &[PathBuf]) -> String {
    let has_file = |sources: &[PathBuf]| sources.iter().any(|source| file.ends_with(source) || source.ends_with(file));
    let libraries = Host::current().externs().into_values().filter(|_| !has_file(sources));
    let mut owners = libraries.filter(|library| DepInfo::of_library(library).is_ok_and(|info| has_file(&info.files)));
    owners.next().map_or("crate".to_owned(), |library| format!("{EXTERN}{}", crate_name(&stem(&library))))
}

impl ClosureTypes {
    /// Finds the closure `id` in the host's MIR, where a call of `Draft::new` has its types as generic arguments.
    fn of(id: &str, mir: &str) -> Option<Self> {
        let after = mir.split_once(&format!("__HiprClosure{id}, "))?.1.lines().next()?;
        let words = lexer::words(after);
        let [signature, captures, ..] = *lexer::split(&words, ",") else { return None };
        let is_once = mir.contains(&format!("debug __hipr_captures_{id} => (_1"));
        Some(Self { signature: signature.join(" "), captures: captures.join(" "), is_once })
    }
}
