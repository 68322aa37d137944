//! Refuses the paths and `cfg`s in a module that would make the host and a GPU compile different programs.
//!
//! These checks read only tokens, so they run in `cargo check` too. The compiler's own comparisons find the rest.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Error;

use crate::tokens::{flatten, is_ident, is_punct};

/// How far up the tree of modules a path may lead.
#[derive(Clone, Copy)]
pub enum Reach {
    /// In a bare kernel, a path may not start with `super` or `crate`.
    BareKernel,
    /// In a module, a path may start with this many `super`s: the code's depth below the module that is compiled.
    Module(usize),
}

/// The names that a `cfg` predicate may use: its operators and constants, and the keys that have the same values in the
/// host build and the device build.
const SHARED_CFGS: [&str; 7] = ["all", "any", "not", "true", "false", "feature", "debug_assertions"];

/// Fails at the first `cfg` in `tokens` that could differ on a GPU, or the first path that leads beyond `reach`.
pub fn check(tokens: TokenStream, reach: Reach) -> syn::Result<()> {
    let tokens: Vec<_> = flatten(tokens).collect();
    let mut rest = &*tokens;
    while let [token, after @ ..] = rest {
        let before = &tokens[..tokens.len() - rest.len()];
        if let Some(after) = after_test_module(rest) {
            rest = after;
            continue;
        }
        match (token, before) {
            (TokenTree::Group(group), [.., keyword, _]) if is_ident(keyword, "mod") => {
                let depth = if let Reach::Module(depth) = reach { depth } else { 0 };
                check(group.stream(), Reach::Module(depth + 1))?;
            }
            (TokenTree::Group(group), [.., name, bang]) if is_ident(name, "cfg") && is_punct(bang, '!') => {
                check_cfg(group.stream())?;
            }
            (TokenTree::Group(group), [.., name, bang]) if is_ident(name, "cfg_select") && is_punct(bang, '!') => {
                return Err(Error::new(group.span(), "use `cfg` or `cfg!` in kernel code, which hipr can check"));
            }
            (TokenTree::Group(group), [.., hash] | [.., hash, _]) if is_attribute(hash, group.delimiter()) => {
                check_attribute(group.stream(), reach)?;
            }
            (TokenTree::Group(group), _) => check(group.stream(), reach)?,
            _ => check_path(rest, reach)?,
        }
        rest = after;
    }
    Ok(())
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

/// Checks the contents of an attribute's brackets, including the attributes inside a `cfg_attr`.
fn check_attribute(tokens: TokenStream, reach: Reach) -> syn::Result<()> {
    let list: Vec<_> = flatten(tokens.clone()).collect();
    match &*list {
        [name, TokenTree::Group(group)] if is_ident(name, "cfg") => check_cfg(group.stream()),
        [name, TokenTree::Group(group)] if is_ident(name, "cfg_attr") => {
            let inside: Vec<_> = flatten(group.stream()).collect();
            let mut parts = inside.split(|token| is_punct(token, ',')).map(|part| part.iter().cloned().collect());
            check_cfg(parts.next().unwrap_or_default())?;
            parts.try_for_each(|attribute| check_attribute(attribute, reach))
        }
        _ => check(tokens, reach),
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

/// Fails if `tokens` start with `crate::`, or with more `super::`s than `reach` allows.
fn check_path(tokens: &[TokenTree], reach: Reach) -> syn::Result<()> {
    let starts_with = |tokens: &[TokenTree], keyword| matches!(tokens, [first, colon, second, ..] if is_ident(first, keyword) && is_punct(colon, ':') && is_punct(second, ':'));
    let levels = tokens.chunks(3).take_while(|segment| starts_with(segment, "super")).count();
    let message = match reach {
        Reach::BareKernel if levels > 0 || starts_with(tokens, "crate") => {
            "a kernel on its own sees only hipr's prelude and the device dependencies; put it in a \
             `#[hipr::module]` together with the items it uses"
        }
        Reach::Module(depth) if levels > depth || starts_with(tokens, "crate") => {
            "this path leaves the module, and only the module is compiled for the GPU; move the item inside, \
             or into a crate listed in `device-dependencies`, and reach items inside with `self::` or `super::`"
        }
        _ => return Ok(()),
    };
    Err(Error::new(tokens[0].span(), message))
}
