//! The source of the published crates, as tokens, without comments, documentation or unit tests.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// One Rust source file.
pub struct Source {
    /// The file's path, relative to the root of the workspace.
    pub path: String,
    pub text: String,
    /// The file's tokens. Each bracket and each punctuation character is a token of its own, so `::` is two.
    pub tokens: Vec<String>,
}

impl Source {
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        let stream: TokenStream = text.parse().map_err(|error| anyhow!("cannot read {path}: {error}"))?;
        let mut tokens = Vec::new();
        flatten(stream, &mut tokens);
        Ok(Self { path: path.to_owned(), text: text.to_owned(), tokens })
    }

    /// Reads every Rust file under `folder`, except those named `tests.rs`. `folder` is relative to `root`.
    pub fn all_in(root: &Path, folder: &Path) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for entry in fs::read_dir(root.join(folder)).with_context(|| format!("cannot list {}", folder.display()))? {
            let path = folder.join(entry?.file_name());
            if root.join(&path).is_dir() {
                sources.extend(Self::all_in(root, &path)?);
            } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
                sources.push(Self::parse(&path.to_string_lossy(), &fs::read_to_string(root.join(&path))?)?);
            }
        }
        Ok(sources)
    }

    /// Whether the file has the tokens of `run` consecutively.
    pub fn has(&self, run: &[&str]) -> bool {
        self.tokens.windows(run.len()).any(|window| window == run)
    }

    /// Returns the text of each string literal after its opening quote. The closing quote is included.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(|token| Some(token.split_once('"')?.1))
    }

    /// Returns the path of the file's module from its crate's root.
    pub fn module(&self) -> Vec<&str> {
        let within = self.path.split_once("/src/").map_or("", |(_, within)| within).trim_end_matches(".rs");
        within.split('/').filter(|part| !["lib", "mod"].contains(part)).collect()
    }

    /// Returns every path in the file that starts with `crate` or `super`, resolved to start from the crate's root. A
    /// list in braces yields one path for each item.
    pub fn paths(&self) -> Vec<Vec<&str>> {
        let tokens: Vec<&str> = self.tokens.iter().map(String::as_str).collect();
        let mut paths = Vec::new();
        for start in 1..tokens.len() {
            if let ["crate" | "super", ":", ":", ..] = tokens[start..]
                && tokens[start - 1] != ":"
            {
                expand(self.module(), &mut &tokens[start..], &mut paths);
            }
        }
        paths
    }
}

/// Consumes the path or `use` tree at the start of `tokens`. Each path in it is resolved against `prefix` and added to
/// `paths`.
fn expand<'a>(mut prefix: Vec<&'a str>, tokens: &mut &[&'a str], paths: &mut Vec<Vec<&'a str>>) {
    while let Some(&token) = tokens.split_off_first() {
        match token {
            "crate" => prefix.clear(),
            "super" => drop(prefix.pop()),
            "{" => {
                while !matches!(tokens, [] | ["}", ..]) {
                    expand(prefix.clone(), tokens, paths);
                    // Skip the rest of the item, which is at most an `as` clause and a comma.
                    while !matches!(tokens, [] | ["}", ..]) && tokens.split_off_first() != Some(&",") {}
                }
                tokens.split_off_first();
                return;
            }
            name => prefix.push(name),
        }
        let [":", ":", rest @ ..] = *tokens else { break };
        *tokens = rest;
    }
    paths.push(prefix);
}

/// Appends the tokens of `stream` to `tokens`, leaving out `doc` attributes and items under `#[cfg(test)]`.
fn flatten(stream: TokenStream, tokens: &mut Vec<String>) {
    let mut trees = stream.into_iter();
    while let Some(tree) = trees.next() {
        let TokenTree::Group(group) = &tree else {
            tokens.push(tree.to_string());
            continue;
        };
        let attribute = (group.delimiter() == Delimiter::Bracket).then(|| group.stream().to_string().replace(' ', ""));
        match attribute.as_deref() {
            Some(text) if text.starts_with("doc=") => {}
            Some("cfg(test)") => drop(trees.find(ends_item)),
            _ => {
                let [open, close] = match group.delimiter() {
                    Delimiter::Brace => ["{", "}"],
                    Delimiter::Bracket => ["[", "]"],
                    Delimiter::Parenthesis | Delimiter::None => ["(", ")"],
                };
                tokens.push(open.to_owned());
                flatten(group.stream(), tokens);
                tokens.push(close.to_owned());
            }
        }
    }
}

/// Whether `tree` is the last token of an item: its body in braces, or a semicolon.
fn ends_item(tree: &TokenTree) -> bool {
    match tree {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Punct(punct) => punct.as_char() == ';',
        TokenTree::Ident(_) | TokenTree::Literal(_) => false,
    }
}
