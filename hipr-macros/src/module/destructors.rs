//! Has a module's destructors do nothing while a failure unwinds a kernel on the CPU device.
//!
//! A GPU runs none after a panic. On the CPU, one that panicked too would end the process.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;

use super::{is_ident, refill};

/// Starts each `drop` of an `impl Drop` with that test, in nested modules and `macro_rules!` too.
pub fn guard(tokens: TokenStream) -> TokenStream {
    guard_within(tokens, false)
}

fn guard_within(tokens: TokenStream, is_drop_impl: bool) -> TokenStream {
    let (mut guarded, mut heads_drop_impl) = (Vec::<TokenTree>::new(), false);
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            heads_drop_impl |= is_ident(&token, "for") && guarded.last().is_some_and(|last| is_ident(last, "Drop"));
            guarded.push(token);
            continue;
        };
        let is_body = group.delimiter() == Delimiter::Brace;
        let inside = match &*guarded {
            [.., name, TokenTree::Group(_)] if is_drop_impl && is_body && is_ident(name, "drop") => {
                quote!(if ::hipr::__abi::is_abandoned() { return; } #group)
            }
            _ => guard_within(group.stream(), is_body && std::mem::take(&mut heads_drop_impl)),
        };
        guarded.push(refill(group, inside));
    }
    guarded.into_iter().collect()
}
