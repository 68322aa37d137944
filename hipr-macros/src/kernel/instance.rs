//! One kernel with its generic arguments chosen: an export on the device, a handle on the host.

use std::ffi::CString;
use std::fmt::Write;

use hipr_compiler::Mode;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Ident, LitStr, Path, PathArguments, Token};

use crate::module;
use crate::param::generated_at;

/// `hipr::instantiate!(library::kernel<Type>, ..)`.
pub fn instantiate(input: TokenStream) -> syn::Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let mut in_module = false;
        while input.peek(Ident) && input.peek2(Token![=]) {
            let _: (Ident, Token![=], LitStr, Token![,]) =
                (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
            in_module = true;
        }
        Ok((in_module, Punctuated::<Path, Token![,]>::parse_terminated(input)?))
    };
    let (in_module, paths) = parser.parse2(input)?;
    if !in_module && module::enclosing_file().is_none() {
        let message = "`instantiate!` goes in a `#[hipr::module]`, beside the types it uses";
        return Err(Error::new(Span::call_site(), message));
    }
    (paths.into_iter())
        .map(|mut path| {
            let (span, spelling) = (path.span(), words_of(path.to_token_stream()));
            let last = path.segments.last_mut().expect("a path has a segment");
            let PathArguments::AngleBracketed(generics) = std::mem::take(&mut last.arguments) else {
                return Err(Error::new(span, "expected a generic kernel and its arguments, as in `scale<Metres>`"));
            };
            let arguments = generics.args.to_token_stream();
            Ok(expand(&path.to_token_stream(), &arguments, &spelling, span, Mode::current()))
        })
        .collect()
}

/// The instance of the kernel whose module is `home`. Its errors are shown at `span`.
pub fn expand(home: &TokenStream, arguments: &TokenStream, name: &str, span: Span, mode: Mode) -> TokenStream {
    let (entry, symbol) = (quote!(#home::Entry<#arguments>), symbol(name));
    let signature = quote!(<#entry as ::hipr::__abi::Entry>::SIGNATURE);
    let built = match mode {
        Mode::Build => quote!(::hipr::__abi::Built::layouts(&__HIPR_MODULE)),
        _ => quote!(::core::option::Option::None),
    };
    let check = quote_spanned! {generated_at(span)=>
        const _: () = if let ::core::option::Option::Some(message) =
            ::hipr::__abi::Verdict::of(&#signature, #symbol, #built).message()
        {
            ::core::panic!("{}", message)
        };
    };
    if hipr_compiler::is_comparing() {
        // No code is generated for the kernel, only for the list of its types.
        let tag = format_ident!("__hipr_instance_{symbol}");
        let handle = (mode == Mode::Check).then(|| {
            quote! {
                unsafe impl #home::Instance<#arguments> for () {
                    fn kernel(_: ::core::marker::PhantomData<#entry>) -> &'static ::hipr::__private::Kernel {
                        ::core::unreachable!()
                    }
                }
            }
        });
        return quote! {
            #handle
            const _: () = {
                struct #tag;
                #[used]
                static __PARAMETERS: fn() = <#entry>::__parameters::<#tag>;
            };
        };
    }
    match mode {
        Mode::DeviceDependency => TokenStream::new(),
        Mode::DeviceRoot => {
            let (run, descriptor) = (format!("hipr_run_{symbol}"), format!("hipr_descriptor_{symbol}"));
            quote! {
                #check
                const _: () = {
                    #[unsafe(export_name = #run)]
                    unsafe extern "C" fn __run(__words: *const ::core::primitive::u64) {
                        unsafe { <#entry as ::hipr::__abi::Entry>::run(__words) }
                    }

                    #[unsafe(export_name = #descriptor)]
                    static __DESCRIPTOR: ::hipr::__abi::Descriptor = #signature.descriptor();
                };
            }
        }
        Mode::Build | Mode::Check => {
            // An editor may expand a kernel with no module around it, so a check brings its own.
            let no_images = (mode == Mode::Check).then(module::without_images);
            let symbol = Literal::c_string(&CString::new(symbol).expect("a symbol holds no NUL"));
            quote! {
                #check
                unsafe impl #home::Instance<#arguments> for () {
                    #[inline]
                    fn kernel(_: ::core::marker::PhantomData<#entry>) -> &'static ::hipr::__private::Kernel {
                        #no_images
                        static __KERNEL: ::hipr::__private::Kernel =
                            ::hipr::__private::Kernel::new::<#entry>(::hipr::__abi::Built::images(&__HIPR_MODULE), #symbol);
                        &__KERNEL
                    }
                }
            }
        }
    }
}

/// The identifiers and literals of `tokens`, joined, with each bracket and comma kept as a letter so that
/// different instances get different names.
fn words_of(tokens: TokenStream) -> String {
    let text = tokens.to_string().replace(char::is_whitespace, "");
    text.replace("::", "__").replace(['<', '[', '('], "_L").replace(['>', ']', ')'], "_R").replace([',', ';'], "_C")
}

/// `name` as a C identifier, which is all that PTX allows.
pub fn symbol(name: &str) -> String {
    name.chars().fold(String::new(), |mut symbol, character| {
        if character.is_ascii_alphanumeric() || character == '_' {
            symbol.push(character);
        } else {
            write!(symbol, "_u{:x}_", u32::from(character)).expect("a string takes any text");
        }
        symbol
    })
}
