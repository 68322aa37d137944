//! `#[kernel]`: checks the function, and generates four things from it.
//!
//! | Item | Job | Written in |
//! |---|---|---|
//! | The *home* module | Holds the kernel's `Entry` type and `Instance` trait | [`entry`] |
//! | `impl Entry` | Describes the kernel's signature, and unpacks its arguments to run its body | [`entry`] |
//! | The launcher | Binds the host's arguments, and returns a `Launch` | [`launcher`] |
//! | Each instance | Exports the kernel on a GPU, and ties it to its module's images on the host | [`instance`] |
//!
//! Kernels are compiled for the GPUs by the [`module`](mod@module) that they are in. A generic kernel with no list of
//! instances is *unlisted*, and is compiled by each crate that launches it. [`closures`] adapts one that takes closures.

mod closures;
mod entry;
mod instance;
mod launcher;
mod options;

use hipr_compiler::Mode;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, FnArg, GenericParam, Generics, ItemFn, Pat, ReturnType, Type, parse_quote};

pub use instance::instantiate;
use options::Options;

use crate::fragments::spell_out;
use crate::module;
use crate::param::{self, Param, peel, respan, without_lifetimes};
use crate::tokens::flatten;

/// Expands `#[kernel]`. A kernel outside any module is first wrapped by [`module::bare`], which calls this macro again.
pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let body = module::for_host(flatten(item.clone()).last().into_iter().collect());
    let function: ItemFn = syn::parse2(spell_out(item))
        .map_err(|error| Error::new(error.span(), format!("`#[kernel]` goes on a function: {error}")))?;
    let kernel = Kernel::new(Options::parse(options.clone())?, function, body)?;
    match kernel.options.module.clone().or_else(module::enclosing_file) {
        Some(prefix) => Ok(kernel.expand(&prefix, Mode::current())),
        None => module::bare(&options, kernel.function.clone(), &kernel.body, kernel.is_unlisted()),
    }
}

/// A kernel function that has passed the macro's checks.
struct Kernel {
    options: Options,
    function: ItemFn,
    /// The function's body as the host is to compile it. Printing the parsed body would rebuild all its groups.
    body: TokenStream,
    /// The function's type and const parameters, and then one for each parameter that is an `impl Fn`.
    generics: Generics,
    /// The type parameters that are closures.
    closures: Vec<Ident>,
    params: Vec<(Ident, Param)>,
    /// The items that check the parameters' types.
    check: TokenStream,
}

impl Kernel {
    /// Checks that a kernel can have this function's signature and these options.
    fn new(options: Options, function: ItemFn, body: TokenStream) -> syn::Result<Self> {
        let signature = &function.sig;
        let refuse = |tokens: &dyn quote::ToTokens, message: &str| Err(Error::new_spanned(tokens, message));
        if let Some(token) = &signature.asyncness {
            return refuse(token, "a kernel cannot be `async`; its launch already returns before it runs");
        }
        if let Some(token) = &signature.constness {
            return refuse(token, "a kernel cannot be `const`");
        }
        if let Some(abi) = &signature.abi {
            return refuse(abi, "a kernel's calling convention is hipr's to choose; remove `extern`");
        }
        if let ReturnType::Type(_, ty) = &signature.output
            && !matches!(peel(ty), Type::Tuple(unit) if unit.elems.is_empty())
        {
            return refuse(ty, "a kernel returns nothing; write its results to a `Disjoint` or `Cells` parameter");
        }
        let mut generics = without_lifetimes(&signature.generics);
        let mut closures = closures::convert(&mut generics);
        if let (true, Some(instance)) = (generics.params.is_empty(), options.instances.first()) {
            return refuse(instance, "only a generic kernel has instances");
        }
        let mut params = Vec::new();
        for (index, input) in signature.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                return refuse(input, "a kernel is a free function, and takes no `self`");
            };
            if let Some(attribute) = input.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")) {
                return refuse(attribute, "put the `cfg` on the whole kernel, not on a parameter");
            }
            let mut param = Param::new(&input.ty, &signature.generics);
            match peel(&input.ty) {
                Type::Reference(reference) if reference.mutability.is_some() => {
                    let message = "every thread would hold this `&mut` at once; take `Disjoint<T>`, which gives each \
                                   thread its own elements, or `Cells<T>`, which any thread may set";
                    return refuse(reference, message);
                }
                Type::ImplTrait(ty) if closures::is_callable(&ty.bounds) => {
                    let (name, bounds) = (format_ident!("__Closure{index}"), closures::of_function(&ty.bounds));
                    generics.params.push(parse_quote!(#name: #bounds));
                    param = Param::closure(&name);
                    closures.push(name);
                }
                Type::ImplTrait(ty) => {
                    return refuse(ty, "name this type parameter; only an `impl Fn` may have no name");
                }
                ty if let Some(name) = closures::as_parameter(ty).filter(|name| closures.contains(name)) => {
                    param = Param::closure(name);
                }
                Type::Ptr(pointer) if signature.unsafety.is_none() => {
                    return refuse(pointer, "only an `unsafe fn` kernel can take a raw pointer");
                }
                _ => {}
            }
            let name = match &*input.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("argument_{index}", span = Span::mixed_site()),
            };
            params.push((name, param));
        }
        if let (Some(_), Some(instance)) = (closures.first(), options.instances.first()) {
            return refuse(instance, "no list can name a closure: remove `instances(..)`, and the build finds them");
        }
        let instance = options.instances.first().map(|instance| instance.args.to_token_stream());
        let check = param::check(params.iter_mut().map(|(_, param)| param), &signature.ident, &generics, instance);
        Ok(Self { options, function, body, generics, closures, params, check })
    }

    /// Returns all the items that the kernel expands to. `prefix` starts the symbols of its instances.
    fn expand(&self, prefix: &str, mode: Mode) -> TokenStream {
        let home = self.home();
        let entry = self.entry();
        let home_module = self.home_module(mode);
        let launcher = self.launcher(mode);
        let symbol = format!("{prefix}{}", self.name().unraw());
        let instances: TokenStream = if self.options.is_built_elsewhere {
            TokenStream::new()
        } else if self.is_unlisted() {
            module::build_instances(self.name().span())
        } else if self.generics.params.is_empty() {
            instance::expand(&quote!(#home), &quote!(), &symbol, self.name().span(), mode)
        } else {
            (self.options.instances.iter().enumerate())
                .map(|(index, instance)| {
                    let arguments = &instance.args;
                    let span = instance.lt_token.span;
                    instance::expand(&quote!(#home), &quote!(#arguments), &format!("{symbol}__{index}"), span, mode)
                })
                .collect()
        };
        let check = &self.check;
        quote!(#check #home_module #entry #launcher #instances)
    }

    /// Whether the kernel is generic and has no `instances(..)`.
    fn is_unlisted(&self) -> bool {
        !self.generics.params.is_empty() && self.options.instances.is_empty()
    }

    fn name(&self) -> &Ident {
        &self.function.sig.ident
    }

    /// The name of the module that holds the kernel's `Entry` type and `Instance` trait. For a generic kernel it is the
    /// kernel's own name, so that one path or one `use` gives another crate both the launcher and the module.
    fn home(&self) -> Ident {
        if self.generics.params.is_empty() {
            format_ident!("__hipr_kernel_{}", self.name().unraw(), span = Span::call_site())
        } else {
            respan(self.name())
        }
    }

    /// The generic parameters as arguments: `T, N`.
    fn arguments(&self) -> TokenStream {
        let names = self.generics.params.iter().filter_map(|param| match param {
            GenericParam::Type(param) => Some(&param.ident),
            GenericParam::Const(param) => Some(&param.ident),
            GenericParam::Lifetime(_) => None,
        });
        quote!(#(#names),*)
    }

    /// The number of generic parameters that the user wrote, and so may give arguments for.
    fn written_generics(&self) -> usize {
        without_lifetimes(&self.function.sig.generics).params.len()
    }

    /// The generic arguments with which the user's function is called: `T, F::Function, N`.
    fn function_arguments(&self) -> TokenStream {
        let arguments = self.generics.params.iter().take(self.written_generics()).filter_map(|param| match param {
            GenericParam::Type(syn::TypeParam { ident, .. }) if self.closures.contains(ident) => {
                Some(quote!(<#ident as ::hipr::Closure>::Function))
            }
            GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
                Some(quote!(#ident))
            }
            GenericParam::Lifetime(_) => None,
        });
        quote!(#(#arguments),*)
    }
}
