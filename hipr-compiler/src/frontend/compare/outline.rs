//! A crate's *outline*: the part of its source that can change what the code of a module in it resolves to.
//!
//! That is everything but comments and the bodies of [plain](is_plain) functions, which is where most edits are. While
//! the outline stays the same, a module need not be compared with the host again.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::cache::{checksum, digest};
use crate::frontend::dep_info::{DepInfo, Inputs};
use crate::frontend::syntax::lexer::{after_group, is_word, opens, tokens};

/// Macros of the standard library that define no item.
const PLAIN_MACROS: [&str; 20] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "format",
    "matches",
    "panic",
    "print",
    "println",
    "todo",
    "unimplemented",
    "unreachable",
    "vec",
    "write",
    "writeln",
];

/// Keywords that can come before the operator `!`, and so look like the name in a macro call.
const BEFORE_NOT: [&str; 6] = ["break", "if", "in", "match", "return", "while"];

/// The outline of one crate, as digests.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outline {
    /// Each Rust file's checksum, and the digest of its outline.
    sources: BTreeMap<PathBuf, (String, u64)>,
    /// The other files that the crate reads, and its environment variables. Any change to these counts.
    others: Inputs,
    /// Whether the crate gives a macro of its own one of the names in [`PLAIN_MACROS`], so that every body counts.
    shadows_macros: bool,
}

impl Outline {
    /// Makes the outline of the files in `info`, which a run of rustc that began at `start` has read.
    pub fn of(info: DepInfo, start: SystemTime) -> Self {
        let mut texts = Vec::new();
        let mut others = Inputs::default();
        for file in info.files {
            // A file that was saved since `start` goes in `others`, where it counts as changed, since rustc may have
            // read its old text.
            let is_settled =
                |file: &Path| file.metadata().and_then(|file| file.modified()).is_ok_and(|saved| saved < start);
            match fs::read(&file) {
                Ok(text) if file.extension().is_some_and(|extension| extension == "rs") && is_settled(&file) => {
                    texts.push((file, text));
                }
                _ => others.add_file(file),
            }
        }
        info.variables.into_iter().for_each(|name| others.add_variable(name));
        others.distrust_edits_since(start);
        let shadows_macros = texts.iter().any(|(_, text)| shadows_macros(text));
        let sources = texts.into_iter().map(|(file, text)| (file, (checksum::of_bytes(&text), outline(&text))));
        Self { sources: sources.collect(), others, shadows_macros }
    }

    /// Whether the crate's source still has this outline.
    pub fn is_current(&self) -> bool {
        let is_same = |(file, (sum, old)): (&PathBuf, &(String, u64))| {
            fs::read(file)
                .is_ok_and(|text| checksum::of_bytes(&text) == *sum || !self.shadows_macros && outline(&text) == *old)
        };
        self.others.are_unchanged() && self.sources.iter().all(is_same)
    }

    pub fn digest(&self) -> u64 {
        let sources =
            self.sources.iter().map(|(file, (sum, outline))| (file, outline, self.shadows_macros.then_some(sum)));
        digest((Vec::from_iter(sources), &self.others))
    }
}

/// Whether a file defines a macro, or renames anything, to one of the names in [`PLAIN_MACROS`].
fn shadows_macros(text: &[u8]) -> bool {
    tokens(text).windows(3).any(|tokens| {
        matches!(*tokens, [b"macro_rules", b"!", name] | [_, b"as", name] if PLAIN_MACROS.iter().any(|plain| plain.as_bytes() == name))
    })
}

/// Returns a digest of a file's tokens, without the bodies of [plain](is_plain) functions.
fn outline(text: &[u8]) -> u64 {
    let tokens = tokens(text);
    let mut hasher = DefaultHasher::new();
    let mut index = 0;
    let mut body = None;
    while let Some(&token) = tokens.get(index) {
        let mut end = index + 1;
        if token == b"!" {
            // A macro may turn its input into anything, so all of the input counts.
            let input = (index + 1..index + 3).find(|at| tokens.get(*at).is_some_and(opens));
            end = input.map_or(end, |input| after_group(&tokens, input));
        } else if token == b"fn" && !tokens[index.saturating_sub(4)..index].contains(&&b"const"[..]) {
            body = body_of(&tokens, index);
        } else if body == Some(index) {
            end = after_group(&tokens, index);
            if is_plain(&tokens[index..end]) {
                index = end;
                continue;
            }
        }
        tokens[index..end].hash(&mut hasher);
        index = end;
    }
    hasher.finish()
}

/// Returns the index of the `{` that starts the body of the function whose `fn` is at `index`. Returns `None` if there
/// is no body, or if the signature is too unusual to be sure.
fn body_of(tokens: &[&[u8]], mut index: usize) -> Option<usize> {
    // An `fn` with no name after it is the type of a function pointer.
    tokens.get(index + 1).filter(|name| is_word(name[0]))?;
    loop {
        match *tokens.get(index)? {
            // After one of these tokens, a brace starts a constant or a macro's input, not the body.
            b"{" => return (![&b"<"[..], b",", b"=", b"!"].contains(&tokens[index - 1])).then_some(index),
            b";" => return None,
            token => index = if opens(token) { after_group(tokens, index) } else { index + 1 },
        }
    }
}

/// Whether a function's body can define nothing that code outside it sees. It must have no `impl`, `mod`, `use` or
/// attribute, and call no macro but the [`PLAIN_MACROS`].
fn is_plain(body: &[&[u8]]) -> bool {
    body.windows(3).all(|tokens| match *tokens {
        [_, b"impl" | b"mod" | b"use" | b"#", _] | [b":", _, b"!"] => false,
        [name, b"!", next] if is_word(name[0]) && next != b"=" => {
            PLAIN_MACROS.iter().chain(&BEFORE_NOT).any(|plain| plain.as_bytes() == name)
        }
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_that_can_define_nothing_keeps_the_outline() {
        for (source, counts) in [
            ("fn f() -> [u8; 2] { if !a && b != c { println!(\"{}\", EDIT) } }", false),
            (
                "impl A { fn f<'a>(&'a self) { '}'; '\\''; 'é'; \"\\\"}\"; r#\"\"}\"#; /* /* */ } */ EDIT } } // EDIT",
                false,
            ),
            ("fn f() { '{'; \"{\" } struct EDIT;", true),
            ("fn f() { impl A { fn EDIT() {} } }", true),
            ("fn f() { define!(EDIT); }", true),
            ("fn f() { other::vec!(EDIT); }", true),
            ("fn f() { use define as vec; vec!(EDIT); }", true),
            ("fn f() { #[derive(EDIT)] struct A; }", true),
            ("const fn f() -> usize { EDIT }", true),
            ("fn f() -> A<{ EDIT }> {}", true),
            ("define! { fn f() { EDIT } }", true),
            ("impl Trait for fn() { type A = EDIT; }", true),
            ("trait A { fn f(); } mod b { use EDIT; }", true),
        ] {
            let [before, after] = ["One", "Two"].map(|edit| outline(source.replace("EDIT", edit).as_bytes()));
            assert_eq!(before != after, counts, "{source}");
        }
    }
}
