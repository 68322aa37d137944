//! Small questions about token trees, for the macros that work on tokens and parse nothing.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// The tokens of a stream, with those that `macro_rules!` put in invisible groups taken out of them.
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

/// Whether a character of a format string's placeholder belongs to a name, which may hold marks that are not letters.
pub fn may_be_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || !(character.is_ascii() || character.is_whitespace())
}

/// Whether some tokens in a group, at any depth, start a sequence that `is_wanted`.
pub fn holds(group: &Group, is_wanted: fn(&[TokenTree]) -> bool) -> bool {
    let tokens: Vec<_> = flatten(group.stream()).collect();
    (0..tokens.len()).any(|index| {
        is_wanted(&tokens[index..]) || matches!(&tokens[index], TokenTree::Group(inner) if holds(inner, is_wanted))
    })
}

/// A group like `group` that holds `tokens`.
pub fn refill(group: &Group, tokens: TokenStream) -> TokenTree {
    let mut refilled = Group::new(group.delimiter(), tokens);
    refilled.set_span(group.span());
    refilled.into()
}
