//! Tells each `#[kernel]` and `instantiate!` in an inline module that it is in one, by adding an option: the *mark*.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;

use crate::tokens::{holds, is_ident, is_punct, refill};

/// The name of the option by which a module tells its kernels that they are in one. Its value is the prefix of their
/// symbols.
pub const IN_MODULE: &str = "__in_module";

/// The name of the option that keeps a device build from exporting a kernel, since another build does.
pub const ELSEWHERE: &str = "__built_elsewhere";

/// Returns the mark, `__in_module = "prefix",`, ready to go in front of other options.
pub fn option(prefix: &str) -> TokenStream {
    let key = Ident::new(IN_MODULE, Span::call_site());
    quote!(#key = #prefix,)
}

/// Whether a module's body may have anything to compile, going by whether it names `kernel` or `instantiate`.
pub fn has_kernels(body: &Group) -> bool {
    holds(body, |tokens| is_ident(&tokens[0], "kernel") || is_ident(&tokens[0], "instantiate"))
}

/// Whether [`kernels`] may change `group`. If not, it passes the group on without rebuilding it.
pub fn changes(group: &Group) -> bool {
    holds(group, |tokens| match tokens {
        [hash, TokenTree::Group(attribute), ..] if is_punct(hash, '#') => has_kernels(attribute),
        [keyword, _, TokenTree::Group(_), ..] => is_ident(keyword, "mod") || is_ident(keyword, "instantiate"),
        _ => false,
    })
}

/// Adds the mark to each `#[kernel]` and `instantiate!` in `tokens`, including those in nested modules and
/// `macro_rules!`.
///
/// `prefix` starts the kernels' symbols. Each nested module adds its name to the prefix, so that kernels of the same
/// name get different symbols.
pub fn kernels(tokens: TokenStream, prefix: &str) -> TokenStream {
    let mut marked: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            marked.push(token);
            continue;
        };
        let inside = match (&*marked, group.delimiter()) {
            ([.., hash], Delimiter::Bracket) if is_punct(hash, '#') => attribute(group.stream(), prefix),
            ([.., name, bang], _) if is_ident(name, "instantiate") && is_punct(bang, '!') => {
                option(prefix).into_iter().chain(group.stream()).collect()
            }
            ([.., keyword, TokenTree::Ident(name)], Delimiter::Brace) if is_ident(keyword, "mod") => {
                let items = kernels(group.stream(), &format!("{prefix}{}__", name.unraw()));
                let images = super::embed::inherit(prefix.len());
                quote!(#items #images)
            }
            _ if changes(&group) => kernels(group.stream(), prefix),
            _ => {
                marked.push(group.into());
                continue;
            }
        };
        marked.push(refill(&group, inside));
    }
    marked.into_iter().collect()
}

/// Returns the contents of an attribute's brackets, with the mark added if the attribute is `kernel`.
fn attribute(tokens: TokenStream, prefix: &str) -> TokenStream {
    let mut list: Vec<_> = tokens.clone().into_iter().collect();
    let options = list.pop_if(|last| matches!(last, TokenTree::Group(_)));
    let is_path = list.iter().all(|token| matches!(token, TokenTree::Ident(_)) || is_punct(token, ':'));
    if !is_path || !list.last().is_some_and(|last| is_ident(last, "kernel")) {
        return tokens;
    }
    let mark = option(prefix);
    list.push(match options {
        Some(TokenTree::Group(options)) => refill(&options, mark.into_iter().chain(options.stream()).collect()),
        _ => Group::new(Delimiter::Parenthesis, mark).into(),
    });
    list.into_iter().collect()
}
