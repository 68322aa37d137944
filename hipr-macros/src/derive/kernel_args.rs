//! `#[derive(KernelArgs)]`: a struct of kernel parameters, and its twin on the host.

use hipr_compiler::Mode;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, GenericParam, parse_quote};

use crate::param::{Param, grid_state, own_variable, without_lifetimes};

pub fn kernel_args(item: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &item.data else {
        return Err(Error::new_spanned(&item.ident, "`KernelArgs` needs a struct with named fields"));
    };
    if item.generics.lifetimes().count() != 1 {
        let message = "a `KernelArgs` struct has one lifetime, that of its views; for plain values derive `DeviceCopy`";
        return Err(Error::new_spanned(&item.ident, message));
    }
    let fields: Vec<_> = fields.named.iter().map(|field| (field, Param::new(&field.ty, &item.generics))).collect();
    if let Some((field, _)) = fields.iter().find(|(_, param)| param.is_pointer()) {
        return Err(Error::new_spanned(&field.ty, "a raw pointer must be a parameter of an `unsafe fn` kernel itself"));
    }
    if let Some(word) = fields.iter().find_map(|(field, _)| find_word(field.ty.to_token_stream(), "Self")) {
        return Err(Error::new(
            word.span(),
            "write the struct's name here: in its twin on the host `Self` is another type",
        ));
    }
    let param = param_impl(item, &fields);
    let twin = matches!(Mode::current(), Mode::Build | Mode::Check).then(|| twin(item, &fields));
    Ok(quote!(#param #twin))
}

fn find_word(tokens: TokenStream, word: &str) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if ident == word => Some(ident),
        TokenTree::Group(group) => find_word(group.stream(), word),
        _ => None,
    })
}

/// The names of the twin's type parameters, which hide any type of the same name.
fn twin_parameters(count: usize) -> Vec<Ident> {
    (0..count).map(|index| format_ident!("__Arg{index}")).collect()
}

fn param_impl(item: &DeriveInput, fields: &[(&Field, Param)]) -> TokenStream {
    let generics = without_lifetimes(&item.generics);
    let (params, _, bounds) = generics.split_for_impl();
    let [erased, elided, launch] = [quote!('static), quote!('_), quote!('launch)].map(|lifetime| at(item, &lifetime));
    let names: Vec<_> = fields.iter().map(|(field, _)| &field.ident).collect();
    let texts = fields.iter().map(|(field, _)| name_of(field).to_string());
    let [layouts, decoders] = ["LAYOUT", "decode"].map(|item| fields.iter().map(move |(_, param)| param.item(item)));
    let described = fields.iter().map(|(field, param)| param.describe(&name_of(field).to_string()));
    let (name, grid) = (&item.ident, grid_state(fields.iter().map(|(_, param)| param)));
    let (hidden, words) = (twin_parameters(fields.len()), own_variable("words"));
    quote! {
        const _: () = {
            // A field's type must not name what the twin's parameters hide, so here those names are no parameter.
            #(#[allow(dead_code)] enum #hidden {})*

            #[automatically_derived]
            unsafe impl #params ::hipr::__abi::Param<#erased> for fn(#elided) #bounds {
                type Value<'launch> = #launch;
                type Grid = #grid;
                const SHAPE: ::hipr::__abi::Shape = ::hipr::__abi::Shape::Fields(&[#(#described),*]);
                const LAYOUT: ::hipr::__abi::Layout = ::hipr::__abi::Layout::NONE #(.name(#texts).field(0, #layouts))*;

                #[inline(always)]
                unsafe fn decode<'launch>(#words: &mut ::hipr::__abi::Words<'launch>) -> #launch {
                    #name { #(#names: unsafe { #decoders(#words) }),* }
                }
            }
        };
    }
}

/// The twin is generic over each field, so that it takes whatever a launcher's parameter would.
fn twin(item: &DeriveInput, fields: &[(&Field, Param)]) -> TokenStream {
    let passed: Vec<_> = fields.iter().filter(|(_, param)| !param.is_implicit()).collect();
    let (types, arguments) = (twin_parameters(passed.len()), own_variable("arguments"));
    let declarations = passed.iter().zip(&types).map(|((field, _), ty)| {
        let (visibility, name) = (&field.vis, &field.ident);
        let docs = field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        quote!(#(#docs)* #visibility #name: #ty)
    });
    let binds = fields.iter().map(|(field, param)| {
        let name = &field.ident;
        param.bind(&quote!(self.#name), &quote!(#arguments))
    });
    let mut generics = without_lifetimes(&item.generics);
    generics.params.insert(0, parse_quote!('launch));
    for ((_, param), ty) in passed.iter().zip(&types) {
        let kind = param.kind();
        generics.params.push(parse_quote!(#ty: ::hipr::Argument<'launch, #kind>));
    }
    let (params, _, bounds) = generics.split_for_impl();
    let (visibility, twin, erased) = (&item.vis, format_ident!("{}Args", item.ident), at(item, &quote!('static)));
    let doc = format!("What the host passes for a [`{}`].", item.ident);
    quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #visibility struct #twin<#(#types),*> { #(#declarations),* }

        #[automatically_derived]
        unsafe impl #params ::hipr::Argument<'launch, #erased> for #twin<#(#types),*> #bounds {
            #[inline]
            fn bind(self, #arguments: &mut ::hipr::__private::Arguments<'launch>) {
                #(#binds)*
            }
        }
    }
}

/// The struct's type, with `lifetime` for its own.
fn at(item: &DeriveInput, lifetime: &TokenStream) -> TokenStream {
    let name = &item.ident;
    let arguments = item.generics.params.iter().map(|param| match param {
        GenericParam::Lifetime(_) => lifetime.clone(),
        GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
            quote!(#ident)
        }
    });
    quote!(#name<#(#arguments),*>)
}

fn name_of(field: &Field) -> Ident {
    field.ident.as_ref().expect("the fields are named").unraw()
}
