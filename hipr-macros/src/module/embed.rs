//! Calls the compiler, and turns its answer into items of the module.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use hipr_compiler::{Build, Mode, Request};
use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, LitBool};

use super::hygiene::Hygiene;
use super::print::Printed;
use crate::param::generated_at;
use crate::tokens::is_ident;

/// A module, ready for the compiler.
pub struct Unit {
    name: String,
    source: Source,
    /// Where an error goes that has no better place.
    span: Span,
    is_bare: bool,
}

enum Source {
    Tokens(TokenStream),
    /// A few words that lead rustc to the module's own files, and the path that they give the module.
    Files {
        root: String,
        path: String,
    },
}

impl Unit {
    /// An inline module, or with `is_bare` the items around a kernel on its own.
    pub fn of_tokens(name: &Ident, tokens: TokenStream, is_bare: bool) -> Self {
        Self { name: name.unraw().to_string(), source: Source::Tokens(tokens), span: name.span(), is_bare }
    }

    pub fn of_files(name: &str, root: String, path: String) -> Self {
        Self { name: name.to_owned(), source: Source::Files { root, path }, span: Span::call_site(), is_bare: false }
    }

    /// The items that the module's kernels refer to. They are there after an error too, so that it is the
    /// only one the user sees.
    pub fn embed(&self, rules: syn::Result<()>, has_kernels: bool) -> TokenStream {
        let outcome = match rules {
            Err(error) => Err(error.into_compile_error()),
            Ok(()) if has_kernels && Mode::current() == Mode::Build => self.ask_or_compile(),
            Ok(()) if hipr_compiler::is_comparing() => {
                let marker = Ident::new(&self.marker(), Span::call_site());
                Err(quote!(fn #marker() { #marker() }))
            }
            Ok(()) => Err(TokenStream::new()),
        };
        outcome.unwrap_or_else(with_no_images)
    }

    /// Goes on from [`embed`](Self::embed) with rustc's answer on hygiene.
    pub fn resume(answer: TokenStream) -> syn::Result<TokenStream> {
        // Only a build asks the question. A comparison that compiled modules would start comparisons without end.
        if Mode::current() != Mode::Build {
            return Err(Error::new(Span::call_site(), "`#[hipr::module]` takes no options"));
        }
        let parser = |input: ParseStream<'_>| {
            let (classes, name, is_bare, tokens): (Group, Ident, LitBool, Group) =
                (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
            let unit = Self::of_tokens(&name, tokens.stream(), is_bare.value);
            let hygiene = Hygiene::of(tokens.stream())?.answered(classes.stream())?;
            Ok(unit.compile(&hygiene).unwrap_or_else(with_no_images))
        };
        parser.parse2(answer)
    }

    fn ask_or_compile(&self) -> Result<TokenStream, TokenStream> {
        let Source::Tokens(tokens) = &self.source else { return self.compile(&Hygiene::default()) };
        let hygiene = Hygiene::of(tokens.clone()).map_err(Error::into_compile_error)?;
        if !hygiene.matters() {
            return self.compile(&hygiene);
        }
        let (name, is_bare) = (Ident::new_raw(&self.name, self.span), self.is_bare);
        Ok(hygiene.ask(quote!(#name #is_bare { #tokens })))
    }

    /// The name by which the compiler finds this module among all the code of the host's crate.
    fn marker(&self) -> String {
        let (mut hasher, place) = (DefaultHasher::new(), self.span.unwrap());
        (place.file(), place.line(), place.column()).hash(&mut hasher);
        if let Source::Tokens(tokens) = &self.source {
            // The spaces between tokens depend on which macros have passed them on.
            tokens.to_string().split_whitespace().collect::<String>().hash(&mut hasher);
        }
        format!("__HIPR_MARKER_{:X}", hasher.finish())
    }

    fn compile(&self, hygiene: &Hygiene) -> Result<TokenStream, TokenStream> {
        let (source, module, printed) = match &self.source {
            Source::Files { root, path } => (root.clone(), path.clone(), None),
            Source::Tokens(tokens) => {
                let printed = Printed::new(tokens.clone(), self.span, hygiene);
                printed.check_places().map_err(Error::into_compile_error)?;
                (printed.text.clone(), if self.is_bare { String::new() } else { self.name.clone() }, Some(printed))
            }
        };
        let file = self.span.unwrap().file();
        let request = Request {
            name: self.name.clone(),
            source,
            // Under the name of the file that it leads to, a root would seem to include itself.
            path: PathBuf::from(if printed.is_some() { file.clone() } else { format!("{file}.root") }),
            module,
            marker: self.marker(),
            macro_crates: printed.iter().flat_map(|printed| printed.macro_crates.clone()).collect(),
            helper: env!("HIPR_HELPER").into(),
        };
        match hipr_compiler::build(&request) {
            Ok(build) => items(&build, &file, printed.map_or(0, |printed| printed.line_offset))
                .map_err(|error| error.into_compile_error()),
            Err(error) => Err(self.report(&error, &request.path, printed.as_ref())),
        }
    }

    fn report(&self, error: &hipr_compiler::Error, path: &Path, printed: Option<&Printed>) -> TokenStream {
        let place = error.location.as_ref().and_then(|(file, line, column)| {
            printed.filter(|_| file == path).and_then(|printed| printed.span_at(*line, *column))
        });
        let message = match (&error.location, place) {
            (Some((file, line, column)), None) => format!("{}:{line}:{column}: {}", file.display(), error.message),
            _ => error.message.clone(),
        };
        let span = place.or_else(|| self.kernel_span(error.symbol.as_deref()?)).unwrap_or(self.span);
        if !error.rejected_by_rustc {
            return Error::new(span, message).into_compile_error();
        }
        if self.is_bare && message.contains("in this scope") {
            let help = "a kernel on its own sees only hipr's prelude and the device dependencies; to use items of \
                        your own, put them and the kernel in a `#[hipr::module]`";
            return Error::new(span, help).into_compile_error();
        }
        // The host build is about to find most such errors, and say them better. A constant that is only
        // evaluated during code generation stays silent unless the host build found none.
        let message = format!("this does not compile for the GPU: {message}");
        quote_spanned! {generated_at(span)=>
            const _: () = {
                fn device_build<T>() {
                    const { ::core::panic!("{}", #message) }
                }
                #[used]
                static FAILED: fn() = device_build::<()>;
            };
        }
    }

    /// The name of the function that `symbol` is an instance of.
    fn kernel_span(&self, symbol: &str) -> Option<Span> {
        fn search(tokens: TokenStream, symbol: &str) -> Option<Span> {
            let tokens: Vec<_> = tokens.into_iter().collect();
            tokens.windows(2).find_map(|pair| match pair {
                [keyword, name] if is_ident(keyword, "fn") && symbol.split("__").any(|part| is_ident(name, part)) => {
                    Some(name.span())
                }
                [_, proc_macro2::TokenTree::Group(group)] => search(group.stream(), symbol),
                _ => None,
            })
        }
        let Source::Tokens(tokens) = &self.source else { return None };
        search(tokens.clone(), symbol)
    }
}

/// The module of a build that made no images.
pub fn without_images() -> TokenStream {
    module_static(&quote!(::hipr::__private::Module::new(&[])), &quote!(None))
}

fn with_no_images(errors: TokenStream) -> TokenStream {
    errors.into_iter().chain(without_images()).collect()
}

fn module_static(images: &TokenStream, layouts: &TokenStream) -> TokenStream {
    quote! {
        #[allow(dead_code)]
        static __HIPR_MODULE: ::hipr::__abi::Built<::hipr::__private::Module> =
            unsafe { ::hipr::__abi::Built::new(#images, ::core::option::Option::#layouts) };
    }
}

/// What lets the kernels of a nested `mod` find their module's images.
pub fn inherit() -> TokenStream {
    // A comparison needs the tokens of the real build, to find a nested module by its marker.
    if !(Mode::current() == Mode::Build || Mode::current() == Mode::Check && hipr_compiler::is_comparing()) {
        return TokenStream::new();
    }
    // A glob gives way to the items of a `#[hipr::module]` that is nested in another.
    quote! {
        mod __hipr_inherited {
            #[allow(unused_imports)]
            pub(super) use super::super::__HIPR_MODULE;
        }
        #[allow(unused_imports)]
        use __hipr_inherited::*;
    }
}

fn items(build: &Build, file: &str, line_offset: usize) -> syn::Result<TokenStream> {
    let text = |path: &Path| {
        let refusal = || Error::new(Span::call_site(), format!("hipr needs paths in UTF-8, unlike {}", path.display()));
        path.to_str().map(str::to_owned).ok_or_else(refusal)
    };
    let images = build.images.iter().map(|image| text(&image.path)).collect::<syn::Result<Vec<_>>>()?;
    let watched = build.watched_files.iter().map(|path| text(path)).collect::<syn::Result<Vec<_>>>()?;
    let (variables, line_offset) = (&build.watched_variables, line_offset as u32);
    let built = build
        .layouts
        .iter()
        .map(|hipr_compiler::Layouts { symbol, vendor, parameters }| quote!((#symbol, #vendor, &[#(#parameters),*])));
    // With no targets there was no device build to agree with.
    let built = if images.is_empty() { quote!(None) } else { quote!(Some(&[#(#built),*])) };
    let images =
        quote!(::hipr::__private::Module::new(&[#(::core::include_bytes!(#images)),*]).at(#file, #line_offset));
    let module = module_static(&images, &built);
    Ok(quote! {
        #module
        // Naming them is what puts them in the list of things that make cargo rebuild this crate.
        const _: () = {
            #(let _ = ::core::include_bytes!(#watched);)*
            #(let _ = ::core::option_env!(#variables);)*
        };
    })
}
