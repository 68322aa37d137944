//! Calls the compiler on a module, and turns the result into items of that module.
//!
//! [`Unit::embed`] leads through these steps:
//!
//! 1. If a `macro_rules!` wrote part of the module, [`hygiene`](super::hygiene) may have to ask rustc which variables
//!    are distinct. The macro then returns that question, and goes on in [`Unit::resume`] when rustc has expanded it.
//! 2. [`Unit::compile`] prints the tokens as text with [`Printed`], and passes that to [`hipr_compiler::build`]. The
//!    build continues in `hipr-compiler/src/module.rs`.
//! 3. [`items`] writes the static `__HIPR_MODULE`, which includes the bytes of each image. If the build failed,
//!    [`Unit::report`] turns its error into one that rustc shows at the user's code.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use hipr_compiler::{Build, Mode, Request};
use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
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
    /// The span for an error that cannot be traced to a token or a kernel.
    span: Span,
    /// Whether the module is the wrapper around a bare kernel.
    is_bare: bool,
}

/// The form in which a module's source reaches the compiler.
enum Source {
    /// The tokens of an inline module or a bare kernel, which are printed as text.
    Tokens(TokenStream),
    /// A module in files of its own. `root` is a short crate root whose `#[path]` leads rustc to those files, and
    /// `path` is the module's path in that crate.
    Files { root: String, path: String },
}

impl Unit {
    /// An inline module, or if `is_bare` is set, the items of the wrapper around a bare kernel.
    pub fn of_tokens(name: &Ident, tokens: TokenStream, is_bare: bool) -> Self {
        Self { name: name.unraw().to_string(), source: Source::Tokens(tokens), span: name.span(), is_bare }
    }

    /// A module in files of its own. [`Source::Files`] describes `root` and `path`.
    pub fn of_files(name: &str, root: String, path: String) -> Self {
        Self { name: name.to_owned(), source: Source::Files { root, path }, span: Span::call_site(), is_bare: false }
    }

    /// Returns the items that the module's kernels refer to, and compiles the module for them if this is a real build.
    ///
    /// `rules` is the result of [`rules::check`](super::rules::check). After an error the items are still returned,
    /// with no images, so that the user sees no further errors about missing names.
    pub fn embed(&self, rules: syn::Result<()>, has_kernels: bool) -> TokenStream {
        // An `Err` holds the tokens, if any, to put in front of a module that has no images.
        let outcome = match rules {
            Err(error) => Err(error.into_compile_error()),
            Ok(()) if has_kernels && Mode::current() == Mode::Build => self.ask_or_compile(),
            Ok(()) if hipr_compiler::is_comparing() => {
                // The function calls itself so that the host's MIR shows both the path that defines it and the path
                // that names it.
                let anchor = Ident::new(&self.anchor(), Span::call_site());
                Err(quote!(fn #anchor() { #anchor() }))
            }
            Ok(()) => Err(TokenStream::new()),
        };
        outcome.unwrap_or_else(with_no_images)
    }

    /// Continues [`embed`](Self::embed) once rustc has expanded the question from [`Hygiene::ask`]. `answer` says
    /// which of the module's syntax contexts rustc treats as the same, and then has the module that
    /// [`ask_or_compile`](Self::ask_or_compile) passed along.
    pub fn resume(answer: TokenStream) -> syn::Result<TokenStream> {
        // Only a real build asks the question. If a comparison's run of rustc compiled modules, each would start
        // another comparison, without end.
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

    /// Compiles the module, unless a name in it occurs in two syntax contexts. In that case, returns items that ask
    /// rustc about the contexts and then call [`resume`](Self::resume).
    fn ask_or_compile(&self) -> Result<TokenStream, TokenStream> {
        let Source::Tokens(tokens) = &self.source else { return self.compile(&Hygiene::default()) };
        let hygiene = Hygiene::of(tokens.clone()).map_err(Error::into_compile_error)?;
        if !hygiene.matters() {
            return self.compile(&hygiene);
        }
        let name = Ident::new_raw(&self.name, self.span);
        let is_bare = self.is_bare;
        Ok(hygiene.ask(quote!(#name #is_bare { #tokens })))
    }

    /// Returns the function name for [`Request::anchor`], by which the compiler finds this module in the MIR of the
    /// host's whole crate. It is a hash of the module's position and tokens.
    fn anchor(&self) -> String {
        let mut hasher = DefaultHasher::new();
        let start = self.span.unwrap();
        (start.file(), start.line(), start.column()).hash(&mut hasher);
        if let Source::Tokens(tokens) = &self.source {
            // Whitespace is left out of the hash, since it depends on which macros have passed the tokens on.
            tokens.to_string().split_whitespace().collect::<String>().hash(&mut hasher);
        }
        format!("__HIPR_ANCHOR_{:X}", hasher.finish())
    }

    /// Passes the module to [`hipr_compiler::build`]. Returns the items that embed its images, or as the error, tokens
    /// that report why the build failed.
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
            // A file module's root needs a name of its own. Under the name of the file that it leads to, it would seem
            // to include itself.
            path: PathBuf::from(if printed.is_some() { file.clone() } else { format!("{file}.root") }),
            module,
            anchor: self.anchor(),
            macro_crates: printed.iter().flat_map(|printed| printed.macro_crates.clone()).collect(),
            helper: env!("HIPR_HELPER").into(),
        };
        match hipr_compiler::build(&request) {
            Ok(build) => items(&build, &file, printed.map_or(0, |printed| printed.line_offset))
                .map_err(|error| error.into_compile_error()),
            Err(error) => Err(self.report(&error, &request.path, printed.as_ref())),
        }
    }

    /// Turns a device build's error into tokens that report it at the token or the kernel at fault. `path` is the file
    /// name under which the compiler was given `printed`.
    fn report(&self, error: &hipr_compiler::Error, path: &Path, printed: Option<&Printed>) -> TokenStream {
        let place = error.location.as_ref().and_then(|(file, line, column)| {
            printed.filter(|_| file == path).and_then(|printed| printed.span_at(*line, *column))
        });
        let message = match (&error.location, place) {
            (Some((file, line, column)), None) => format!("{}:{line}:{column}: {}", file.display(), error.message),
            _ => error.message.clone(),
        };
        // Cargo drops any message that ends as rustc's count of warnings does, as the log of a failed rustc may.
        let message = if message.ends_with(" emitted") { message + "." } else { message };
        let span = place.or_else(|| self.kernel_span(error.symbol.as_deref()?)).unwrap_or(self.span);
        if !error.rejected_by_rustc {
            return Error::new(span, message).into_compile_error();
        }
        if self.is_bare && message.contains("in this scope") {
            let first = message.lines().next().unwrap_or_default();
            let help = "A kernel on its own sees only hipr's prelude and the device dependencies. To use items of \
                        your own, put them and the kernel in a `#[hipr::module]`.";
            return Error::new(span, format!("{first}\n{help}")).into_compile_error();
        }
        // The host build is about to find most of the errors that rustc found for a GPU, and will explain them better.
        // So this error is a panic in a constant that is evaluated only during code generation, which rustc reaches
        // only if the host build found no error.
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

    /// Returns the span of the name of the kernel that `symbol` is an instance of.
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

/// Returns a `__HIPR_MODULE` that has no images, for a check, a failed build or a module with no kernels.
pub fn without_images() -> TokenStream {
    module_static(&quote!(::hipr::__private::Module::new(&[])), &quote!(None))
}

/// Returns `errors`, followed by a `__HIPR_MODULE` that has no images.
fn with_no_images(errors: TokenStream) -> TokenStream {
    errors.into_iter().chain(without_images()).collect()
}

/// Returns the definition of `__HIPR_MODULE`, the static in which each kernel finds its images and their layouts.
/// `layouts` is `None` or `Some(..)`.
fn module_static(images: &TokenStream, layouts: &TokenStream) -> TokenStream {
    quote! {
        static __HIPR_MODULE: ::hipr::__abi::Built<::hipr::__private::Module> =
            unsafe { ::hipr::__abi::Built::new(#images, ::core::option::Option::#layouts) };
    }
}

/// Returns the imports by which the kernels of a nested `mod` find the `__HIPR_MODULE` of the module around them.
/// `depth` grows with each `mod` between the two.
pub fn inherit(depth: usize) -> TokenStream {
    // A comparison must get the same tokens as the real build. It finds a nested `#[hipr::module]` by the name from
    // `Unit::anchor`, which is a hash of them.
    if !(Mode::current() == Mode::Build || Mode::current() == Mode::Check && hipr_compiler::is_comparing()) {
        return TokenStream::new();
    }
    // This is a glob import so that, if the nested `mod` is a `#[hipr::module]` too, its own static takes precedence.
    // Each depth has a name of its own, which a `use super::*` cannot make ambiguous.
    let inherited = format_ident!("__hipr_inherited_{depth}");
    quote! {
        mod #inherited {
            pub(super) use super::super::__HIPR_MODULE;
        }
        use self::#inherited::*;
    }
}

/// Returns the items that embed a successful build: `__HIPR_MODULE`, a constructor that registers its targets, and a
/// constant that makes Cargo watch the build's inputs.
///
/// The runtime uses `file` and `line_offset` to turn a panic's line into that of the user's file.
fn items(build: &Build, file: &str, line_offset: usize) -> syn::Result<TokenStream> {
    let text = |path: &Path| {
        let refusal = || Error::new(Span::call_site(), format!("hipr needs paths in UTF-8, unlike {}", path.display()));
        path.to_str().map(str::to_owned).ok_or_else(refusal)
    };
    let images = build.images.iter().map(|image| text(&image.path)).collect::<syn::Result<Vec<_>>>()?;
    let watched = build.watched_files.iter().map(|path| text(path)).collect::<syn::Result<Vec<_>>>()?;
    let targets = build.images.iter().map(|image| &image.target);
    let variables = &build.watched_variables;
    let line_offset = line_offset as u32;
    let built = build
        .layouts
        .iter()
        .map(|hipr_compiler::Layouts { symbol, vendor, parameters }| quote!((#symbol, #vendor, &[#(#parameters),*])));
    // With no targets there was no device build, so there are no layouts to compare with the host's.
    let built = if images.is_empty() { quote!(None) } else { quote!(Some(&[#(#built),*])) };
    let images =
        quote!(::hipr::__private::Module::new(&[#(::core::include_bytes!(#images)),*]).at(#file, #line_offset));
    let module = module_static(&images, &built);
    Ok(quote! {
        #module
        // This is a constructor, which the loader runs. The crates that make those `allow` lints in the code they write.
        const _: () = {
            extern "C" fn register() {
                ::hipr::__private::register_targets(&[#(#targets),*]);
            }
            #[used]
            #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
            static REGISTER: extern "C" fn() = register;
        };
        // Naming the files and variables puts them in rustc's dep-info, so Cargo rebuilds this crate when one changes.
        const _: () = {
            #(let _ = ::core::include_bytes!(#watched);)*
            #(let _ = ::core::option_env!(#variables);)*
        };
    })
}
