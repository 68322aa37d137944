//! The part of a kernel that runs: the same on the host, for the CPU device, and on a GPU.

use hipr_compiler::Mode;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{ConstParam, GenericParam, Visibility};

use super::Kernel;

impl Kernel {
    pub(super) fn home_module(&self, mode: Mode) -> TokenStream {
        let unbounded: Vec<_> = (self.generics.params.iter())
            .filter_map(|param| match param {
                GenericParam::Type(param) => Some(param.ident.to_token_stream()),
                GenericParam::Const(ConstParam { ident, ty, .. }) => Some(quote!(const #ident: #ty)),
                GenericParam::Lifetime(_) => None,
            })
            .collect();
        let types = self.generics.type_params().map(|param| &param.ident);
        let (visibility, home, name) = (&self.function.vis, self.home(), self.name().unraw());
        let placeholders: Vec<_> = (self.generics.type_params().map(|param| &param.ident))
            .chain(self.generics.const_params().map(|param| &param.ident))
            .map(|name| format!("`{name} = {{{name}}}`"))
            .collect();
        let message = format!("kernel `{name}` was not built for {}", placeholders.join(", "));
        let docs = if placeholders.is_empty() {
            quote!(#[doc(hidden)])
        } else {
            let doc = format!("What generic code needs to launch the kernel `{name}`.");
            quote!(#[doc = #doc])
        };
        let handle = matches!(mode, Mode::Build | Mode::Check).then(|| {
            quote!(
                #[doc(hidden)]
                fn kernel() -> &'static ::hipr::__private::Kernel;
            )
        });
        quote! {
            #docs
            #[allow(non_snake_case)]
            #visibility mod #home {
                #[doc(hidden)]
                pub struct Entry<#(#unbounded),*>(::core::marker::PhantomData<fn() -> (#(#types,)*)>);

                /// `(): Instance<..>` holds for the arguments that the kernel was built for. Only hipr's macros
                /// may implement it.
                #[allow(clippy::missing_safety_doc)]
                #[diagnostic::on_unimplemented(
                    message = #message,
                    label = "no such instance",
                    note = "add it to the kernel's `instances(..)`, or from another crate use `hipr::instantiate!`"
                )]
                pub unsafe trait Instance<#(#unbounded),*> { #handle }
            }
        }
    }

    pub(super) fn entry(&self) -> TokenStream {
        let mut body = self.function.clone();
        body.vis = Visibility::Inherited;
        body.attrs
            .retain(|attribute| !["doc", "inline", "deprecated"].iter().any(|name| attribute.path().is_ident(name)));

        let (name, home, arguments) = (self.name(), self.home(), self.arguments());
        let (params, _, bounds) = self.generics.split_for_impl();
        let (text, block) = (name.unraw().to_string(), self.options.block());
        let [min_blocks, stack] = [&self.options.min_blocks, &self.options.stack]
            .map(|option| option.as_ref().map_or(quote!(0), ToTokens::to_token_stream));
        let uninit_shared = self.options.uninit_shared;
        let described = self.params.iter().map(|(name, param)| param.describe(&name.unraw().to_string()));
        let decoders = self.params.iter().map(|(_, param)| param.item("decode"));
        quote! {
            unsafe impl #params ::hipr::__abi::Entry for #home::Entry<#arguments> #bounds {
                const SIGNATURE: ::hipr::__abi::Signature =
                    ::hipr::__abi::Signature {
                        name: #text,
                        block: #block,
                        min_blocks: #min_blocks,
                        stack: #stack,
                        uninit_shared: #uninit_shared,
                        parameters: &[#(#described),*],
                    };

                #[inline(always)]
                unsafe fn run(__words: *const ::core::primitive::u64) {
                    #[inline(always)]
                    #[allow(clippy::too_many_arguments, clippy::needless_pass_by_value)]
                    #body

                    unsafe {
                        let __words = &mut ::hipr::__abi::Words::new(&__words);
                        #name::<#arguments>(#(#decoders(__words)),*)
                    }
                }
            }
        }
    }
}
