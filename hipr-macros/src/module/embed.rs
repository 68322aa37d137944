//! Calls the compiler on a module, and turns the result into items of that module.
//!
//! [`Unit::embed`] leads through these steps:
//!
//! 1. If a `macro_rules!` wrote part of the module, [`hygiene`](super::hygiene) may have to ask rustc which variables
//!    are distinct. The macro then returns that question, and goes on in [`Unit::resume`] when rustc has expanded it.
//! 2. [`Unit::compile`] prints the tokens as text with [`Printed`], and passes that to [`hipr_compiler::build`]. The
//!    build continues in `hipr-compiler/src/module.rs`. A module that needs more of its crate goes to
//!    [`hipr_compiler::build_joined`] instead.
//! 3. [`items`] writes the static `__HIPR_MODULE`, which includes the bytes of each image. If the build failed,
//!    [`Unit::report`] turns its error into one that rustc shows at the user's code.

use std::path::{Path, PathBuf};

use hipr_compiler::{Build, Kind, Mode, Request};
use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, LitBool, LitStr};

use super::hygiene::Hygiene;
use super::instances;
use super::print::Printed;
use super::site::{self, Site};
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
    /// `leaves` is the result of [`rules::leaves`](super::rules::leaves). After an error the items are still returned,
    /// with no images, so that the user sees no further errors about missing names. `whole` is the module as an item of
    /// its crate.
    pub fn embed(&self, leaves: syn::Result<bool>, has_kernels: bool, whole: TokenStream) -> TokenStream {
        let site = Site::new(self.span, &whole);
        // An `Err` holds the tokens, if any, to put in front of a module that has no images.
        let outcome = match leaves {
            Err(error) => Err(error.into_compile_error()),
            Ok(true) if has_kernels && Mode::current() == Mode::Build => self.compile_joined(&site.id),
            Ok(false) if has_kernels && Mode::current() == Mode::Build => self.ask_or_compile(&site.id),
            Ok(_) if hipr_compiler::is_surveying() => Err(match self.source {
                Source::Files { .. } => site.describe(Kind::Files, whole),
                Source::Tokens(_) => site.describe(if has_kernels { Kind::Kernels } else { Kind::Module }, whole),
            }),
            Ok(_) if hipr_compiler::is_comparing() && !hipr_compiler::is_slice() => {
                // The function calls itself so that the host's MIR shows both the path that defines it and the path
                // that names it.
                let anchor = Ident::new(&self.anchor(), Span::call_site());
                Err(quote!(fn #anchor() { #anchor() }))
            }
            Ok(_) => Err(TokenStream::new()),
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
            let (classes, id, name, is_bare, tokens): (Group, LitStr, Ident, LitBool, Group) =
                (input.parse()?, input.parse()?, input.parse()?, input.parse()?, input.parse()?);
            let unit = Self::of_tokens(&name, tokens.stream(), is_bare.value);
            let hygiene = Hygiene::of(tokens.stream())?.answered(classes.stream())?;
            Ok(unit.compile(&hygiene, &id.value()).unwrap_or_else(with_no_images))
        };
        parser.parse2(answer)
    }

    /// Compiles the module, unless a name in it occurs in two syntax contexts. In that case, returns items that ask
    /// rustc about the contexts and then call [`resume`](Self::resume).
    fn ask_or_compile(&self, id: &str) -> Result<TokenStream, TokenStream> {
        let Source::Tokens(tokens) = &self.source else { return self.compile(&Hygiene::default(), id) };
        let hygiene = Hygiene::of(tokens.clone()).map_err(Error::into_compile_error)?;
        if !hygiene.matters() {
            return self.compile(&hygiene, id);
        }
        let name = Ident::new_raw(&self.name, self.span);
        let is_bare = self.is_bare;
        Ok(hygiene.ask(quote!(#id #name #is_bare { #tokens })))
    }

    /// Returns the function name for [`Request::anchor`], by which the compiler finds this module in the MIR of the
    /// host's whole crate. It is a hash of the module's position and tokens.
    fn anchor(&self) -> String {
        let tokens = if let Source::Tokens(tokens) = &self.source { tokens } else { &TokenStream::new() };
        format!("__HIPR_ANCHOR_{:X}", site::hash(self.span, tokens))
    }

    /// Passes the module to [`hipr_compiler::build`]. Returns the items that embed its images, or as the error, tokens
    /// that report why the build failed. `id` is that of the module's [`Site`].
    fn compile(&self, hygiene: &Hygiene, id: &str) -> Result<TokenStream, TokenStream> {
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
            Ok(Some(build)) => self.items(&build, &file, printed.map_or(0, |printed| printed.line_offset)),
            Ok(None) => self.compile_joined(id),
            Err(error) => Err(self.report(&error, &request.path, printed.as_ref())),
        }
    }

    /// Like [`compile`](Self::compile), for a module that needs other parts of its crate.
    fn compile_joined(&self, id: &str) -> Result<TokenStream, TokenStream> {
        match hipr_compiler::build_joined(&self.name, id, env!("HIPR_HELPER").as_ref()) {
            Ok(build) => self.items(&build, "", 0),
            Err(error) => {
                let Source::Tokens(tokens) = &self.source else { return Err(report(&error, self.span, false)) };
                let printed = Printed::as_piece(tokens.clone(), self.span, &Hygiene::default());
                Err(self.report(&error, self.span.unwrap().file().as_ref(), Some(&printed)))
            }
        }
    }

    /// Returns the items that embed a successful build: `__HIPR_MODULE`, and the rest of an [`Embedded`].
    ///
    /// The runtime uses `file` and `line_offset` to turn a panic's line into that of the user's file.
    fn items(&self, build: &Build, file: &str, line_offset: usize) -> Result<TokenStream, TokenStream> {
        let Embedded { module, registration, watches } = Embedded::of(build).map_err(Error::into_compile_error)?;
        let line_offset = line_offset as u32;
        let built = build.layouts.iter().map(
            |hipr_compiler::Layouts { symbol, vendor, parameters, .. }| quote!((#symbol, #vendor, &[#(#parameters),*])),
        );
        // With no device build there are no layouts to compare with the host's.
        let built = if build.is_for_gpus { quote!(Some(&[#(#built),*])) } else { quote!(None) };
        let module = module_static(&quote!(#module.at(#file, #line_offset)), &built);
        let registration = (!build.layouts.is_empty() || !build.is_for_gpus).then_some(registration);
        // The launcher of a kernel with no list looks among the crate's instances, even for one of `instantiate!`.
        let may_launch_found = !build.is_for_gpus || build.layouts.iter().any(|layouts| layouts.is_unlisted);
        let instances = may_launch_found.then(|| instances::build(self.span));
        Ok(quote!(#module #registration #watches #instances))
    }

    /// Turns a device build's error into tokens that report it at the token or the kernel at fault. `path` is the file
    /// name under which the compiler was given `printed`.
    fn report(&self, error: &hipr_compiler::Error, path: &Path, printed: Option<&Printed>) -> TokenStream {
        let place = error.location.as_ref().and_then(|(file, line, column)| {
            printed.filter(|_| file == path).and_then(|printed| printed.span_at(*line, *column))
        });
        let span = place.or_else(|| self.kernel_span(error.symbol.as_deref()?)).unwrap_or(self.span);
        report(error, span, place.is_some())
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

/// Returns tokens that report a device build's error at `span`. Unless that `is_exact`, the message gives the place.
pub fn report(error: &hipr_compiler::Error, span: Span, is_exact: bool) -> TokenStream {
    let message = match &error.location {
        Some((file, line, column)) if !is_exact => format!("{}:{line}:{column}: {}", file.display(), error.message),
        _ => error.message.clone(),
    };
    // Cargo drops any message that ends as rustc's count of warnings does, as the log of a failed rustc may.
    let message = if message.ends_with(" emitted") { message + "." } else { message };
    if !error.rejected_by_rustc {
        return Error::new(span, message).into_compile_error();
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

/// Returns a path as text, for `include_bytes!`.
pub fn path_text(path: &Path) -> syn::Result<&str> {
    let refusal = || Error::new(Span::call_site(), format!("hipr needs paths in UTF-8, unlike {}", path.display()));
    path.to_str().ok_or_else(refusal)
}

/// The code that puts a build into the host's crate.
pub struct Embedded {
    /// An expression for the `Module` that holds the images.
    pub module: TokenStream,
    /// A constructor that registers the targets.
    pub registration: TokenStream,
    /// A constant that makes Cargo watch the build's inputs.
    pub watches: TokenStream,
}

impl Embedded {
    pub fn of(build: &Build) -> syn::Result<Self> {
        let images = build.images.iter().map(|image| path_text(&image.path)).collect::<syn::Result<Vec<_>>>()?;
        let watched = build.watched_files.iter().map(|path| path_text(path)).collect::<syn::Result<Vec<_>>>()?;
        let targets = build.images.iter().map(|image| &image.target);
        let variables = &build.watched_variables;
        Ok(Self {
            module: quote!(::hipr::__private::Module::new(&[#(::core::include_bytes!(#images)),*])),
            // The loader runs this. The crates that make constructors `allow` lints in the code that they write.
            registration: quote! {
                const _: () = {
                    extern "C" fn register() {
                        ::hipr::__private::register_targets(&[#(#targets),*]);
                    }
                    #[used]
                    #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
                    static REGISTER: extern "C" fn() = register;
                };
            },
            // Naming the files and variables puts them in rustc's dep-info, so Cargo rebuilds this crate when one changes.
            watches: quote! {
                const _: () = {
                    #(let _ = ::core::include_bytes!(#watched);)*
                    #(let _ = ::core::option_env!(#variables);)*
                };
            },
        })
    }
}
