//! `#[hipr::module]` and `module_file!`, where every device build starts.
//!
//! A module is what gets compiled for the GPUs. It has one of three forms: an inline `mod` ([`inline`]), a file
//! ([`file()`]), or the `mod` that wraps a *bare* kernel, which is one outside any module ([`bare`]). In the host
//! build, each form goes through these steps:
//!
//! 1. [`rules`] refuses the `cfg`s that would mean something else on a GPU, and finds paths that leave the module.
//! 2. [`Unit::embed`] calls the compiler, and returns a static that holds the images. Read [`embed`] next.
//!
//! The macro also rewrites the items of an inline module or a bare kernel: [`mark`] tells each kernel that it is in a
//! module, [`destructors`] adds an early return to each `fn drop`, and [`surroundings`] gives a bare kernel its imports.
//!
//! Marked items ([`item`]) and closures are not compiled by themselves. [`site`] shows them to the compiler, and
//! [`instances`] embeds the kernels that it finds for the crate as a whole.

mod destructors;
mod embed;
mod file;
mod hygiene;
mod instances;
mod mark;
mod print;
mod rules;
mod site;
mod surroundings;

pub use hipr_compiler::Kind;
use hipr_compiler::Mode;
use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, ItemFn, parse_quote};

use crate::fragments::{spell_out, spell_out_for_host, with_body};
use crate::param::respan;
use crate::tokens::{flatten, is_ident, refill};
pub use destructors::add_early_returns;
use embed::Unit;
pub use embed::without_images;
pub use file::{enclosing_file, file};
pub use hygiene::context;
pub use instances::build as build_instances;
pub use mark::{ELSEWHERE, IN_MODULE};
pub use rules::check as check_cfgs;
pub use site::Site;

/// Expands `#[hipr::module] mod name { .. }`. In a host build, the module's items are followed by those that
/// [`Unit::embed`] returns.
///
/// This works on tokens and parses nothing, so that rustc is the one to report a syntax error inside the module, and an
/// editor keeps working around it.
pub fn inline(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    // The only options are internal ones, with which the code that `hygiene` generates calls this macro again.
    let mut rest = options.clone().into_iter();
    match rest.next() {
        Some(first) if is_ident(&first, hygiene::ANSWER) && hipr_compiler::is_surveying() => {
            return Site::resume(rest.collect());
        }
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
        let whole = quote!(#[::hipr::module] #keyword #name #braces);
        let unit = Unit::of_tokens(name, whole.clone(), false);
        items.extend(unit.embed(rules::leaves(source, 0), mark::has_kernels(body), whole));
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

/// Expands a `#[kernel]` that is outside any module, by wrapping it in a module of its own.
///
/// `body` is the function's body as [`for_host`] returns it. A kernel that `is_unlisted` has no instance for
/// the wrapper to build.
pub fn bare(
    options: &TokenStream,
    mut function: ItemFn,
    body: &TokenStream,
    is_unlisted: bool,
) -> syn::Result<TokenStream> {
    let name = function.sig.ident.clone();
    let mark = mark::option("");
    // An editor may not say which file this is. The kernel could then belong to a file module, whose other items a
    // wrapper would hide from it, so it is expanded in place.
    if proc_macro::Span::call_site().local_file().is_none_or(|path| path.as_os_str().is_empty())
        && Mode::current() == Mode::Check
    {
        return Ok(quote!(#[::hipr::kernel(#mark #options)] #function));
    }
    let visibility = std::mem::replace(&mut function.vis, parse_quote!(pub));
    let is_host = matches!(Mode::current(), Mode::Build | Mode::Check);
    // A GPU meets a bare kernel only in another module's files, whose images the host does not use for it.
    let elsewhere = (!is_host).then(|| Ident::new(ELSEWHERE, Span::call_site())).into_iter();
    let function = with_body(&function, body);
    let kernel = surroundings::from_wrapper(quote!(#[::hipr::kernel(#mark #(#elsewhere,)* #options)] #function));
    let imports = surroundings::imports(&name, &kernel);
    let items = destructors::add_early_returns(quote!(use ::hipr::prelude::*; #kernel));
    let module = format_ident!("__hipr_module_{}", name.unraw(), span = Span::call_site());
    let images = is_host.then(|| {
        let source = spell_out(items.clone());
        let whole = quote!(mod #module { #imports #source });
        Unit::of_tokens(&name, source.clone(), true).embed(rules::leaves(source, 0), !is_unlisted, whole)
    });
    let public = is_named_by_compiler().then(|| quote!(pub));
    let name = respan(&name);
    Ok(quote! {
        #public mod #module { #imports #items #images }

        #visibility use #module::#name;
    })
}

/// Whether the compiler may name this crate's kernels from outside, so that the modules around them must be public.
pub fn is_named_by_compiler() -> bool {
    hipr_compiler::is_slice() || matches!(Mode::current(), Mode::DeviceRoot | Mode::DeviceDependency)
}

/// Expands `#[hipr::device]`.
pub fn item(options: &TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "`#[hipr::device]` takes no options"));
    }
    let source = spell_out(item.clone());
    let error = rules::check(source.clone()).err().map(Error::into_compile_error);
    let site = Site::new(Span::call_site(), &source);
    let offer = site.offer(Kind::Item, quote!(#[::hipr::device] #source));
    let item = for_host(destructors::add_early_returns(item));
    Ok(quote!(#error #offer #item))
}

/// Expands `hipr::find_instances!()`.
pub fn find_instances(input: &TokenStream) -> syn::Result<TokenStream> {
    if !input.is_empty() {
        return Err(Error::new_spanned(input, "`find_instances!` takes nothing"));
    }
    Ok(instances::build(Span::call_site()))
}

fn not_a_module() -> Error {
    let message = "`#[hipr::module]` goes on `mod name { .. }`; in a module's own file write `hipr::module_file!();`";
    Error::new(Span::call_site(), message)
}
