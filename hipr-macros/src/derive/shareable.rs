//! The `impl` of `Shareable` that `#[derive(DeviceCopy)]` writes for a struct, by which collectives take it.
//!
//! The `impl` is bound by each field's type, so it holds just for the structs whose fields are all shareable.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Fields, Index, Type, WherePredicate, parse_quote};

use crate::param::{own_variable, peel};

/// The items of `Shareable` for one type, as expressions.
struct Parts {
    bytes: TokenStream,
    align: TokenStream,
    blank: TokenStream,
    /// Maps the parts of the variable `value`.
    map: TokenStream,
}

pub fn shareable(item: &DeriveInput, fields: &Fields) -> TokenStream {
    let mut generics = item.generics.clone();
    let mut bounds = Vec::new();
    let parts = fields.iter().map(|field| Parts::of(&field.ty, &mut bounds)).collect();
    let Parts { bytes, align, blank, map } =
        Parts::in_turn(parts, fields.members().map(|it| quote!(#it)).collect(), true);
    generics.make_where_clause().predicates.extend(bounds);
    generics.make_where_clause().predicates.push(parse_quote!(for<'__any> Self: ::core::marker::Copy));
    let name = &item.ident;
    let (params, arguments, bounds) = generics.split_for_impl();
    let [value, mapper] = ["value", "mapper"].map(own_variable);
    quote! {
        #[automatically_derived]
        impl #params ::hipr::Shareable for #name #arguments #bounds {
            const BYTES: ::core::primitive::usize = #bytes;
            const ALIGN: ::core::primitive::usize = #align;

            #[inline(always)]
            fn blank() -> Self {
                #blank
            }

            #[inline(always)]
            fn map_parts(self, #mapper: &mut impl ::hipr::__abi::Mapper) -> Self {
                let #value = self;
                #map
            }
        }
    }
}

impl Parts {
    /// Takes a field's type apart, and adds the bound of each type that is left to `bounds`. Arrays and tuples are taken apart
    /// here because a bound cannot leave the form of `Shareable` to be inferred.
    fn of(ty: &Type, bounds: &mut Vec<WherePredicate>) -> Self {
        let [value, mapper, values, place] = ["value", "mapper", "values", "place"].map(own_variable);
        match peel(ty) {
            Type::Array(array) => {
                let Self { bytes, align, blank, map } = Self::of(&array.elem, bounds);
                let len = &array.len;
                Self {
                    bytes: quote!((#bytes).next_multiple_of(#align).wrapping_mul(#len)),
                    blank: quote!(::core::array::from_fn(|_| #blank)),
                    map: quote!({
                        let mut #values = #value;
                        for #place in &mut #values {
                            let #value = *#place;
                            *#place = #map;
                        }
                        #values
                    }),
                    align,
                }
            }
            Type::Tuple(tuple) => {
                let members = (0..tuple.elems.len()).map(Index::from).map(|it| quote!(#it)).collect();
                Self::in_turn(tuple.elems.iter().map(|ty| Self::of(ty, bounds)).collect(), members, false)
            }
            _ => {
                let is_bool = matches!(peel(ty), Type::Path(path) if path.path.is_ident("bool"));
                let form = is_bool.then(|| quote!(::core::primitive::bool));
                // With a `for`, a bound that does not hold is no error.
                bounds.push(parse_quote!(for<'__any> #ty: ::hipr::Shareable<#form>));
                let path = quote!(<#ty as ::hipr::Shareable<#form>>);
                Self {
                    bytes: quote!(#path::BYTES),
                    align: quote!(#path::ALIGN),
                    blank: quote!(#path::blank()),
                    map: quote!(#path::map_parts(#value, #mapper)),
                }
            }
        }
    }

    /// Combines the `members` of `Self`, if `is_struct`, and otherwise those of a tuple.
    fn in_turn(parts: Vec<Self>, members: Vec<TokenStream>, is_struct: bool) -> Self {
        let value = own_variable("value");
        let build = |values: Vec<TokenStream>| match is_struct {
            true => quote!(Self { #(#members: #values),* }),
            false => quote!((#(#values,)*)),
        };
        let (bytes, aligns): (Vec<_>, Vec<_>) = parts.iter().map(|part| (&part.bytes, &part.align)).unzip();
        let mapped =
            parts.iter().zip(&members).map(|(Self { map, .. }, member)| quote!({ let #value = #value.#member; #map }));
        Self {
            bytes: quote!(0usize #(.next_multiple_of(#aligns).wrapping_add(#bytes))*),
            align: quote!((1usize << (1usize #(| #aligns)*).ilog2())),
            blank: build(parts.iter().map(|part| part.blank.clone()).collect()),
            map: build(mapped.collect()),
        }
    }
}
