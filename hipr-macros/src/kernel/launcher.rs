//! Generates the launcher: the host function that has the kernel's name, and returns a `Launch`.

use hipr_compiler::Mode;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{GenericParam, parse_quote};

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
        let unnamed = Vec::from_iter(generics.params.iter().skip(self.written_generics()).cloned());
        generics.params = generics.params.into_iter().take(self.written_generics()).collect();
        for closure in &self.closures {
            match generics.type_params_mut().find(|param| param.ident == *closure) {
                Some(param) if param.colon_token.is_some() => param.bounds.push(parse_quote!('launch)),
                Some(_) => generics.make_where_clause().predicates.push(parse_quote!(#closure: 'launch)),
                None => {}
            }
        }
        if !self.options.instances.is_empty() {
            generics.make_where_clause().predicates.push(parse_quote!((): #home::Instance<#arguments>));
        }
        generics.params.insert(0, parse_quote!('launch));
        let (params, _, bounds) = generics.split_for_impl();
        let attributes = (self.function.attrs.iter())
            .filter(|attribute| ["doc", "allow", "deprecated"].iter().any(|name| attribute.path().is_ident(name)))
            .map(|attribute| &attribute.meta);
        let inputs = self.params.iter().filter(|(_, param)| !param.is_implicit()).map(|(name, param)| {
            let kind = param.kind();
            let bounds = unnamed.iter().find_map(|unnamed| match unnamed {
                GenericParam::Type(unnamed) if param.as_closure() == Some(&unnamed.ident) => Some(&unnamed.bounds),
                _ => None,
            });
            match (param.as_closure(), bounds) {
                (_, Some(bounds)) => quote!(#name: impl #bounds + 'launch),
                (Some(closure), None) => quote!(#name: #closure),
                (None, None) => quote!(#name: impl ::hipr::Argument<'launch, #kind>),
            }
        });
        let list = own_variable("arguments");
        let kernel = own_variable("kernel");
        let binds = self.params.iter().map(|(name, param)| param.bind(&quote!(#name), &quote!(&mut #list)));
        let grid = grid_state(self.params.iter().map(|(_, param)| param));
        let find = self.find_kernel();
        quote! {
            #(#[#attributes])*
            #[inline]
            #[allow(clippy::too_many_arguments)]
            #visibility #unsafety fn #name #params(#(#inputs),*) -> ::hipr::Launch<'launch, #grid> #bounds {
                let #kernel = #find;
                let mut #list = ::hipr::__private::Arguments::new();
                #(#binds)*
                unsafe { ::hipr::Launch::new(#kernel, #list) }
            }
        }
    }

    /// Returns an expression for the `Kernel` that the launcher's generic arguments choose.
    fn find_kernel(&self) -> TokenStream {
        let (home, arguments) = (self.home(), self.arguments());
        if !self.is_unlisted() {
            return quote!(<() as #home::Instance<#arguments>>::kernel(::core::marker::PhantomData));
        }
        // The launcher cannot name the type of an `impl Closure`, so an inner function is given the closures to infer it.
        let (params, _, bounds) = self.generics.split_for_impl();
        let closures = self.params.iter().filter_map(|(name, param)| Some((name, param.as_closure()?)));
        let (values, types): (Vec<_>, Vec<_>) = closures.unzip();
        let given = self.generics.params.iter().enumerate().map(|(index, param)| match param {
            GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. })
                if index < self.written_generics() =>
            {
                quote!(#ident)
            }
            _ => quote!(_),
        });
        quote! {{
            fn __find #params(#(_: &#types),*) -> &'static ::hipr::__private::Kernel #bounds {
                ::hipr::__private::find_instance::<#home::Entry<#arguments>>()
            }
            __find::<#(#given),*>(#(&#values),*)
        }}
    }
}
