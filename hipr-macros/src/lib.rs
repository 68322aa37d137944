//! The macros of hipr. Use them through that crate, which documents them.
//!
//! Every macro runs twice over the same source: in the host build, and again inside the device build that the host
//! build starts. Both sides therefore get their entry points from the same macro code, and cannot drift apart.
//!
//! Generated code avoids `allow` of rustc's lints, since that is an error in a crate that forbids the lint. It has
//! the macro's own spans instead, which most lints pass over.
//!
//! | Module | Job |
//! |---|---|
//! | `kernel` | `#[kernel]` and `instantiate!` |
//! | `module` | `#[module]`, `module_file!`, `#[device]` and `find_instances!`, which start device builds. Begin here to follow a build |
//! | `closure` | `closure!` |
//! | `derive` | `#[derive(DeviceCopy)]` and `#[derive(KernelArgs)]` |
//! | `print` | `println!` for kernels |
//! | `fragments` | Keeps the fragments of `macro_rules!` whole when their tokens are rebuilt or printed |
//! | `param` | The code that is generated for each parameter of a kernel |
//! | `tokens` | Small utilities for token trees |

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the re-exports in `hipr` carry the docs, whose examples need that crate")]

mod closure;
mod derive;
mod fragments;
mod kernel;
mod module;
mod param;
mod print;
mod tokens;

use fragments::spell_out;
use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(kernel::expand(spell_out(options.into()), item.into()))
}

#[proc_macro_attribute]
pub fn module(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(module::inline(options.into(), item.into()))
}

#[proc_macro]
pub fn module_file(input: TokenStream) -> TokenStream {
    finish(module::file(input.into()))
}

#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(module::item(&options.into(), item.into()))
}

#[proc_macro]
pub fn closure(input: TokenStream) -> TokenStream {
    finish(closure::expand(spell_out(input.into())))
}

#[proc_macro]
pub fn find_instances(input: TokenStream) -> TokenStream {
    finish(module::find_instances(&input.into()))
}

#[proc_macro]
pub fn instantiate(input: TokenStream) -> TokenStream {
    finish(kernel::instantiate(spell_out(input.into())))
}

#[proc_macro]
pub fn println(input: TokenStream) -> TokenStream {
    finish(print::expand(spell_out(input.into())))
}

#[proc_macro_derive(DeviceCopy)]
pub fn device_copy(item: TokenStream) -> TokenStream {
    finish(syn::parse2(spell_out(item.into())).and_then(|item| derive::device_copy(&item)))
}

#[proc_macro_derive(KernelArgs)]
pub fn kernel_args(item: TokenStream) -> TokenStream {
    finish(syn::parse2(spell_out(item.into())).and_then(|item| derive::kernel_args(&item)))
}

/// Returns a macro's expansion, or its error as a `compile_error!`.
fn finish(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}
