//! Refuses the `cfg`s in device code that would make the host and a GPU compile different programs, and finds the paths
//! that leave a module.
//!
//! These checks read only tokens, so they run in `cargo check` too. The compiler's own comparisons find the rest.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Error;

use crate::tokens::{flatten, is_ident, is_punct};

/// The names that a `cfg` predicate may use: its operators and constants, and the keys that have the same values in the
/// host build and the device build.
const SHARED_CFGS: [&str; 7] = ["all", "any", "not", "true", "false", "feature", "debug_assertions"];

/// Fails at the first `cfg` in `tokens` that could differ on a GPU.
pub fn check(tokens: TokenStream) -> syn::Result<()> {
    leaves(tokens, 0).map(drop)
}

/// Makes the [`check`], and returns whether a path leads out of the module. `tokens` lie `depth` modules below it.
pub fn leaves(tokens: TokenStream, depth: usize) -> syn::Result<bool> {
    // A slice is made of code that has been checked.
    if hipr_compiler::is_slice() {
        return Ok(false);
    }
    let tokens: Vec<_> = flatten(tokens).collect();
    let mut rest = &*tokens;
    let mut found = false;
    while let [token, after @ ..] = rest {
        let before = &tokens[..tokens.len() - rest.len()];
        if let Some(after) = after_test_module(rest) {
            rest = after;
            continue;
        }
        found |= match (token, before) {
            (TokenTree::Group(group), [.., keyword, _]) if is_ident(keyword, "mod") => {
                leaves(group.stream(), depth + 1)?
            }
            (TokenTree::Group(group), [.., name, bang]) if is_ident(name, "cfg") && is_punct(bang, '!') => {
                check_cfg(group.stream()).map(|()| false)?
            }
            (TokenTree::Group(group), [.., name, bang]) if is_ident(name, "cfg_select") && is_punct(bang, '!') => {
                return Err(Error::new(group.span(), "use `cfg` or `cfg!` in kernel code, which hipr can check"));
            }
            (TokenTree::Group(group), [.., hash] | [.., hash, _]) if is_attribute(hash, group.delimiter()) => {
                check_attribute(group.stream(), depth)?
            }
            (TokenTree::Group(group), _) => leaves(group.stream(), depth)?,
            _ => starts_outer_path(rest, depth),
        };
        rest = after;
    }
    Ok(found)
}

fn is_attribute(hash: &TokenTree, delimiter: Delimiter) -> bool {
    delimiter == Delimiter::Bracket && is_punct(hash, '#')
}

/// If `tokens` start with `#[cfg(test)] mod name { .. }`, returns the tokens after it. Such a module is host code and
/// is exempt from the rules, since a kernel cannot come to depend on it without an error.
pub fn after_test_module(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [hash, TokenTree::Group(cfg), keyword, _name, _body, after @ ..]
            if is_punct(hash, '#')
                && is_ident(keyword, "mod")
                && cfg.stream().to_string().replace(' ', "") == "cfg(test)" =>
        {
            Some(after)
        }
        _ => None,
    }
}

/// Applies [`leaves`] to the contents of an attribute's brackets, including the attributes inside a `cfg_attr`.
fn check_attribute(tokens: TokenStream, depth: usize) -> syn::Result<bool> {
    let list: Vec<_> = flatten(tokens.clone()).collect();
    match &*list {
        [name, TokenTree::Group(group)] if is_ident(name, "cfg") => check_cfg(group.stream()).map(|()| false),
        [name, TokenTree::Group(group)] if is_ident(name, "cfg_attr") => {
            let inside: Vec<_> = flatten(group.stream()).collect();
            let mut parts = inside.split(|token| is_punct(token, ',')).map(|part| part.iter().cloned().collect());
            check_cfg(parts.next().unwrap_or_default())?;
            parts.try_fold(false, |found, attribute| Ok(found | check_attribute(attribute, depth)?))
        }
        _ => leaves(tokens, depth),
    }
}

/// Fails if a `cfg` predicate uses any name that is not in [`SHARED_CFGS`].
fn check_cfg(predicate: TokenStream) -> syn::Result<()> {
    flatten(predicate).try_for_each(|token| match token {
        TokenTree::Group(group) => check_cfg(group.stream()),
        TokenTree::Ident(key) if !SHARED_CFGS.iter().any(|shared| key == shared) => Err(Error::new(
            key.span(),
            format!(
                "`cfg({key})` could differ between the host and a GPU; kernel code may test only `feature` and \
                 `debug_assertions`"
            ),
        )),
        _ => Ok(()),
    })
}

/// Whether `tokens` start with `crate::`, or with more than `depth` times `super::`.
fn starts_outer_path(tokens: &[TokenTree], depth: usize) -> bool {
    let starts_with = |tokens: &[TokenTree], keyword| matches!(tokens, [first, colon, second, ..] if is_ident(first, keyword) && is_punct(colon, ':') && is_punct(second, ':'));
    starts_with(tokens, "crate") || tokens.chunks(3).take_while(|segment| starts_with(segment, "super")).count() > depth
}
