//! Small utilities for token trees, for the macros that work on tokens without parsing them.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Returns the tokens of a stream, with each invisible group replaced by its contents. `macro_rules!` puts such a group
/// around a fragment like `$e:expr`.
pub fn flatten(tokens: TokenStream) -> impl Iterator<Item = TokenTree> {
    tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()).collect(),
        token => vec![token],
    })
}

pub fn is_ident(token: &TokenTree, name: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == name)
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// Whether a character in a format string's placeholder can be part of a variable's name. That includes non-ASCII
/// characters that are not letters, such as combining marks.
pub fn may_be_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || !(character.is_ascii() || character.is_whitespace())
}

/// Whether `group` contains, at any depth, a match for `is_wanted`, which is called with each token and those after it.
pub fn holds(group: &Group, is_wanted: fn(&[TokenTree]) -> bool) -> bool {
    let tokens: Vec<_> = flatten(group.stream()).collect();
    (0..tokens.len()).any(|index| {
        is_wanted(&tokens[index..]) || matches!(&tokens[index], TokenTree::Group(inner) if holds(inner, is_wanted))
    })
}

/// Returns a group that has the delimiter and the span of `group`, and contains `tokens`.
pub fn refill(group: &Group, tokens: TokenStream) -> TokenTree {
    let mut refilled = Group::new(group.delimiter(), tokens);
    refilled.set_span(group.span());
    refilled.into()
}
