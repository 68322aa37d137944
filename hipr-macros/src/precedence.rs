//! Keeps an `$expr` of `macro_rules!` whole.
//!
//! Such an argument arrives in an invisible group, which rustc ignores once a macro has rebuilt it, and
//! which text cannot hold. `x * $e` with `1 + 2` would silently become `x * 1 + 2`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Expr;

use crate::param::generated_at;

/// Turns each invisible group that holds an operator into parentheses.
pub fn parenthesise(tokens: TokenStream) -> TokenStream {
    let rebuild = |token| {
        let TokenTree::Group(group) = token else { return token };
        let (delimiter, span) = match group.delimiter() {
            Delimiter::None if has_operator(group.stream()) => (Delimiter::Parenthesis, generated_at(group.span())),
            delimiter => (delimiter, group.span()),
        };
        let mut rebuilt = Group::new(delimiter, parenthesise(group.stream()));
        rebuilt.set_span(span);
        rebuilt.into()
    };
    tokens.into_iter().map(rebuild).collect()
}

fn has_operator(tokens: TokenStream) -> bool {
    use Expr::{Assign, Binary, Cast, Closure, Range, Reference, Unary};
    matches!(syn::parse2(tokens), Ok(Assign(_) | Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_)))
}
