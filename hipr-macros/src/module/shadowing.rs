//! Refuses a module that uses a macro of `core` which the crate around it has defined anew.
//!
//! The host would expand the crate's macro, and a GPU that of `core`. An import of the latter makes rustc find the name
//! ambiguous wherever the crate's is in scope, and show both.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::quote;

use super::{is_ident, is_punct, rules};

/// The macros of `core` that can expand to code. The comparison of the two sides sees the values of the others.
const MACROS: [&str; 13] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "matches",
    "panic",
    "todo",
    "unimplemented",
    "unreachable",
    "write",
    "writeln",
];

/// The macros that a module calls and does not define.
#[derive(Default)]
pub struct Calls {
    /// The place of the first call of each.
    called: BTreeMap<&'static str, Span>,
    defined: BTreeSet<String>,
}

impl Calls {
    /// Adds the calls and the definitions in some of the module's tokens.
    pub fn add(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = &*tokens;
        while !rest.is_empty() {
            let has_path =
                matches!(&tokens[..tokens.len() - rest.len()], [.., a, b] if is_punct(a, ':') && is_punct(b, ':'));
            match rest {
                [TokenTree::Group(group), ..] => self.add(group.stream()),
                [keyword, _, name, ..] if is_ident(keyword, "macro_rules") => _ = self.defined.insert(name.to_string()),
                [name, bang, ..] if is_punct(bang, '!') && !has_path => {
                    if let Some(known) = MACROS.into_iter().find(|known| is_ident(name, known)) {
                        self.called.entry(known).or_insert(name.span());
                    }
                }
                _ => {}
            }
            rest = rules::after_test_module(rest).unwrap_or(&rest[1..]);
        }
    }

    /// An item that fails to compile if any of the macros is shadowed.
    pub fn check(&self) -> TokenStream {
        let foreign = self.called.iter().filter(|(name, _)| !self.defined.contains(**name));
        let names = foreign.map(|(name, place)| Ident::new(name, Span::call_site().located_at(*place)));
        quote! {
            #[allow(unused_imports, clippy::single_component_path_imports)]
            mod __hipr_only_the_modules_own_macros_reach_a_gpu { #(use ::core::#names; use #names as _;)* }
        }
    }
}

/// [`Calls::check`] for a module whose tokens are all in one piece.
pub fn check(tokens: TokenStream) -> TokenStream {
    let mut calls = Calls::default();
    calls.add(tokens);
    calls.check()
}
