//! `#[hipr::module]` and `module_file!`, where every device build starts.
//!
//! A module is what gets compiled for the GPUs. It has one of three forms: an inline `mod` ([`inline`]), a file
//! ([`file()`]), or the `mod` that wraps a *bare* kernel, which is one outside any module ([`bare`]). In the host
//! build, each form goes through these steps:
//!
//! 1. [`rules`] refuses the paths and `cfg`s that would mean something else on a GPU.
//! 2. [`Unit::embed`] calls the compiler, and returns a static that holds the images. Read [`embed`] next.
//!
//! The macro also rewrites the items of an inline module or a bare kernel: [`mark`] tells each kernel that it is in a
//! module, and [`destructors`] adds an early return to each `fn drop`.

mod destructors;
mod embed;
mod file;
mod hygiene;
mod mark;
mod print;
mod rules;

use hipr_compiler::Mode;
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ItemFn, parse_quote};

use crate::fragments::{spell_out, spell_out_for_host, with_body};
use crate::param::respan;
use crate::tokens::{flatten, is_ident, refill};
use embed::Unit;
pub use embed::without_images;
pub use file::{enclosing_file, file};
pub use mark::IN_MODULE;

/// Expands `#[hipr::module] mod name { .. }`. In a host build, the module's items are followed by those that
/// [`Unit::embed`] returns.
///
/// This works on tokens and parses nothing, so that rustc is the one to report a syntax error inside the module, and an
/// editor keeps working around it.
pub fn inline(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    // The only options are internal ones, with which the code that `hygiene` generates calls this macro again.
    let mut rest = options.clone().into_iter();
    match rest.next() {
        Some(first) if is_ident(&first, hygiene::ANSWER) => return Unit::resume(rest.collect()),
        Some(first) if is_ident(&first, hygiene::RESTORE) => return hygiene::restore(rest.collect()),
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
    let mut items = for_host(mark::kernels(destructors::add_early_returns(body.stream()), ""));
    if matches!(Mode::current(), Mode::Build | Mode::Check) {
        let source = spell_out(body.stream());
        let braces = refill(body, source.clone());
        let unit = Unit::of_tokens(name, quote!(#[::hipr::module] #keyword #name #braces), false);
        items.extend(unit.embed(rules::check(source, rules::Reach::Module(0)), mark::has_kernels(body)));
    }
    let body = refill(body, items);
    tokens.pop();
    tokens.push(body);
    Ok(tokens.into_iter().collect())
}

/// Rewrites the `macro_rules!` fragments in a module's code for the host, with [`spell_out_for_host`]. A fragment is
/// left as rustc passed it in only if neither [`mark`] nor [`destructors`] has to change the tokens inside it.
pub fn for_host(tokens: TokenStream) -> TokenStream {
    spell_out_for_host(tokens, |group| !mark::changes(group) && !destructors::changes(group))
}

/// Expands a `#[kernel]` that is outside any module, by wrapping it in a module of its own. The kernel then sees only
/// the prelude on the host, as it does on a GPU.
///
/// `body` is the function's body as [`for_host`] returns it.
pub fn bare(options: &TokenStream, mut function: ItemFn, body: &TokenStream) -> syn::Result<TokenStream> {
    let name = function.sig.ident.clone();
    let mark = mark::option("");
    // An editor may not say which file this is. The kernel could then belong to a file module, whose other items a
    // wrapper would hide from it, so it is expanded in place.
    if proc_macro::Span::call_site().local_file().is_none_or(|path| path.as_os_str().is_empty())
        && Mode::current() == Mode::Check
    {
        return Ok(quote!(#[::hipr::kernel(#mark #options)] #function));
    }
    let rules = rules::check(quote!(#options #function), rules::Reach::BareKernel);
    let visibility = std::mem::replace(&mut function.vis, parse_quote!(pub));
    let function = with_body(&function, body);
    let items = destructors::add_early_returns(quote! {
        use ::hipr::prelude::*;

        #[::hipr::kernel(#mark #options)]
        #function
    });
    let images = matches!(Mode::current(), Mode::Build | Mode::Check)
        .then(|| Unit::of_tokens(&name, spell_out(items.clone()), true).embed(rules, true));
    let module = format_ident!("__hipr_module_{}", name.unraw(), span = Span::call_site());
    let name = respan(&name);
    Ok(quote! {
        mod #module { #items #images }

        #visibility use #module::#name;
    })
}

fn not_a_module() -> Error {
    let message = "`#[hipr::module]` goes on `mod name { .. }`; in a module's own file write `hipr::module_file!();`";
    Error::new(Span::call_site(), message)
}
