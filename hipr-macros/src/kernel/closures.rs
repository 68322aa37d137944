//! Rewrites the generics of a kernel that takes closures.
//!
//! The kernel's body gets an ordinary closure, `F: Fn(..)`. Everywhere else that parameter is a `hipr::Closure`, whose
//! `Function` has the bounds that the user wrote.

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::{Generics, Token, Type, TypeParamBound, WherePredicate, parse_quote};

use crate::param::peel;

pub type Bounds = Punctuated<TypeParamBound, Token![+]>;

/// Whether one of `bounds` is `Fn`, `FnMut` or `FnOnce`.
pub fn is_callable(bounds: &Bounds) -> bool {
    bounds.iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| ["Fn", "FnMut", "FnOnce"].iter().any(|it| last.ident == it)))
    })
}

/// Returns the bound on a `Closure` whose function has these `bounds`.
pub fn of_function(bounds: &Bounds) -> Bounds {
    parse_quote!(::hipr::Closure<Function: #bounds>)
}

/// Returns the type parameter that `ty` is, if it is spelt as one.
pub fn as_parameter(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = peel(ty) else { return None };
    path.path.get_ident()
}

/// Makes a `Closure` of each type parameter in `generics` that has an `Fn` bound, and returns their names.
pub fn convert(generics: &mut Generics) -> Vec<Ident> {
    let (params, clause) = (&mut generics.params, &mut generics.where_clause);
    let inline = params.iter_mut().filter_map(|param| match param {
        syn::GenericParam::Type(param) => Some((param.ident.clone(), &mut param.bounds)),
        _ => None,
    });
    let mut all: Vec<_> = inline.collect();
    let declared = Vec::from_iter(all.iter().map(|(name, _)| name.clone()));
    all.extend(clause.iter_mut().flat_map(|clause| &mut clause.predicates).filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) => Some((as_parameter(&predicate.bounded_ty)?.clone(), &mut predicate.bounds)),
        _ => None,
    }));
    let closures = all.iter().filter(|(name, bounds)| declared.contains(name) && is_callable(bounds));
    let closures = Vec::from_iter(closures.map(|(name, _)| name.clone()));
    for (_, bounds) in all.into_iter().filter(|(name, bounds)| closures.contains(name) && !bounds.is_empty()) {
        *bounds = of_function(bounds);
    }
    closures
}
