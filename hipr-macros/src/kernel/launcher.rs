//! Generates the launcher: the host function that has the kernel's name, and returns a `Launch`.

use hipr_compiler::Mode;
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse_quote;

use super::Kernel;
use crate::param::{grid_state, own_variable};

impl Kernel {
    /// Returns the launcher, which takes an `impl Argument` for each parameter that the host passes.
    pub(super) fn launcher(&self, mode: Mode) -> TokenStream {
        let visibility = &self.function.vis;
        let name = self.name();
        if matches!(mode, Mode::DeviceRoot | Mode::DeviceDependency) {
            // The device build gets an empty function, so that a library's `pub use` of its kernel still resolves.
            return quote!(#visibility fn #name() {});
        }
        let home = self.home();
        let arguments = self.arguments();
        let unsafety = &self.function.sig.unsafety;
        let mut generics = self.generics.clone();
        if !generics.params.is_empty() {
            generics.make_where_clause().predicates.push(parse_quote!((): #home::Instance<#arguments>));
        }
        generics.params.insert(0, parse_quote!('launch));
        let (params, _, bounds) = generics.split_for_impl();
        let attributes = (self.function.attrs.iter())
            .filter(|attribute| ["doc", "allow", "deprecated"].iter().any(|name| attribute.path().is_ident(name)))
            .map(|attribute| &attribute.meta);
        let inputs = self.params.iter().filter(|(_, param)| !param.is_implicit()).map(|(name, param)| {
            let kind = param.kind();
            quote!(#name: impl ::hipr::Argument<'launch, #kind>)
        });
        let list = own_variable("arguments");
        let kernel = own_variable("kernel");
        let binds = self.params.iter().map(|(name, param)| param.bind(&quote!(#name), &quote!(&mut #list)));
        let grid = grid_state(self.params.iter().map(|(_, param)| param));
        quote! {
            #(#[#attributes])*
            #[inline]
            #[allow(clippy::too_many_arguments)]
            #visibility #unsafety fn #name #params(#(#inputs),*) -> ::hipr::Launch<'launch, #grid> #bounds {
                let mut #list = ::hipr::__private::Arguments::new();
                #(#binds)*
                let #kernel = <() as #home::Instance<#arguments>>::kernel(::core::marker::PhantomData);
                unsafe { ::hipr::Launch::new(#kernel, #list) }
            }
        }
    }
}
