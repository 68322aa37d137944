//! Keeps an `$expr` of `macro_rules!` whole.
//!
//! Such an argument arrives in an invisible group, which rustc ignores once a macro has rebuilt it, and
//! which text cannot hold. `x * $e` with `1 + 2` would silently become `x * 1 + 2`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Lifetime, Meta, Path, PathArguments, UnOp};

use crate::param::generated_at;

/// Turns each invisible group that its neighbours could split into parentheses.
pub fn parenthesise(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let rebuild = |(index, token): (usize, &TokenTree)| -> TokenStream {
        let TokenTree::Group(group) = token else { return token.clone().into() };
        // A `$meta` such as `doc = "text"` reads as an assignment, which needs no parentheses where it stands alone.
        let is_comma = |next: &TokenTree| matches!(next, TokenTree::Punct(comma) if comma.as_char() == ',');
        let is_alone = [tokens[..index].last(), tokens.get(index + 1)].into_iter().flatten().all(is_comma);
        let is_meta = || is_alone && syn::parse2::<Meta>(group.stream()).is_ok();
        let is_next = |marks: &str| matches!(tokens.get(index + 1), Some(TokenTree::Punct(next)) if marks.contains(next.as_char()));
        let is_cast_type =
            || matches!(tokens[..index].last(), Some(TokenTree::Ident(before)) if before == "as") && is_next("<");
        let is_call_next = || matches!(tokens.get(index + 1), Some(TokenTree::Group(next)) if next.delimiter() == Delimiter::Parenthesis);
        // A pattern or a generic argument may be a negative literal, and may not be one in parentheses.
        let needs_parentheses = || match syn::parse2(group.stream()) {
            Ok(Expr::Unary(unary)) if is_literal(&unary.expr) && matches!(unary.op, UnOp::Neg(_)) => {
                is_next("?") || is_method_next(&tokens[index + 1..])
            }
            // Its brace would be taken for the block of an `if`, a `for` or a `match`.
            Ok(Expr::Struct(_)) => {
                matches!(tokens[..index].last(), Some(TokenTree::Ident(before)) if before != "let" && before != "for")
                    || is_method_next(&tokens[index + 1..])
                    || matches!(tokens.get(index + 1), Some(TokenTree::Group(_)))
            }
            Ok(expression) => has_operator(&expression) && !is_meta() || is_cast_type(),
            Err(_) => is_cast_type(),
        };
        let (delimiter, span) = match group.delimiter() {
            // syn does not find a label in a group.
            Delimiter::None if syn::parse2::<Lifetime>(group.stream()).is_ok() => return group.stream(),
            Delimiter::None if needs_parentheses() => (Delimiter::Parenthesis, generated_at(group.span())),
            Delimiter::None if let Some(path) = with_turbofish(group.stream()).filter(|_| is_call_next()) => {
                return path;
            }
            delimiter => (delimiter, group.span()),
        };
        let mut rebuilt = Group::new(delimiter, parenthesise(group.stream()));
        rebuilt.set_span(span);
        TokenTree::Group(rebuilt).into()
    };
    tokens.iter().enumerate().map(rebuild).collect()
}

fn has_operator(expression: &Expr) -> bool {
    use Expr::{Assign, Binary, Cast, Closure, Range, Reference, Unary};
    matches!(expression, Assign(_) | Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_))
}

fn is_literal(expression: &Expr) -> bool {
    matches!(expression, Expr::Lit(_))
}

/// Whether the tokens start with the dot of a method or a field, and not with that of a range.
fn is_method_next(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [TokenTree::Punct(dot), TokenTree::Ident(_) | TokenTree::Literal(_), ..] if dot.as_char() == '.')
}

/// Writes a `$path` such as `size_of<u32>` as an expression needs it, with `::` before its generic arguments.
fn with_turbofish(tokens: TokenStream) -> Option<TokenStream> {
    let mut path: Path = syn::parse2(tokens).ok()?;
    let PathArguments::AngleBracketed(arguments) = &mut path.segments.last_mut()?.arguments else { return None };
    arguments.colon2_token.get_or_insert_default();
    Some(path.into_token_stream())
}
