//! A module in its own file, marked by `hipr::module_file!();`.
//!
//! Stable Rust gives an attribute no way to see inside `mod name;`. So `module_file!` has the device build compile the
//! file where it lies, and each kernel reads its own file to learn whether that calls `module_file!`.

use std::fs;
use std::path::{Path, PathBuf};

use hipr_compiler::Mode;
use proc_macro2::{Span, TokenStream, TokenTree};
use syn::Error;

use super::embed::Unit;
use super::rules;
use crate::tokens::{is_ident, is_punct};

/// Expands `hipr::module_file!()`. It writes a crate root that leads rustc to the current file, and passes that to
/// [`Unit::embed`].
pub fn file(input: TokenStream) -> syn::Result<TokenStream> {
    if !input.is_empty() {
        return Err(Error::new_spanned(input, "`module_file!` takes nothing"));
    }
    let (Mode::Build | Mode::Check, Some(path)) = (Mode::current(), current_file()) else {
        return Ok(TokenStream::new());
    };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let folder = path.parent().unwrap_or(&path);
    // `#[path]` on the module itself would make rustc look for its children beside it, as for a `mod.rs`.
    let unit = match syn::parse_str::<syn::Ident>(&format!("r#{stem}")) {
        Ok(name) if stem != "mod" => {
            let root = format!("#[path = {folder:?}] mod parent {{ pub mod {name}; }}");
            Unit::of_files(&stem, root, format!("parent::{stem}"))
        }
        _ => {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            Unit::of_files(&name, format!("#[path = {path:?}] mod file;"), "file".to_owned())
        }
    };
    Ok(unit.embed(check_tree(&path, 0), true, TokenStream::new()))
}

/// If the current file calls `module_file!`, returns the prefix of its kernels' symbols, which is empty.
pub fn enclosing_file() -> Option<String> {
    let tokens: Vec<_> = current_tokens("module_file")?.into_iter().collect();
    tokens.windows(2).any(|pair| is_ident(&pair[0], "module_file") && is_punct(&pair[1], '!')).then(String::new)
}

/// Returns the tokens of the file that the macro is called in, if its text has `word`.
pub fn current_tokens(word: &str) -> Option<TokenStream> {
    tokenise(&fs::read_to_string(current_file()?).ok().filter(|text| text.contains(word))?)
}

fn current_file() -> Option<PathBuf> {
    std::path::absolute(proc_macro::Span::call_site().local_file()?).ok()
}

fn tokenise(text: &str) -> Option<TokenStream> {
    text.trim_start_matches('\u{feff}').parse().ok()
}

/// Applies [`rules::leaves`] to a file and to the files of its child modules. The file lies `depth` modules below the
/// one that is compiled. A file that cannot be read is left for rustc to report.
fn check_tree(path: &Path, depth: usize) -> syn::Result<bool> {
    let Some(tokens) = fs::read_to_string(path).ok().and_then(|text| tokenise(&text)) else { return Ok(false) };
    let leaves = rules::leaves(tokens.clone(), depth)
        .map_err(|error| Error::new(Span::call_site(), format!("in {}: {error}", path.display())))?;
    let folder = if path.ends_with("mod.rs") { path.with_file_name("") } else { path.with_extension("") };
    Ok(leaves | check_children(tokens, &folder, depth + 1)?)
}

/// Calls [`check_tree`] on the file of each `mod name;` in `tokens`, which it looks for in `folder`. It also searches
/// inline modules, and skips test modules.
fn check_children(tokens: TokenStream, folder: &Path, depth: usize) -> syn::Result<bool> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut leaves = false;
    let mut rest = &*tokens;
    while !rest.is_empty() {
        if let [keyword, TokenTree::Ident(name), body, ..] = rest
            && is_ident(keyword, "mod")
        {
            let child = folder.join(syn::ext::IdentExt::unraw(name).to_string());
            leaves |= match body {
                TokenTree::Group(body) => check_children(body.stream(), &child, depth + 1)?,
                _ => check_tree(&child.with_extension("rs"), depth)? | check_tree(&child.join("mod.rs"), depth)?,
            };
        }
        rest = rules::after_test_module(rest).unwrap_or(&rest[1..]);
    }
    Ok(leaves)
}
