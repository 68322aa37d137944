//! A module is what gets compiled for the GPUs: an inline `mod`, a file, or the one that wraps a bare kernel.

mod destructors;
mod embed;
mod file;
mod hygiene;
mod mark;
mod print;
mod rules;
mod shadowing;

use hipr_compiler::Mode;
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ItemFn, parse_quote};

use embed::Unit;
pub use embed::without_images;
pub use file::{enclosing_file, file};

/// `#[hipr::module] mod name { .. }`.
///
/// It works on tokens and parses nothing, so that a syntax error inside is the compiler's to report, and
/// an editor keeps working around it.
pub fn inline(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let mut words = options.clone().into_iter();
    match words.next() {
        Some(word) if is_ident(&word, hygiene::ANSWER) => return Unit::resume(words.collect()),
        Some(word) if is_ident(&word, hygiene::RESTORE) => return hygiene::restore(words.collect()),
        Some(_) => return Err(Error::new_spanned(options, "`#[hipr::module]` takes no options")),
        None => {}
    }
    let mut tokens: Vec<_> = flatten(item).collect();
    let [.., TokenTree::Ident(keyword), TokenTree::Ident(name), TokenTree::Group(body)] = &*tokens else {
        return Err(not_a_module());
    };
    if keyword != "mod" || body.delimiter() != Delimiter::Brace {
        return Err(not_a_module());
    }
    let mut items = mark::kernels(destructors::guard(body.stream()), "");
    if matches!(Mode::current(), Mode::Build | Mode::Check) {
        let source = quote!(#keyword #name #body);
        let source = quote!(#[::hipr::module] #source);
        let unit = Unit::of_tokens(name, source, false);
        items
            .extend(unit.embed(rules::check(body.stream(), rules::Reach::Module(0)), mark::has_kernels(body.stream())));
        items.extend(shadowing::check(body.stream()));
    }
    let mut marked = Group::new(Delimiter::Brace, items);
    marked.set_span(body.span());
    tokens.pop();
    tokens.push(marked.into());
    Ok(tokens.into_iter().collect())
}

/// A `#[kernel]` outside any module gets one of its own, so that on the host too it sees only the prelude.
pub fn bare(options: &TokenStream, mut function: ItemFn) -> syn::Result<TokenStream> {
    let (name, mark) = (function.sig.ident.clone(), mark::option(""));
    // With no file to read, this may as well be a kernel of a file module, whose helpers must stay in sight.
    if proc_macro::Span::call_site().local_file().is_none_or(|path| path.as_os_str().is_empty())
        && Mode::current() == Mode::Check
    {
        return Ok(quote!(#[::hipr::kernel(#mark #options)] #function));
    }
    let rules = rules::check(quote!(#options #function), rules::Reach::BareKernel);
    let visibility = std::mem::replace(&mut function.vis, parse_quote!(pub));
    let items = quote! {
        #[allow(unused_imports)]
        use ::hipr::prelude::*;

        #[::hipr::kernel(#mark #options)]
        #function
    };
    let items = destructors::guard(items);
    let images = matches!(Mode::current(), Mode::Build | Mode::Check).then(|| {
        Unit::of_tokens(&name, items.clone(), true)
            .embed(rules, true)
            .into_iter()
            .chain(shadowing::check(items.clone()))
            .collect::<TokenStream>()
    });
    let module = format_ident!("__hipr_module_{}", name.unraw(), span = Span::call_site());
    Ok(quote! {
        #[allow(non_snake_case)]
        mod #module { #items #images }

        #[allow(unused_imports)]
        #visibility use #module::#name;
    })
}

fn not_a_module() -> Error {
    let message = "`#[hipr::module]` goes on `mod name { .. }`; in a module's own file write `hipr::module_file!();`";
    Error::new(Span::call_site(), message)
}

/// The tokens of a stream, with those that `macro_rules!` put in invisible groups taken out of them.
fn flatten(tokens: TokenStream) -> impl Iterator<Item = TokenTree> {
    tokens.into_iter().flat_map(|token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()).collect(),
        token => vec![token],
    })
}

fn is_ident(token: &TokenTree, name: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == name)
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

/// A group like `group` that holds `tokens`.
fn refill(group: &Group, tokens: TokenStream) -> TokenTree {
    let mut refilled = Group::new(group.delimiter(), tokens);
    refilled.set_span(group.span());
    refilled.into()
}
