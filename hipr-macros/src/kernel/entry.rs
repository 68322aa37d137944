//! Generates the code that runs a kernel's body. It is the same for the CPU device and for a GPU.

use hipr_compiler::Mode;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ConstParam, GenericParam, Visibility, parse_quote};

use super::Kernel;
use crate::fragments::with_body;
use crate::module;
use crate::param::own_variable;

impl Kernel {
    /// Returns the kernel's [home](Self::home) module. Its `Entry` type names the kernel, and its `Instance` trait is
    /// implemented for each set of generic arguments that the kernel is built for.
    pub(super) fn home_module(&self, mode: Mode) -> TokenStream {
        let unbounded: Vec<_> = (self.generics.params.iter())
            .filter_map(|param| match param {
                GenericParam::Type(param) => Some(param.ident.to_token_stream()),
                GenericParam::Const(ConstParam { ident, ty, .. }) => Some(quote!(const #ident: #ty)),
                GenericParam::Lifetime(_) => None,
            })
            .collect();
        let types = self.generics.type_params().map(|param| &param.ident);
        let visibility = if module::is_named_by_compiler() { &parse_quote!(pub) } else { &self.function.vis };
        let is_unlisted = self.is_unlisted();
        let home = self.home();
        let name = self.name().unraw();
        let placeholders: Vec<_> = (self.generics.type_params().map(|param| &param.ident))
            .chain(self.generics.const_params().map(|param| &param.ident))
            .map(|name| format!("`{name} = {{{name}}}`"))
            .collect();
        let message = format!("kernel `{name}` was not built for {}", placeholders.join(", "));
        let docs = if placeholders.is_empty() || is_unlisted {
            quote!(#[doc(hidden)])
        } else {
            let doc = format!("What generic code needs to launch the kernel `{name}`.");
            quote!(#[doc = #doc])
        };
        let arguments = self.arguments();
        let handle = matches!(mode, Mode::Build | Mode::Check).then(|| {
            // The `PhantomData` parameter keeps `instantiate!` from pairing this trait with another kernel's `Entry`.
            quote!(
                #[doc(hidden)]
                fn kernel(_: ::core::marker::PhantomData<Entry<#arguments>>) -> &'static ::hipr::__private::Kernel;
            )
        });
        // `Listed` is the trait that each instance implements.
        let (listed, other) = match is_unlisted {
            true => (
                quote!(Listed),
                quote! {
                    /// This holds for all arguments, since the build finds the instances.
                    pub trait Instance<#(#unbounded),*> {}
                    impl<#(#unbounded),*> Instance<#arguments> for () {}
                },
            ),
            false => (
                quote!(Instance),
                quote!(
                    #[doc(hidden)]
                    pub use self::Instance as Listed;
                ),
            ),
        };
        quote! {
            #docs
            #visibility mod #home {
                #[doc(hidden)]
                pub struct Entry<#(#unbounded),*>(::core::marker::PhantomData<fn() -> (#(#types,)*)>);

                #[doc(hidden)]
                pub const IS_UNLISTED: ::core::primitive::bool = #is_unlisted;

                /// `(): Instance<..>` holds for the arguments that the kernel was built for. Only hipr's macros
                /// may implement it.
                #[allow(clippy::missing_safety_doc)]
                #[diagnostic::on_unimplemented(
                    message = #message,
                    label = "no such instance",
                    note = "add it to the kernel's `instances(..)`, or from another crate use `hipr::instantiate!`"
                )]
                pub unsafe trait #listed<#(#unbounded),*> { #handle }
                #other
            }
        }
    }

    /// Returns the `impl` of `hipr::__abi::Entry` for the kernel. That holds its signature, and a `run` that decodes
    /// the arguments from a launch's words and calls the user's function.
    pub(super) fn entry(&self) -> TokenStream {
        let mut function = self.function.clone();
        function.vis = Visibility::Inherited;
        function
            .attrs
            .retain(|attribute| !["doc", "inline", "deprecated"].iter().any(|name| attribute.path().is_ident(name)));
        let function = with_body(&function, &self.body);

        let name = self.name();
        let home = self.home();
        let arguments = self.arguments();
        let (params, _, bounds) = self.generics.split_for_impl();
        let text = name.unraw().to_string();
        let block = self.options.block();
        let [min_blocks, stack] =
            [self.options.min_blocks.as_ref(), self.options.stack.as_ref().map(|(_, bytes)| bytes)]
                .map(|option| option.map_or(quote!(0), ToTokens::to_token_stream));
        let promise = self.options.stack.as_ref().map(|(keyword, _)| promise(*keyword));
        let (uninit_shared, fma) = (self.options.uninit_shared, self.options.fma);
        let described = self.params.iter().map(|(name, param)| param.describe(&name.unraw().to_string()));
        let decoders = self.params.iter().map(|(_, param)| param.item("decode"));
        // An `unsafe fn` gets an extra parameter that takes no words, so that its image matches only the signature of
        // an `unsafe` launcher.
        let unsafety = self.function.sig.unsafety.map(|_| {
            quote!(::hipr::__abi::Parameter {
                name: "unsafe",
                shape: ::hipr::__abi::Shape::Bits(0),
                layout: ::hipr::__abi::Layout::NONE,
            })
        });
        let start = own_variable("start");
        let words = own_variable("words");
        // An attribute such as `target_feature` could make a kernel unsafe to call with no `unsafe` in its source.
        // Coercing the kernel to a safe function pointer refuses that.
        let blanks = self.params.iter().map(|(_, param)| match param.as_closure() {
            Some(closure) => quote!(<#closure as ::hipr::Closure>::Function),
            None => quote!(_),
        });
        let function_arguments = self.function_arguments();
        let is_safe = unsafety.is_none().then(|| quote!(let _: fn(#(#blanks),*) = #name::<#function_arguments>;));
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
                        fma: #fma,
                        parameters: &[#(#described,)* #unsafety],
                    };

                #[inline(always)]
                unsafe fn run(#start: *const ::core::primitive::u64) {
                    #[inline(always)]
                    #[allow(clippy::too_many_arguments, clippy::needless_pass_by_value)]
                    #function

                    #is_safe
                    unsafe {
                        let #words = &mut ::hipr::__abi::Words::new(&#start);
                        #name::<#function_arguments>(#(#decoders(#words)),*)
                    }
                }
            }
        }
    }

    /// Returns a function that has a variable for each parameter. The compiler reads the variables' types from debug
    /// information, to compare the host's definitions with a GPU's.
    ///
    /// Only a comparison needs the function. A generic kernel always has it, since another crate may make the instance
    /// that is compared.
    fn parameter_types(&self) -> Option<TokenStream> {
        if self.generics.params.is_empty() && !hipr_compiler::is_comparing() {
            return None;
        }
        let home = self.home();
        let arguments = self.arguments();
        let (params, _, bounds) = self.generics.split_for_impl();
        let variables = self.params.iter().map(|(name, param)| {
            let kind = param.kind();
            quote!(let #name: *const #kind = ::core::ptr::null(); let _ = #name;)
        });
        Some(quote! {
            impl #params #home::Entry<#arguments> #bounds {
                #[doc(hidden)]
                pub fn __parameters<__Instance>() { #(#variables)* }
            }
        })
    }
}

/// Returns an `unsafe` block with the span of the `unsafe` keyword in a kernel's options. Lints take the block for the
/// user's own, so `forbid(unsafe_code)` refuses the option.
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
