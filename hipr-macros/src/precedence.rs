//! Keeps an `$expr` of `macro_rules!` whole.
//!
//! Such an argument arrives in an invisible group, which rustc ignores once a macro has rebuilt it, and
//! which text cannot hold. `x * $e` with `1 + 2` would silently become `x * 1 + 2`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{Expr, Lifetime, Meta};

use crate::param::generated_at;

/// Turns each invisible group that holds an operator into parentheses.
pub fn parenthesise(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let rebuild = |(index, token): (usize, &TokenTree)| -> TokenStream {
        let TokenTree::Group(group) = token else { return token.clone().into() };
        // A `$meta` such as `doc = "text"` reads as an assignment, which needs no parentheses where it stands alone.
        let is_comma = |next: &TokenTree| matches!(next, TokenTree::Punct(comma) if comma.as_char() == ',');
        let is_alone = [tokens[..index].last(), tokens.get(index + 1)].into_iter().flatten().all(is_comma);
        let is_meta = || is_alone && syn::parse2::<Meta>(group.stream()).is_ok();
        let (delimiter, span) = match group.delimiter() {
            // syn does not find a label in a group.
            Delimiter::None if syn::parse2::<Lifetime>(group.stream()).is_ok() => return group.stream(),
            Delimiter::None if has_operator(group.stream()) && !is_meta() => {
                (Delimiter::Parenthesis, generated_at(group.span()))
            }
            delimiter => (delimiter, group.span()),
        };
        let mut rebuilt = Group::new(delimiter, parenthesise(group.stream()));
        rebuilt.set_span(span);
        TokenTree::Group(rebuilt).into()
    };
    tokens.iter().enumerate().map(rebuild).collect()
}

fn has_operator(tokens: TokenStream) -> bool {
    use Expr::{Assign, Binary, Cast, Closure, Range, Reference, Unary};
    matches!(syn::parse2(tokens), Ok(Assign(_) | Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_)))
}
