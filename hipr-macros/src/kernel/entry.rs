//! The part of a kernel that runs: the same on the host, for the CPU device, and on a GPU.

use hipr_compiler::Mode;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ConstParam, GenericParam, Visibility};

use super::{Kernel, with_block};
use crate::param::own_variable;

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
            // The argument keeps `instantiate!` from pairing this trait with another kernel's entry.
            let arguments = self.arguments();
            quote!(
                #[doc(hidden)]
                fn kernel(_: ::core::marker::PhantomData<Entry<#arguments>>) -> &'static ::hipr::__private::Kernel;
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
        let body = with_block(&body, &self.block);

        let (name, home, arguments) = (self.name(), self.home(), self.arguments());
        let (params, _, bounds) = self.generics.split_for_impl();
        let (text, block) = (name.unraw().to_string(), self.options.block());
        let [min_blocks, stack] =
            [self.options.min_blocks.as_ref(), self.options.stack.as_ref().map(|(_, bytes)| bytes)]
                .map(|option| option.map_or(quote!(0), ToTokens::to_token_stream));
        let promise = self.options.stack.as_ref().map(|(keyword, _)| promise(*keyword));
        let uninit_shared = self.options.uninit_shared;
        let described = self.params.iter().map(|(name, param)| param.describe(&name.unraw().to_string()));
        let decoders = self.params.iter().map(|(_, param)| param.item("decode"));
        // A parameter of no words, so that only an `unsafe` launcher agrees with the image of an `unsafe fn`.
        let unsafety = self.function.sig.unsafety.map(|_| {
            quote!(::hipr::__abi::Parameter {
                name: "unsafe",
                shape: ::hipr::__abi::Shape::Bits(0),
                layout: ::hipr::__abi::Layout::NONE,
            })
        });
        let (start, words) = (own_variable("start"), own_variable("words"));
        // An attribute such as `target_feature` could make a kernel unsafe to call with no `unsafe` in its source.
        let blanks = self.params.iter().map(|_| quote!(_));
        let is_safe = unsafety.is_none().then(|| quote!(let _: fn(#(#blanks),*) = #name::<#arguments>;));
        let types = self.parameter_types();
        quote! {
            #promise
            #types

            unsafe impl #params ::hipr::__abi::Entry for #home::Entry<#arguments> #bounds {
                const SIGNATURE: ::hipr::__abi::Signature =
                    ::hipr::__abi::Signature {
                        name: #text,
                        block: #block,
                        min_blocks: #min_blocks,
                        stack: #stack,
                        uninit_shared: #uninit_shared,
                        parameters: &[#(#described,)* #unsafety],
                    };

                #[inline(always)]
                unsafe fn run(#start: *const ::core::primitive::u64) {
                    #[inline(always)]
                    #[allow(clippy::too_many_arguments, clippy::needless_pass_by_value)]
                    #body

                    #is_safe
                    unsafe {
                        let #words = &mut ::hipr::__abi::Words::new(&#start);
                        #name::<#arguments>(#(#decoders(#words)),*)
                    }
                }
            }
        }
    }

    /// A function whose debug information shows the compiler each parameter's type.
    ///
    /// A generic kernel always has it, since another crate may make the instance that is compared.
    fn parameter_types(&self) -> Option<TokenStream> {
        if self.generics.params.is_empty() && !hipr_compiler::is_comparing() {
            return None;
        }
        let (home, arguments, (params, _, bounds)) = (self.home(), self.arguments(), self.generics.split_for_impl());
        let variables = self.params.iter().map(|(name, param)| {
            let kind = param.kind();
            quote!(let #name: *const #kind = ::core::ptr::null(); let _ = #name;)
        });
        Some(quote! {
            #[allow(non_snake_case)]
            impl #params #home::Entry<#arguments> #bounds {
                #[doc(hidden)]
                pub fn __parameters<__Instance>() { #(#variables)* }
            }
        })
    }
}

/// An `unsafe` block that lints take for the user's own, so that `forbid(unsafe_code)` refuses an unsafe option.
fn promise(keyword: Span) -> TokenStream {
    let block = quote_spanned!(keyword=> unsafe { __promise() });
    quote! {
        #[allow(clippy::undocumented_unsafe_blocks)]
        const _: () = {
            const unsafe fn __promise() {}
            #block
        };
    }
}
