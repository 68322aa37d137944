//! Has a module's destructors do nothing while a failure unwinds a kernel on the CPU device.
//!
//! A GPU runs none after a panic. On the CPU, one that panicked too would end the process.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use crate::tokens::{flatten, holds, is_ident, is_punct, refill};

/// Whether [`guard`] may change a group. It leaves any other as it is.
pub fn changes(group: &Group) -> bool {
    holds(group, starts_destructor)
}

/// Starts each `fn drop` with that test, in nested modules and `macro_rules!` too.
///
/// The trait is not looked at, since it may have an alias. A function of another trait loses nothing by the test, which
/// holds only where a GPU would run no code at all.
pub fn guard(tokens: TokenStream) -> TokenStream {
    let mut guarded = Vec::<TokenTree>::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_variable =
            guarded.last().is_some_and(|last| is_punct(last, '$')) && matches!(token, TokenTree::Ident(_));
        let start = guarded.len() - usize::from(is_variable);
        // In a `where` clause, a variable of a macro is more likely a bound than the body.
        let is_body = |has_where: bool| is_block(&token) || is_variable && !has_where;
        if (is_variable || matches!(token, TokenTree::Group(_)))
            && signature_at_end(&guarded[..start]).is_some_and(is_body)
        {
            let dollar = guarded.split_off(start);
            let mut body =
                Group::new(Delimiter::Brace, quote!(if ::hipr::__abi::is_abandoned() { return; } #(#dollar)* #token));
            body.set_span(token.span());
            guarded.push(body.into());
            continue;
        }
        // What comes before the `=>` of a macro's rule is a pattern, and not code.
        let is_matcher = tokens.peek().is_some_and(|next| is_punct(next, '='));
        guarded.push(match &token {
            TokenTree::Group(group) if !is_matcher && changes(group) => refill(group, guard(group.stream())),
            _ => token,
        });
    }
    guarded.into_iter().collect()
}

fn is_block(token: &TokenTree) -> bool {
    matches!(&*Vec::from_iter(flatten(token.clone().into())), [TokenTree::Group(block)] if block.delimiter() == Delimiter::Brace)
}

fn starts_destructor(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [keyword, name, ..] if is_ident(keyword, "fn") && (is_ident(name, "drop") || is_ident(name, "r#drop")))
}

/// If tokens end in the signature of an `fn drop` that returns nothing and is not `const`, whether that has a `where`.
fn signature_at_end(tokens: &[TokenTree]) -> Option<bool> {
    let item = tokens.rsplit(|token| is_punct(token, ';') || is_block(token)).next()?;
    let start = (0..item.len()).rfind(|&index| starts_destructor(&item[index..]))?;
    let parameters = start + item[start..].iter().position(|token| matches!(token, TokenTree::Group(_)))?;
    let rest = match &item[parameters + 1..] {
        [dash, _, unit, rest @ ..] if is_punct(dash, '-') && unit.to_string() == "()" => rest,
        rest => rest,
    };
    let is_const = item[..start].iter().any(|token| is_ident(token, "const"));
    (!is_const && rest.first().is_none_or(|token| is_ident(token, "where"))).then_some(!rest.is_empty())
}
