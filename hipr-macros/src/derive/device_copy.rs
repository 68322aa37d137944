//! `#[derive(DeviceCopy)]`.
//!
//! The `impl` describes the type's layout, so that the host's can be compared with a GPU's. That description uses each
//! field's `DeviceCopy::LAYOUT`, which is also what requires every field to be `DeviceCopy`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DataEnum, DeriveInput, Error, Field, Fields, GenericArgument, Index, Meta, PathArguments, Token,
    Type, Variant, parse_quote,
};

use super::shareable::shareable;
use crate::param::{generated_at, own_variable, peel};

pub fn device_copy(item: &DeriveInput) -> syn::Result<TokenStream> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        let message = "a type that borrows cannot be `DeviceCopy`; to pass several views together, derive `KernelArgs`";
        return Err(Error::new_spanned(lifetime, message));
    }
    let (parts, can_tear, arms): (_, _, Vec<_>) = match &item.data {
        Data::Struct(data) => {
            let fields = data.fields.members().zip(&data.fields).map(|(member, field)| {
                let name = member.to_token_stream().to_string();
                let layout = layout(&field.ty);
                quote!(.name(#name).field(::core::mem::offset_of!(Self, #member), #layout))
            });
            let can_tear = any_can_tear(data.fields.iter().map(|field| &field.ty).collect());
            (fields.collect(), can_tear, vec![type_check(&quote!(Self), &data.fields)])
        }
        Data::Enum(data) => {
            let arms =
                data.variants.iter().map(|Variant { ident, fields, .. }| type_check(&quote!(Self::#ident), fields));
            (variants(data, &item.attrs)?, enum_can_tear(data), arms.collect())
        }
        Data::Union(data) => return Err(Error::new_spanned(data.union_token, "a union cannot derive `DeviceCopy`")),
    };
    let mut generics = item.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(::hipr::DeviceCopy)));
    let name = &item.ident;
    let (params, arguments, bounds) = generics.split_for_impl();
    let value = own_variable("value");
    let shareable = if let Data::Struct(data) = &item.data { Some(shareable(item, &data.fields)) } else { None };
    Ok(quote! {
        #shareable

        #[automatically_derived]
        unsafe impl #params ::hipr::DeviceCopy for #name #arguments #bounds {
            const LAYOUT: ::hipr::__abi::Layout = {
                let _ = |#value: Self| match #value { #(#arms)* };
                ::hipr::__abi::Layout::of::<Self>() #parts
            };
            const CAN_TEAR: ::core::primitive::bool = #can_tear;
        }
    })
}

/// Returns a `match` arm that compiles only if `fields` are all the fields of `path`, and have the types that the rest
/// of the derive names.
///
/// This is needed because a type that calls a macro may expand to another type where the derive repeats its tokens.
fn type_check(path: &TokenStream, fields: &Fields) -> TokenStream {
    let variables: Vec<_> = (0..fields.len()).map(|index| own_variable(&format!("field{index}"))).collect();
    let (members, types) = (fields.members(), fields.iter().map(|field| &field.ty));
    quote!(#path { #(#members: #variables),* } => { #(let _: #types = #variables;)* })
}

/// Returns the calls that add to a `Layout` everything from which rustc lays out an enum: its `repr`, and each
/// variant's discriminant and fields.
fn variants(data: &DataEnum, attributes: &[Attribute]) -> syn::Result<TokenStream> {
    let mut hints = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        hints.extend(attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    let hints: Vec<_> = hints.iter().filter_map(|hint| hint.path().get_ident()).collect();
    let integer = hints.iter().find(|hint| hint.to_string().starts_with(['i', 'u']));
    let integer = integer.map_or(quote!(isize), ToTokens::to_token_stream);
    let repr = quote!(#(#hints),*).to_string();
    let variants = data.variants.iter().map(|variant| {
        let name = variant.ident.to_string();
        // Only explicit discriminants are recorded. An implicit one follows from that of the variant before it.
        let discriminant = variant.discriminant.iter().map(
            |(_, value)| quote!(.discriminant(::core::convert::identity::<::core::primitive::#integer>(#value) as _)),
        );
        let fields = variant.fields.members().zip(&variant.fields).map(|(member, Field { ty, .. })| {
            let name = member.to_token_stream().to_string();
            let layout = layout(ty);
            quote!(.name(#name).payload::<#ty>(#layout))
        });
        quote!(.name(#name) #(#discriminant)* #(#fields)*)
    });
    Ok(quote!(.name(#repr) #(#variants)*))
}

/// Returns an expression for the `Layout` of a field of type `ty`.
///
/// Arrays, tuples and `Option`s are taken apart here, because `impl`s of `DeviceCopy` for them would overlap the
/// blanket one for bytemuck's types.
fn layout(ty: &Type) -> TokenStream {
    let whole = quote!(::hipr::__abi::Layout::of::<#ty>());
    match (peel(ty), option_payload(ty)) {
        (Type::Array(array), _) => {
            let element = layout(&array.elem);
            quote!(#whole.field(0, #element))
        }
        (Type::Tuple(tuple), _) => {
            let index = (0..tuple.elems.len()).map(Index::from);
            let element = tuple.elems.iter().map(layout);
            quote!(#whole #(.field(::core::mem::offset_of!(#ty, #index), #element))*)
        }
        (_, Some(payload)) => {
            let layout = layout(payload);
            quote!(::hipr::__abi::Layout::option::<#payload>(::core::marker::PhantomData::<#ty>, #layout))
        }
        _ => quote_spanned!(generated_at(ty.span())=> <#ty as ::hipr::DeviceCopy>::LAYOUT),
    }
}

/// Returns an enum's `CAN_TEAR`: whether a write that stops halfway can leave an invalid value.
///
/// That is so if any variant has fields, since one variant's tag with another's payload is invalid. It is also so if
/// the tags differ in more than their lowest byte, since a mix of two may be invalid.
fn enum_can_tear(data: &DataEnum) -> TokenStream {
    if !data.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit)) {
        return quote!(true);
    }
    let names = data.variants.iter().map(|variant| &variant.ident);
    quote!(::core::mem::size_of::<Self>() > 1 && (0 #(| Self::#names as ::core::primitive::u128)*) > 0xff)
}

/// Returns the `CAN_TEAR` of a struct whose fields have these types, which is true if any field can tear. A struct
/// whose fields are each valid is valid too, even if some are old and some are new.
fn any_can_tear(types: Vec<&Type>) -> TokenStream {
    let each = types.into_iter().map(|ty| match peel(ty) {
        Type::Array(array) => any_can_tear(vec![&*array.elem]),
        Type::Tuple(tuple) => any_can_tear(tuple.elems.iter().collect()),
        _ if option_payload(ty).is_some() => quote!(true),
        _ => quote_spanned!(generated_at(ty.span())=> <#ty as ::hipr::DeviceCopy>::CAN_TEAR),
    });
    quote!(false #(|| #each)*)
}

/// Returns `T` if `ty` is spelt `Option<T>`.
fn option_payload(ty: &Type) -> Option<&Type> {
    let Type::Path(ty) = peel(ty) else { return None };
    let last = ty.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(payload) = arguments.args.first()? else { return None };
    Some(payload)
}
