//! The tokens by which generated code asks the trait system about a parameter's type.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, Lifetime, Type};

/// A kernel's parameter, or a field of an argument struct.
pub struct Param {
    /// The type, with `'_` for each lifetime that its owner declares.
    ty: Type,
}

impl Param {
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
        Self { ty }
    }

    /// The type's place in the source, for generated code whose errors belong there.
    pub fn span(&self) -> Span {
        generated_at(self.ty.span())
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.ty, Type::Ptr(_))
    }

    /// Whether it is spelt as one of the kinds for which the host passes nothing.
    pub fn is_implicit(&self) -> bool {
        let Type::Path(ty) = &self.ty else { return false };
        let segments = &ty.path.segments;
        (segments.len() == 1 || segments.first().is_some_and(|first| first.ident == "hipr"))
            && segments.last().is_some_and(|last| ["Shared", "Grid", "MultiGrid"].iter().any(|name| last.ident == name))
    }

    /// The type with `'static` for its lifetimes.
    pub fn kind(&self) -> TokenStream {
        let ty = &self.ty;
        quote_spanned!(self.span()=> ::hipr::__abi::Kind<fn(&()) -> #ty>)
    }

    /// An item of the type's `Param`. All of them have one span, so that a wrong type is one error.
    pub fn item(&self, name: &str) -> TokenStream {
        let (ty, kind, name) = (&self.ty, self.kind(), Ident::new(name, self.span()));
        let unsafety = self.is_pointer().then(|| quote!(unsafe));
        quote_spanned!(self.span()=> <#unsafety fn(#ty) as ::hipr::__abi::Param<#kind>>::#name)
    }

    /// Its `Parameter` in a signature.
    pub fn describe(&self, name: &str) -> TokenStream {
        let (shape, layout) = (self.item("SHAPE"), self.item("LAYOUT"));
        quote!(::hipr::__abi::Parameter { name: #name, shape: #shape, layout: #layout })
    }

    /// A statement that adds `value`, or nothing if the parameter is implicit, to `arguments`.
    pub fn bind(&self, value: &TokenStream, arguments: &TokenStream) -> TokenStream {
        let kind = self.kind();
        let implicit = quote_spanned!(self.span()=> <#kind as ::hipr::__abi::Implicit>::ARGUMENT);
        let value = if self.is_implicit() { &implicit } else { value };
        quote_spanned!(self.span()=> <_ as ::hipr::Argument<'_, #kind>>::bind(#value, #arguments);)
    }
}

/// The `GridState` of a launch with these parameters.
pub fn grid_state<'a>(params: impl IntoIterator<Item = &'a Param>) -> TokenStream {
    params.into_iter().fold(quote!(::hipr::GridUnknown), |before, param| {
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

/// A span that errors show at `place`, but that lints know to be a macro's and leave alone.
pub fn generated_at(place: Span) -> Span {
    Span::call_site().located_at(place)
}

/// A variable of generated code, which no variable of the user's can hide or use.
pub fn own_variable(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// A type without the parentheses or the invisible group that `macro_rules!` puts around it.
pub fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => peel(&inner.elem),
        Type::Paren(inner) => peel(&inner.elem),
        _ => ty,
    }
}
