//! `#[derive(KernelArgs)]`: a struct of kernel parameters, and its twin on the host.

use hipr_compiler::Mode;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, GenericParam, parse_quote};

use crate::param::{Param, grid_state, without_lifetimes};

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
    let param = param_impl(item, &fields);
    let twin = matches!(Mode::current(), Mode::Build | Mode::Check).then(|| twin(item, &fields));
    Ok(quote!(#param #twin))
}

fn param_impl(item: &DeriveInput, fields: &[(&Field, Param)]) -> TokenStream {
    let generics = without_lifetimes(&item.generics);
    let (params, _, bounds) = generics.split_for_impl();
    let [erased, elided, launch] = [quote!('static), quote!('_), quote!('launch)].map(|lifetime| at(item, &lifetime));
    let names: Vec<_> = fields.iter().map(|(field, _)| &field.ident).collect();
    let [layouts, decoders] = ["LAYOUT", "decode"].map(|item| fields.iter().map(move |(_, param)| param.item(item)));
    let described = fields.iter().map(|(field, param)| param.describe(&name_of(field).to_string()));
    let (name, grid) = (&item.ident, grid_state(fields.iter().map(|(_, param)| param)));
    quote! {
        #[automatically_derived]
        unsafe impl #params ::hipr::__abi::Param<#erased> for fn(#elided) #bounds {
            type Value<'launch> = #launch;
            type Grid = #grid;
            const SHAPE: ::hipr::__abi::Shape = ::hipr::__abi::Shape::Fields(&[#(#described),*]);
            const LAYOUT: ::hipr::__abi::Layout = ::hipr::__abi::Layout::NONE #(.field(0, #layouts))*;

            #[inline(always)]
            unsafe fn decode<'launch>(__words: &mut ::hipr::__abi::Words<'launch>) -> #launch {
                unsafe { #name { #(#names: #decoders(__words)),* } }
            }
        }
    }
}

/// The twin is generic over each field, so that it takes whatever a launcher's parameter would.
fn twin(item: &DeriveInput, fields: &[(&Field, Param)]) -> TokenStream {
    let passed: Vec<_> = fields.iter().filter(|(_, param)| !param.is_implicit()).collect();
    let types: Vec<_> = (0..passed.len()).map(|index| format_ident!("Arg{index}")).collect();
    let declarations = passed.iter().zip(&types).map(|((field, _), ty)| {
        let (visibility, name) = (&field.vis, &field.ident);
        let docs = field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        quote!(#(#docs)* #visibility #name: #ty)
    });
    let binds = fields.iter().map(|(field, param)| {
        let name = &field.ident;
        param.bind(&quote!(self.#name), &quote!(__arguments))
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
        #[derive(Clone, Copy, Debug)]
        #visibility struct #twin<#(#types),*> { #(#declarations),* }

        #[automatically_derived]
        unsafe impl #params ::hipr::Argument<'launch, #erased> for #twin<#(#types),*> #bounds {
            #[inline]
            fn bind(self, __arguments: &mut ::hipr::__private::Arguments<'launch>) {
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
