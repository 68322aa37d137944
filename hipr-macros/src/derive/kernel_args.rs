//! `#[derive(KernelArgs)]`: lets a struct be one parameter of a kernel, and writes the `Args` struct that the host
//! fills in for it.

use hipr_compiler::Mode;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, GenericParam, parse_quote};

use crate::param::{Param, check, grid_state, own_variable, without_lifetimes};

pub fn kernel_args(item: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &item.data else {
        return Err(Error::new_spanned(&item.ident, "`KernelArgs` needs a struct with named fields"));
    };
    if item.generics.lifetimes().count() != 1 {
        let message = "a `KernelArgs` struct has one lifetime, that of its views; for plain values derive `DeviceCopy`";
        return Err(Error::new_spanned(&item.ident, message));
    }
    let mut fields: Vec<_> = fields.named.iter().map(|field| (field, Param::new(&field.ty, &item.generics))).collect();
    if let Some((field, _)) = fields.iter().find(|(_, param)| param.is_pointer()) {
        return Err(Error::new_spanned(&field.ty, "a raw pointer must be a parameter of an `unsafe fn` kernel itself"));
    }
    if let Some(ident) = fields.iter().find_map(|(field, _)| find_ident(field.ty.to_token_stream(), "Self")) {
        return Err(Error::new(
            ident.span(),
            "write the struct's name here: in its `Args` struct, `Self` is another type",
        ));
    }
    let check = check(fields.iter_mut().map(|(_, param)| param), &item.ident, &without_lifetimes(&item.generics), None);
    let param = param_impl(item, &fields);
    let args = matches!(Mode::current(), Mode::Build | Mode::Check).then(|| args_struct(item, &fields));
    Ok(quote!(#check #param #args))
}

fn find_ident(tokens: TokenStream, name: &str) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if ident == name => Some(ident),
        TokenTree::Group(group) => find_ident(group.stream(), name),
        _ => None,
    })
}

/// Returns the names of the `Args` struct's type parameters. In its `impl`, they shadow any type of the same name.
fn args_parameters(count: usize) -> Vec<Ident> {
    (0..count).map(|index| format_ident!("__Arg{index}")).collect()
}

/// Returns the `impl` of `hipr::__abi::Param` for the user's struct, which decodes its fields in order.
fn param_impl(item: &DeriveInput, fields: &[(&Field, Param)]) -> TokenStream {
    let generics = without_lifetimes(&item.generics);
    let (params, _, bounds) = generics.split_for_impl();
    let [erased, elided, launch] =
        [quote!('static), quote!('_), quote!('launch)].map(|lifetime| type_with_lifetime(item, &lifetime));
    let names: Vec<_> = fields.iter().map(|(field, _)| &field.ident).collect();
    let texts = fields.iter().map(|(field, _)| name_of(field).to_string());
    let [layouts, decoders] = ["LAYOUT", "decode"].map(|item| fields.iter().map(move |(_, param)| param.item(item)));
    let described = fields.iter().map(|(field, param)| param.describe(&name_of(field).to_string()));
    let name = &item.ident;
    let grid = grid_state(fields.iter().map(|(_, param)| param));
    let hidden = args_parameters(fields.len());
    let words = own_variable("words");
    quote! {
        const _: () = {
            // A field's type must not use a name that the `Args` struct's type parameters shadow. Here each such name
            // is an empty enum, which is not a kernel parameter, so using it is an error.
            #(enum #hidden {})*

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

/// Returns the `Args` struct and its `impl` of `hipr::Argument`. The struct is generic over the type of each field, so
/// that a field accepts whatever a launcher's parameter would.
fn args_struct(item: &DeriveInput, fields: &[(&Field, Param)]) -> TokenStream {
    let passed: Vec<_> = fields.iter().filter(|(_, param)| !param.is_implicit()).collect();
    let types = args_parameters(passed.len());
    let arguments = own_variable("arguments");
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
    let visibility = &item.vis;
    let args = format_ident!("{}Args", item.ident);
    let erased = type_with_lifetime(item, &quote!('static));
    let doc = format!("What the host passes for a [`{}`].", item.ident);
    quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #visibility struct #args<#(#types),*> { #(#declarations),* }

        #[automatically_derived]
        unsafe impl #params ::hipr::Argument<'launch, #erased> for #args<#(#types),*> #bounds {
            #[inline]
            fn bind(self, #arguments: &mut ::hipr::__private::Arguments<'launch>) {
                #(#binds)*
            }
        }
    }
}

/// Returns the type of the user's struct, with `lifetime` in place of its lifetime parameter.
fn type_with_lifetime(item: &DeriveInput, lifetime: &TokenStream) -> TokenStream {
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
