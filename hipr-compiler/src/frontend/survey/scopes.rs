//! Reads a crate's modules, imports and pieces from its expansion.

use serde::{Deserialize, Serialize};

use super::piece::{ITEMS, Piece};
use crate::frontend::syntax::generics::Generics;
use crate::frontend::syntax::lexer::{self, after_group, is_name};

/// The start of the name of a module that stands for a block in a slice.
pub(crate) const BLOCK: &str = "__hipr_block_";

/// A module, or a block that has a piece in it. In a slice, both are modules.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// The scope's path in a slice, which starts with `crate`.
    pub path: String,
    /// The index of the scope around this one.
    pub parent: Option<usize>,
    /// The index in the expansion at which the scope starts, which orders it among the pieces.
    pub position: usize,
    /// Whether the scope is a module with `#[macro_use]`.
    pub shares_macros: bool,
    /// Whether the scope is the body of an `impl` or a trait.
    pub is_impl: bool,
    /// The name of the function that the scope is in.
    pub function: Option<String>,
    /// The generics of the `impl` and of the function that the scope is in.
    pub generics: [Generics; 2],
    pub imports: Vec<Import>,
    /// The keyword and the name of each item.
    pub items: Vec<(String, String)>,
}

/// One name, or one `*`, that a `use` brings in.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Import {
    pub visibility: String,
    /// The names of the path. The first is empty if the path starts with `::`, and the last is `*` for a glob.
    pub path: Vec<String>,
    /// The name that it gets, or `*`, or `_`.
    pub name: String,
}

impl Scope {
    pub fn name(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }

    pub fn is_block(&self) -> bool {
        self.name().starts_with(BLOCK)
    }
}

/// What a crate's expansion holds.
#[derive(Default)]
pub(super) struct Tree {
    /// The crate's root, and then each scope after the one around it.
    pub scopes: Vec<Scope>,
    /// Each piece, with the index of its scope and its position.
    pub pieces: Vec<(Piece, usize, usize)>,
}

impl Tree {
    pub fn of(expansion: &str) -> Self {
        let words = lexer::words(expansion);
        let mut tree = Self::default();
        tree.scopes.push(Scope { path: "crate".to_owned(), ..Scope::default() });
        let pieces = Vec::from_iter((0..words.len()).filter(|&index| words[index].starts_with(Piece::PREFIX)));
        tree.read(&words, 0..words.len(), 0, &pieces);
        tree
    }

    /// Reads the words in `range`, which are the inside of a scope. `pieces` are the positions of all the pieces.
    fn read(&mut self, words: &[&str], range: std::ops::Range<usize>, scope: usize, pieces: &[usize]) {
        let (mut index, mut statement) = (range.start, range.start);
        while index < range.end {
            let header = &words[statement..index];
            let mut next = index + 1;
            match words[index..range.end] {
                ["macro_rules", "!", _, _, ..] => (next, statement) = [after_group(words, index + 3); 2].into(),
                ["#", "[", ..] => next = after_group(words, index + 1),
                ["use", first, ..] if first != "<" => {
                    next = index + words[index..].iter().position(|word| *word == ";").unwrap_or(1);
                    let visibility = header.iter().position(|word| *word == "pub").map_or(&[][..], |at| &header[at..]);
                    if !header.contains(&"prelude_import") {
                        let imports = &mut self.scopes[scope].imports;
                        flatten(&words[index + 1..next], Vec::new(), &visibility.join(" "), imports);
                    }
                }
                [name, ":", _, _, "=", value, ..] if name.starts_with(Piece::PREFIX) => {
                    self.pieces.extend(Piece::decode(value).map(|piece| (piece, scope, index)));
                }
                [keyword, name, ..] if ITEMS.contains(&keyword) && is_name(name) && !ITEMS.contains(&name) => {
                    let is_in_type = matches!(header, [.., "*" | "<" | "," | "raw"]);
                    if !is_in_type && !["extern", "mut", "unsafe", "_"].contains(&name) && !self.scopes[scope].is_impl {
                        self.scopes[scope].items.push((keyword.to_owned(), name.to_owned()));
                    }
                }
                ["{", ..] => {
                    next = after_group(words, index);
                    let has_piece = pieces.get(pieces.partition_point(|at| *at < index)).is_some_and(|at| *at < next);
                    if has_piece || matches!(header, [.., "mod", _]) {
                        self.scopes.push(self.inner(scope, header, index));
                        self.read(words, index + 1..next - 1, self.scopes.len() - 1, pieces);
                    }
                    statement = next;
                }
                // The `;` of an array's type does not end a statement.
                [";", ..]
                    if header.iter().filter(|it| **it == "[").count()
                        == header.iter().filter(|it| **it == "]").count() =>
                {
                    statement = next;
                }
                _ => {}
            }
            index = next;
        }
    }

    /// Returns the scope that lies in `parent`, and starts at `position` with a brace after `header`.
    fn inner(&self, parent: usize, header: &[&str], position: usize) -> Scope {
        let outer = &self.scopes[parent];
        let path = format!("{}::{BLOCK}{}", outer.path, self.scopes.len());
        let block = Scope { path, parent: Some(parent), position, ..Scope::default() };
        let first = |keywords: &[&str]| header.iter().position(|word| keywords.contains(word));
        match (header, first(&["fn", "impl", "let", "trait"]).map(|at| &header[at..])) {
            ([.., "mod", name], _) => {
                Scope { path: format!("{}::{name}", outer.path), shares_macros: header.contains(&"macro_use"), ..block }
            }
            (_, Some(["fn", name, rest @ ..])) if is_name(name) => {
                let of_impl = if outer.is_impl { outer.generics[0].clone() } else { Generics::default() };
                Scope { function: Some((*name).to_owned()), generics: [of_impl, Generics::of_function(rest)], ..block }
            }
            (_, Some(["impl", rest @ ..])) => {
                Scope { is_impl: true, generics: [Generics::of_impl(rest), Generics::default()], ..block }
            }
            (_, Some(["trait", ..])) => Scope { is_impl: true, ..block },
            _ => Scope { function: outer.function.clone(), generics: outer.generics.clone(), ..block },
        }
    }
}

/// Adds to `imports` each leaf of the `tree` of a `use`, which comes after the names in `path`.
fn flatten(tree: &[&str], mut path: Vec<String>, visibility: &str, imports: &mut Vec<Import>) {
    let name = match *tree {
        ["{", ref list @ .., "}"] => {
            return lexer::split(list, ",").iter().for_each(|tree| flatten(tree, path.clone(), visibility, imports));
        }
        ["::", ref rest @ ..] => return flatten(rest, vec![String::new()], visibility, imports),
        [first, "::", ref rest @ ..] => {
            path.push(first.to_owned());
            return flatten(rest, path, visibility, imports);
        }
        [last, ref rest @ ..] => {
            path.extend((last != "self" || path.is_empty()).then(|| last.to_owned()));
            rest.last().map_or_else(|| path[path.len() - 1].clone(), |name| (*name).to_owned())
        }
        [] => return,
    };
    imports.push(Import { visibility: visibility.to_owned(), path, name });
}
