//! A module is what gets compiled for the GPUs: an inline `mod`, a file, or the one that wraps a bare kernel.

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

use crate::fragments::{spell_out, spell_out_for_host};
use crate::kernel::with_block;
use crate::tokens::{flatten, is_ident, refill};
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
    let mut items = for_host(mark::kernels(destructors::guard(body.stream()), ""));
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

/// Spells out the fragments in a module's code for the host, but for those in groups that need not be rebuilt.
pub fn for_host(tokens: TokenStream) -> TokenStream {
    spell_out_for_host(tokens, |group| !mark::changes(group) && !destructors::changes(group))
}

/// A `#[kernel]` outside any module gets one of its own, so that on the host too it sees only the prelude.
///
/// `block` is the function's block as [`for_host`] gives it.
pub fn bare(options: &TokenStream, mut function: ItemFn, block: &TokenStream) -> syn::Result<TokenStream> {
    let (name, mark) = (function.sig.ident.clone(), mark::option(""));
    // With no file to read, this may as well be a kernel of a file module, whose helpers must stay in sight.
    if proc_macro::Span::call_site().local_file().is_none_or(|path| path.as_os_str().is_empty())
        && Mode::current() == Mode::Check
    {
        return Ok(quote!(#[::hipr::kernel(#mark #options)] #function));
    }
    let rules = rules::check(quote!(#options #function), rules::Reach::BareKernel);
    let visibility = std::mem::replace(&mut function.vis, parse_quote!(pub));
    let function = with_block(&function, block);
    let items = destructors::guard(quote! {
        #[allow(unused_imports)]
        use ::hipr::prelude::*;

        #[::hipr::kernel(#mark #options)]
        #function
    });
    let images = matches!(Mode::current(), Mode::Build | Mode::Check)
        .then(|| Unit::of_tokens(&name, spell_out(items.clone()), true).embed(rules, true));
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
