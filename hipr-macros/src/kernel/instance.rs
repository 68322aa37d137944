//! Generates an instance, which is a kernel with its generic arguments chosen. In the device build it is two exported
//! symbols, and on the host a handle to the module's images.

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

/// Expands `hipr::instantiate!(library::kernel<Type>, ..)`.
pub fn instantiate(input: TokenStream) -> syn::Result<TokenStream> {
    // The compiler exports an instance from a slice of a crate by `instantiate!("symbol" Entry)`.
    let mut tokens = input.clone().into_iter();
    if let Some(symbol) = tokens.next().and_then(|first| syn::parse2::<LitStr>(first.into()).ok())
        && hipr_compiler::is_slice()
    {
        let entry = tokens.collect();
        return Ok(match hipr_compiler::is_comparing() {
            true => parameters(&entry, &symbol.value()),
            false => export(&entry, &symbol.value(), &quote!(false)),
        });
    }
    let parser = |input: ParseStream<'_>| {
        // Each module around the call has put its mark, `__in_module = "..",`, in front of the paths.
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
            let span = path.span();
            let spelling = mangle(path.to_token_stream());
            let last = path.segments.last_mut().expect("a path has a segment");
            let PathArguments::AngleBracketed(generics) = std::mem::take(&mut last.arguments) else {
                return Err(Error::new(span, "expected a generic kernel and its arguments, as in `scale<Metres>`"));
            };
            let arguments = generics.args.to_token_stream();
            Ok(expand(&path.to_token_stream(), &arguments, &spelling, span, Mode::current()))
        })
        .collect()
}

/// Returns the items of one instance, whose errors are shown at `span`. `home` is the path of the kernel's home module,
/// `arguments` are the generic arguments, and `name` becomes the instance's symbol.
pub fn expand(home: &TokenStream, arguments: &TokenStream, name: &str, span: Span, mode: Mode) -> TokenStream {
    let entry = quote!(#home::Entry<#arguments>);
    let symbol = symbol(name);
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
        let handle = (mode == Mode::Check).then(|| {
            quote! {
                unsafe impl #home::Listed<#arguments> for () {
                    fn kernel(_: ::core::marker::PhantomData<#entry>) -> &'static ::hipr::__private::Kernel {
                        ::core::unreachable!()
                    }
                }
            }
        });
        let parameters = (!hipr_compiler::is_slice()).then(|| parameters(&entry, &symbol));
        return quote!(#handle #parameters);
    }
    match mode {
        Mode::DeviceDependency => TokenStream::new(),
        Mode::DeviceRoot => {
            let export = export(&entry, &symbol, &quote!(#home::IS_UNLISTED));
            quote!(#check #export)
        }
        Mode::Build | Mode::Check => {
            // An editor may expand a kernel with no module around it, so in a check each instance defines its own
            // `__HIPR_MODULE`.
            let no_images = (mode == Mode::Check).then(module::without_images);
            let symbol = Literal::c_string(&CString::new(symbol).expect("a symbol holds no NUL"));
            quote! {
                #check
                unsafe impl #home::Listed<#arguments> for () {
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

/// Returns the two symbols by which a device build gives the compiler the instance `entry`.
fn export(entry: &TokenStream, symbol: &str, is_unlisted: &TokenStream) -> TokenStream {
    let (run, descriptor) = (format!("hipr_run_{symbol}"), format!("hipr_descriptor_{symbol}"));
    quote! {
        const _: () = {
            #[unsafe(export_name = #run)]
            unsafe extern "C" fn __run(__words: *const ::core::primitive::u64) {
                unsafe { <#entry as ::hipr::__abi::Entry>::run(__words) }
            }

            #[unsafe(export_name = #descriptor)]
            static __DESCRIPTOR: ::hipr::__abi::Descriptor = ::hipr::__abi::Descriptor {
                is_unlisted: #is_unlisted as _,
                ..<#entry as ::hipr::__abi::Entry>::SIGNATURE.descriptor(::core::cfg!(debug_assertions))
            };
        };
    }
}

/// Returns what a comparison has in place of an instance: code for only the function that lists its parameters' types.
/// The name of `tag` tells the compiler which instance that function belongs to.
fn parameters(entry: &TokenStream, symbol: &str) -> TokenStream {
    let tag = format_ident!("__hipr_instance_{symbol}");
    quote! {
        const _: () = {
            struct #tag;
            #[used]
            static __PARAMETERS: fn() = <#entry>::__parameters::<#tag>;
        };
    }
}

/// Turns a path with generic arguments into a name for a symbol. Each bracket and comma becomes a letter, so that
/// different instances get different names.
fn mangle(tokens: TokenStream) -> String {
    let text = tokens.to_string().replace(char::is_whitespace, "");
    text.replace("::", "__").replace(['<', '[', '('], "_L").replace(['>', ']', ')'], "_R").replace([',', ';'], "_C")
}

/// Returns `name` as a C identifier, since PTX allows no other symbols. Any other character is escaped as `_uHEX_`.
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
