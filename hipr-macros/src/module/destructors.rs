//! Makes a module's destructors do nothing while a failure unwinds a kernel on the CPU device.
//!
//! A GPU runs no destructors after a panic. On the CPU, a destructor that panicked during unwinding would end the
//! process.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use crate::tokens::{flatten, holds, is_ident, is_punct, refill};

/// Whether [`add_early_returns`] may change `group`. If not, it passes the group on without rebuilding it.
pub fn changes(group: &Group) -> bool {
    holds(group, starts_destructor)
}

/// Starts each `fn drop` with `if is_abandoned() { return; }`, including those in nested modules and `macro_rules!`.
///
/// This does not check that the trait is `Drop`, since that may have an alias. The early return does no harm to a
/// `drop` of another trait, because it is taken only where a GPU would run no code at all.
pub fn add_early_returns(tokens: TokenStream) -> TokenStream {
    let mut rewritten = Vec::<TokenTree>::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_variable =
            rewritten.last().is_some_and(|last| is_punct(last, '$')) && matches!(token, TokenTree::Ident(_));
        let start = rewritten.len() - usize::from(is_variable);
        // In a `where` clause, a metavariable such as `$x` is more likely to be a bound than the function's body.
        let is_body = |has_where: bool| is_braced(&token) || is_variable && !has_where;
        if (is_variable || matches!(token, TokenTree::Group(_)))
            && signature_at_end(&rewritten[..start]).is_some_and(is_body)
        {
            let dollar = rewritten.split_off(start);
            let mut body =
                Group::new(Delimiter::Brace, quote!(if ::hipr::__abi::is_abandoned() { return; } #(#dollar)* #token));
            body.set_span(token.span());
            rewritten.push(body.into());
            continue;
        }
        // The group before the `=>` of a macro's rule is a matcher, not code.
        let is_matcher = tokens.peek().is_some_and(|next| is_punct(next, '='));
        rewritten.push(match &token {
            TokenTree::Group(group) if !is_matcher && changes(group) => {
                refill(group, add_early_returns(group.stream()))
            }
            _ => token,
        });
    }
    rewritten.into_iter().collect()
}

/// Whether a token is `{ .. }`, or a fragment that contains only that.
fn is_braced(token: &TokenTree) -> bool {
    matches!(&*Vec::from_iter(flatten(token.clone().into())), [TokenTree::Group(group)] if group.delimiter() == Delimiter::Brace)
}

fn starts_destructor(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [keyword, name, ..] if is_ident(keyword, "fn") && (is_ident(name, "drop") || is_ident(name, "r#drop")))
}

/// If `tokens` end with the signature of an `fn drop` that returns nothing and is not `const`, returns whether that
/// signature has a `where` clause.
fn signature_at_end(tokens: &[TokenTree]) -> Option<bool> {
    let item = tokens.rsplit(|token| is_punct(token, ';') || is_braced(token)).next()?;
    let start = (0..item.len()).rfind(|&index| starts_destructor(&item[index..]))?;
    let parameters = start + item[start..].iter().position(|token| matches!(token, TokenTree::Group(_)))?;
    let rest = match &item[parameters + 1..] {
        [dash, _, unit, rest @ ..] if is_punct(dash, '-') && unit.to_string() == "()" => rest,
        rest => rest,
    };
    let is_const = item[..start].iter().any(|token| is_ident(token, "const"));
    (!is_const && rest.first().is_none_or(|token| is_ident(token, "where"))).then_some(!rest.is_empty())
}
