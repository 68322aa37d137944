//! The pieces of a crate that a GPU may get, and how their text is adapted to lie in a slice.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::frontend::syntax::lexer::{self, after_group, is_name, offset, opens};
use crate::request::MacroCrate;

/// Stands in a file's text for the folder that the slice is written to.
pub(crate) const FOLDER: &str = "__HIPR_FOLDER";

/// The keywords that come before the name of an item.
pub(super) const ITEMS: [&str; 9] = ["const", "enum", "fn", "mod", "static", "struct", "trait", "type", "union"];

/// What a [`Piece`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// An item with `#[hipr::device]`.
    Item,
    /// A statement that returns the closure of a `closure!`.
    Closure,
    /// An inline module without kernels, or the wrapper of a bare kernel that is unlisted. No build compiles it alone.
    Module,
    /// An inline module with kernels, or the wrapper of any other bare kernel.
    Kernels,
    /// A module in files of its own. It has no text.
    Files,
}

impl Kind {
    /// Every kind, at the index of its discriminant.
    pub const ALL: [Self; 5] = [Self::Item, Self::Closure, Self::Module, Self::Kernels, Self::Files];
}

/// What one call of a macro shows to a survey, as a constant in the crate's expansion. A module's lies inside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    /// A name for the call, which no other in the crate has.
    pub id: String,
    /// What the piece is.
    pub kind: Kind,
    /// The user's file as rustc names it.
    pub name: String,
    /// The path of that file.
    pub path: PathBuf,
    /// If a GPU cannot be given the piece, the line at fault and why.
    pub refusal: Option<(usize, String)>,
    /// The piece's tokens, each on its line of that file.
    pub text: String,
    /// The crates that `$crate` referred to in the tokens.
    pub macro_crates: Vec<MacroCrate>,
}

impl Piece {
    /// The start of the constant's name.
    pub const PREFIX: &str = "__HIPR_PIECE_";

    /// Returns the constant's value, which needs no escapes.
    pub fn encode(&self) -> String {
        let json = serde_json::to_vec(self).expect("a piece has only text and numbers");
        json.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(b'a' + digit)).collect()
    }

    pub(super) fn decode(literal: &str) -> Option<Self> {
        let digits = literal.trim_matches('"').as_bytes().as_chunks().0;
        serde_json::from_slice(&Vec::from_iter(digits.iter().map(|[high, low]| (high - b'a') << 4 | (low - b'a')))).ok()
    }
}

/// A file of a slice.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct File {
    /// The file's name in the slice's folder.
    pub own_name: String,
    /// The name of the user's file, which panics and errors must show.
    pub name: String,
    pub text: String,
}

impl File {
    /// Whether this is a piece of the user's `file` that has something on `line`.
    pub(super) fn has_code(&self, file: &Path, line: usize) -> bool {
        *file == *self.name && self.text.lines().nth(line - 1).is_some_and(|text| !text.trim().is_empty())
    }

    /// Returns the file of a piece that has text, which lies at `path`.
    pub(super) fn of_text(piece: &Piece, text: &str) -> Self {
        let text = adapt(text, &piece.path, &mut |_, _| None);
        Self { own_name: format!("{}.rs", piece.id), name: piece.name.clone(), text }
    }

    /// Returns copies of the files of a module, its own first. Each names the copies of its children.
    pub(super) fn of_module(piece: &Piece) -> Result<Vec<Self>> {
        let mut pending = vec![(piece.path.clone(), PathBuf::from(&piece.name), false)];
        let mut files = Vec::new();
        while let Some((path, name, has_own_path)) = pending.get(files.len()).cloned() {
            let text = fs::read_to_string(&path).context("read", &path)?;
            let mut child = |inline: &[&str], target: Target<'_>| {
                let folder = |file: &Path| {
                    let is_beside = has_own_path
                        || file.ends_with("mod.rs")
                        || inline.is_empty() && matches!(target, Target::At(_));
                    let folder = if is_beside { file.with_file_name("") } else { file.with_extension("") };
                    folder.join(PathBuf::from_iter(inline.iter().map(|name| name.trim_start_matches("r#"))))
                };
                let candidates = match target {
                    Target::At(path) => vec![path.to_owned()],
                    Target::Named(name) => vec![format!("{name}.rs"), format!("{name}/mod.rs")],
                };
                let found = candidates.iter().find(|file| folder(&path).join(file).is_file())?;
                pending.push((folder(&path).join(found), folder(&name).join(found), matches!(target, Target::At(_))));
                Some(format!("{FOLDER}/{}-{}.rs", piece.id, pending.len() - 1))
            };
            let text = adapt(text.trim_start_matches('\u{feff}'), &path, &mut child);
            let own_name = format!("{}-{}.rs", piece.id, files.len());
            files.push(Self { own_name, name: name.display().to_string(), text });
        }
        Ok(files)
    }
}

/// How a `mod name;` says where its file is.
#[derive(Clone, Copy)]
enum Target<'a> {
    Named(&'a str),
    At(&'a str),
}

/// Returns `text`, which is from the file at `path`, as a slice needs it. No token changes its line.
///
/// Types and modules become public, so that an instance can name them. The paths of `include!` and its like become
/// absolute. Each `mod name;` gets the path that `child` returns, which is given the inline modules around it.
fn adapt(text: &str, path: &Path, child: &mut dyn FnMut(&[&str], Target<'_>) -> Option<String>) -> String {
    let words = lexer::words(text);
    let range = |first: usize, last: usize| offset(text, words[first])..offset(text, words[last]) + words[last].len();
    let mut edits = Vec::new();
    // The inline modules that are open, each with the index at which it ends, and the end of the last macro's input.
    let (mut inline, mut macro_end) = (Vec::<(&str, usize)>::new(), 0);
    for index in 0..words.len() {
        inline.retain(|(_, end)| index < *end);
        match (&words[..index], &words[index..]) {
            ([.., "include" | "include_bytes" | "include_str", "!", "("], [file, ..]) if file.starts_with('"') => {
                let folder = std::path::absolute(path.with_file_name("")).unwrap_or_default().join("");
                let folder = format!("{:?}", folder.display().to_string());
                let start = offset(text, file);
                edits.extend((!file.starts_with("\"/")).then(|| (start..start + 1, folder[..folder.len() - 1].into())));
            }
            _ if index < macro_end => {}
            ([.., name, "!"] | [.., name @ "macro_rules", "!", _], [open, ..])
                if opens(open) && is_user_macro(name) =>
            {
                macro_end = after_group(&words, index);
            }
            (before, [keyword @ ("enum" | "mod" | "struct" | "union"), name, next, ..]) if is_name(name) => {
                if *keyword == "union" && !["{", "<"].contains(next) {
                    continue;
                }
                let first = match before {
                    [.., "pub"] => index - 1,
                    [.., ")"] => before.iter().rposition(|word| *word == "pub").unwrap_or(index),
                    _ => index,
                };
                let mut attribute = String::new();
                if *keyword == "mod" && *next == ";" {
                    let attributes =
                        before.iter().rposition(|word| [";", "{", "}"].contains(word)).map_or(0, |it| it + 1);
                    let own = words[attributes..index].windows(4).find(|words| words[..3] == ["[", "path", "="]);
                    let target = own.map_or(Target::Named(name.trim_start_matches("r#")), |words| {
                        Target::At(words[3].trim_matches('"'))
                    });
                    let copy = child(&Vec::from_iter(inline.iter().map(|(name, _)| *name)), target);
                    match (copy, own) {
                        (Some(copy), Some(own)) => {
                            let start = offset(text, own[3]);
                            edits.push((start..start + own[3].len(), format!("{copy:?}")));
                        }
                        (Some(copy), None) => attribute = format!("#[path = {copy:?}] "),
                        (None, _) => {}
                    }
                } else if *keyword == "mod" {
                    inline.push((name, after_group(&words, index + 2)));
                }
                let replaced = range(first, index);
                let lines = "\n".repeat(text[replaced.clone()].matches('\n').count());
                edits.push((replaced, format!("{attribute}pub {lines}{keyword}")));
            }
            _ => {}
        }
    }
    let mut adapted = text.to_owned();
    edits.into_iter().rev().for_each(|(range, new)| adapted.replace_range(range, &new));
    adapted
}

/// Whether a word before `!` names a macro that may match its input by its tokens, unlike those that hipr writes.
fn is_user_macro(name: &str) -> bool {
    is_name(name) && !name.starts_with("__hipr") && !["if", "in", "match", "return", "while"].contains(&name)
}

/// Returns where a piece with this `text` starts in the user's file `name`.
pub(crate) fn start(name: &str, text: &str) -> (PathBuf, usize, usize) {
    (name.into(), text.lines().position(|line| !line.trim().is_empty()).unwrap_or(0) + 1, 1)
}

/// Returns the identifiers in `text`. Each that may be the name of a module is there [as one](as_module) too.
pub(crate) fn mentions(text: &str) -> BTreeSet<String> {
    let words = lexer::words(text);
    let (mut names, mut modules, mut is_in_use) = (BTreeSet::new(), BTreeSet::new(), false);
    for (index, word) in words.iter().enumerate() {
        is_in_use = *word == "use" || is_in_use && *word != ";";
        if is_name(word) {
            names.insert(*word);
            // A macro may make a path of any name that it is given alone.
            let is_alone = index > 1 && words[index - 2] == "!" && opens(words[index - 1]);
            modules.extend((is_in_use || is_alone || words.get(index + 1) == Some(&"::")).then_some(*word));
        }
    }
    names.into_iter().map(str::to_owned).chain(modules.into_iter().map(as_module)).collect()
}

/// Returns how [`mentions`] lists a module.
pub(crate) fn as_module(name: &str) -> String {
    format!("{name}::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adapted_text_has_public_types_and_keeps_its_lines() {
        let text = "pub(crate)\nstruct A; mod b { enum C {} mod d; } m!(struct E); fn f() { include_str!(\"g\"); }";
        let mut child = |inline: &[&str], target: Target<'_>| match target {
            Target::Named(name) | Target::At(name) => Some(format!("{}/{name}", inline.join("/"))),
        };
        assert_eq!(
            adapt(text, Path::new("/a b/x.rs"), &mut child),
            "pub \nstruct A; pub mod b { pub enum C {} #[path = \"b/d\"] pub mod d; } m!(struct E); \
             fn f() { include_str!(\"/a b/g\"); }"
        );
    }
}
