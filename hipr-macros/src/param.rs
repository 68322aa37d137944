//! Generates the code for one parameter of a kernel.
//!
//! A macro sees only how a type is spelt, so the generated code asks the trait system about it, through
//! `hipr::__abi::Param`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, Lifetime, Type};

/// A kernel's parameter, or a field of a `KernelArgs` struct.
pub struct Param {
    /// The type, with `'_` for each lifetime that the kernel or the struct declares.
    ty: Type,
    /// The constant that has checked the type, if there is one. See [`check`].
    checked: Option<Ident>,
    /// If the parameter is a closure, the type parameter that is its `hipr::Closure`.
    closure: Option<Ident>,
}

impl Param {
    /// A parameter of type `ty`. `owner` is the generics of the kernel or the struct that it belongs to.
    pub fn new(ty: &Type, owner: &Generics) -> Self {
        struct Elide<'a>(&'a Generics);

        impl VisitMut for Elide<'_> {
            fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
                if self.0.lifetimes().any(|declared| declared.lifetime == *lifetime) {
                    *lifetime = Lifetime::new("'_", lifetime.span());
                }
            }
        }

        let mut ty = peel(ty).clone();
        Elide(owner).visit_type_mut(&mut ty);
        Self { ty, checked: None, closure: None }
    }

    /// A parameter that is a closure, of which the type parameter `name` is the `hipr::Closure`.
    pub fn closure(name: &Ident) -> Self {
        Self { ty: syn::parse_quote!(::hipr::__closure::Callable<#name>), checked: None, closure: Some(name.clone()) }
    }

    pub fn as_closure(&self) -> Option<&Ident> {
        self.closure.as_ref()
    }

    /// The type's span, for generated code whose errors should be shown at the type.
    pub fn span(&self) -> Span {
        generated_at(self.ty.span())
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.ty, Type::Ptr(_))
    }

    /// Whether the type is spelt `Shared`, `Shared2d`, `Grid`, `MultiGrid` or `Pipeline`, for which the host passes no
    /// argument.
    pub fn is_implicit(&self) -> bool {
        let Type::Path(ty) = &self.ty else { return false };
        let segments = &ty.path.segments;
        let is_in_matrix = segments.iter().map(|segment| &segment.ident).eq(["matrix", "Pipeline"]);
        (segments.len() == 1 || segments.first().is_some_and(|first| first.ident == "hipr") || is_in_matrix)
            && segments.last().is_some_and(|last| {
                ["Shared", "Shared2d", "Grid", "MultiGrid", "Pipeline"].iter().any(|name| last.ident == name)
            })
    }

    /// Returns the type with `'static` for its lifetimes, by which the host's arguments are matched to the parameter.
    pub fn kind(&self) -> TokenStream {
        let ty = &self.ty;
        let checked = self.checked.iter();
        quote_spanned!(self.span()=> ::hipr::__abi::Kind<fn(&()) -> #ty #(, #checked)*>)
    }

    /// Returns the path of the associated item `name` in the type's `impl` of `hipr::__abi::Param`.
    pub fn item(&self, name: &str) -> TokenStream {
        let ty = &self.ty;
        let kind = self.kind();
        let name = Ident::new(name, self.span());
        let unsafety = self.is_pointer().then(|| quote!(unsafe));
        quote_spanned!(self.span()=> <#unsafety fn(#ty) as ::hipr::__abi::Param<#kind>>::#name)
    }

    /// Returns the `hipr::__abi::Parameter` that describes this parameter in a kernel's signature.
    pub fn describe(&self, name: &str) -> TokenStream {
        let (shape, layout) = (self.item("SHAPE"), self.item("LAYOUT"));
        quote!(::hipr::__abi::Parameter { name: #name, shape: #shape, layout: #layout })
    }

    /// Returns a statement that adds `value` to a launch's `arguments`. For an [implicit](Self::is_implicit) parameter,
    /// the statement ignores `value` and binds `()`.
    pub fn bind(&self, value: &TokenStream, arguments: &TokenStream) -> TokenStream {
        let kind = self.kind();
        let kind = if self.closure.is_some() { quote!(::hipr::__closure::Callable<_>) } else { kind };
        let value = if self.is_implicit() { &quote!(()) } else { value };
        quote_spanned!(self.span()=> <_ as ::hipr::Argument<'_, #kind>>::bind(#value, #arguments);)
    }
}

/// Returns items that check each of `params`, and makes all further code for those depend on that check. So a type that is
/// no parameter gives one error, however often the generated code names it.
///
/// `owner` is the name of the kernel or the struct, and `generics` are its own. The check of generic parameters is a
/// constant only for some `instance` of them, so with none, later errors are not held back.
pub fn check<'a>(
    params: impl IntoIterator<Item = &'a mut Param>,
    owner: &Ident,
    generics: &Generics,
    instance: Option<TokenStream>,
) -> TokenStream {
    let [function, constant] = ["__HIPR_CHECK", "__HIPR_CHECKED"]
        .map(|prefix| format_ident!("{prefix}_{}", owner.unraw(), span = Span::call_site()));
    let instance = instance.or_else(|| generics.params.is_empty().then(TokenStream::new));
    let checks = Vec::from_iter(params.into_iter().map(|param| {
        let kind = param.kind();
        let check = match param.is_implicit() {
            true => quote_spanned!(param.span()=> <#kind as ::hipr::Implicit>::CHECKED && ),
            false => TokenStream::new(),
        };
        let is_param = param.item("CHECKED");
        param.checked = instance.is_some().then(|| constant.clone());
        quote!(#check #is_param)
    }));
    let (declared, _, bounds) = generics.split_for_impl();
    let instance = instance.iter();
    quote! {
        const fn #function #declared() -> ::core::primitive::bool #bounds { true #(&& #checks)* }
        #(const #constant: ::core::primitive::bool = #function::<#instance>();)*
    }
}

/// Returns the `GridState` type of a launch with these parameters, which says whether any of them gives it a default
/// grid.
pub fn grid_state<'a>(params: impl IntoIterator<Item = &'a Param>) -> TokenStream {
    params.into_iter().filter(|param| param.closure.is_none()).fold(quote!(::hipr::GridUnknown), |before, param| {
        let grid = param.item("Grid");
        quote_spanned!(param.span()=> <#grid as ::hipr::__abi::GridState>::Or<#before>)
    })
}

/// `generics` without its lifetimes, which [`Param`] has elided.
pub fn without_lifetimes(generics: &Generics) -> Generics {
    let mut generics = generics.clone();
    generics.params = generics.params.into_iter().filter(|param| !matches!(param, GenericParam::Lifetime(_))).collect();
    generics
}

/// Returns a span whose errors are shown at `place`, but which lints recognise as a macro's code and leave alone.
pub fn generated_at(place: Span) -> Span {
    Span::call_site().located_at(place)
}

/// Returns `name` with the span that [`generated_at`] gives it.
pub fn respan(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(generated_at(name.span()));
    name
}

/// Returns a hygienic name for a variable of generated code, which the user's code can neither shadow nor use.
pub fn own_variable(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// Returns a type without any parentheses around it, and without the invisible group that `macro_rules!` adds.
pub fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => peel(&inner.elem),
        Type::Paren(inner) => peel(&inner.elem),
        _ => ty,
    }
}
