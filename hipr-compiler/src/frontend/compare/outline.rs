//! The part of a crate's source that can change what the code of a module in it resolves to.
//!
//! That is everything but comments and the bodies of plain functions, which is where most edits are.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::cache::{checksum, digest};
use crate::frontend::dep_info::{DepInfo, Inputs};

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

/// Keywords that the operator `!` can follow.
const BEFORE_NOT: [&str; 6] = ["break", "if", "in", "match", "return", "while"];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outline {
    /// Each Rust file's checksum, and the digest of its outline.
    sources: BTreeMap<PathBuf, (String, u64)>,
    /// The other files, and the variables.
    others: Inputs,
    /// Whether the crate gives a macro of its own one of the names in [`PLAIN_MACROS`], so that every body counts.
    shadows_macros: bool,
}

impl Outline {
    /// The outline of what a run of rustc read, which began at `start`.
    pub fn of(info: DepInfo, start: SystemTime) -> Self {
        let (mut texts, mut others) = (Vec::new(), Inputs::default());
        for file in info.files {
            // For a file saved since the start, `others` keeps the outline from being trusted.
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

/// A digest of a file's tokens, less the bodies of functions that can define nothing.
fn outline(text: &[u8]) -> u64 {
    let (tokens, mut hasher) = (tokens(text), DefaultHasher::new());
    let (mut index, mut body) = (0, None);
    while let Some(&token) = tokens.get(index) {
        let mut end = index + 1;
        if token == b"!" {
            // A macro may make anything of its input, so all of that counts.
            let input = (index + 1..index + 3).find(|at| tokens.get(*at).is_some_and(|token| opens(token)));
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

/// Where the body starts of the function whose `fn` is at `index`, unless its signature is unusual.
fn body_of(tokens: &[&[u8]], mut index: usize) -> Option<usize> {
    // The type of a function pointer has no name.
    tokens.get(index + 1).filter(|name| is_word(name[0]))?;
    loop {
        match *tokens.get(index)? {
            // After these, a brace starts a constant.
            b"{" => return (![&b"<"[..], b",", b"=", b"!"].contains(&tokens[index - 1])).then_some(index),
            b";" => return None,
            token => index = if opens(token) { after_group(tokens, index) } else { index + 1 },
        }
    }
}

fn is_plain(body: &[&[u8]]) -> bool {
    body.windows(3).all(|tokens| match *tokens {
        [_, b"impl" | b"mod" | b"use" | b"#", _] | [b":", _, b"!"] => false,
        [name, b"!", next] if is_word(name[0]) && next != b"=" => {
            PLAIN_MACROS.iter().chain(&BEFORE_NOT).any(|plain| plain.as_bytes() == name)
        }
        _ => true,
    })
}

fn opens(token: &[u8]) -> bool {
    matches!(token, b"(" | b"[" | b"{")
}

/// The index after the bracket that closes the one at `start`.
fn after_group(tokens: &[&[u8]], start: usize) -> usize {
    let mut depth = 0;
    let close = tokens[start..].iter().position(|token| {
        depth += i32::from(opens(token)) - i32::from(matches!(*token, b")" | b"]" | b"}"));
        depth == 0
    });
    close.map_or(tokens.len(), |close| start + close + 1)
}

fn is_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

/// The words, literals and single marks of Rust source. The tokeniser of `proc_macro` would run only on rustc's thread.
fn tokens(mut rest: &[u8]) -> Vec<&[u8]> {
    let until = |text: &[u8], from: usize, end: &[u8]| {
        text[from..].windows(end.len()).position(|window| window == end).map_or(text.len(), |at| from + at + end.len())
    };
    let quoted = |text: &[u8]| {
        let mut len = 1;
        while len < text.len() && text[len] != text[0] {
            len += 1 + usize::from(text[len] == b'\\');
        }
        text.len().min(len + 1)
    };
    let mut tokens = Vec::new();
    while !rest.is_empty() {
        let (len, is_token) = match rest {
            [b' ' | b'\t' | b'\r' | b'\n', ..] => (1, false),
            [b'/', b'/', ..] => (until(rest, 0, b"\n"), false),
            [b'/', b'*', ..] => (block_comment(rest), false),
            [b'"', ..] | [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..] => (quoted(rest), true),
            [first, ..] if is_word(*first) => {
                let word = rest.iter().take_while(|byte| is_word(**byte)).count();
                let hashes = rest[word..].iter().take_while(|byte| **byte == b'#').count();
                if matches!(&rest[..word], b"r" | b"br" | b"cr") && rest.get(word + hashes) == Some(&b'"') {
                    (until(rest, word + hashes + 1, &[b"\"", &rest[word..word + hashes]].concat()), true)
                } else {
                    (word, true)
                }
            }
            // A character of several bytes ends with a quote that must not start another.
            [b'\'', first @ 0x80..=0xff, ..] if rest.get(1 + first.leading_ones() as usize) == Some(&b'\'') => {
                (quoted(rest), true)
            }
            _ => (1, true),
        };
        tokens.extend(is_token.then_some(&rest[..len]));
        rest = &rest[len..];
    }
    tokens
}

fn block_comment(text: &[u8]) -> usize {
    let (mut len, mut depth) = (2, 1);
    while depth > 0 && len < text.len() {
        match &text[len..] {
            [b'/', b'*', ..] => (len, depth) = (len + 2, depth + 1),
            [b'*', b'/', ..] => (len, depth) = (len + 2, depth - 1),
            _ => len += 1,
        }
    }
    len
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
