//! Lets a bare kernel, inside the module that wraps it, see the items around it.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};

use super::file::current_tokens;
use crate::tokens::{flatten, holds, is_ident, is_punct, refill};

/// The names in `hipr::prelude` that a kernel can use.
const PRELUDE: &str = "Block Boundary Cells Cells2d Cells3d Coalesced CommonCells DeviceCopy Disjoint Disjoint2d \
    Disjoint3d DisjointRows Dot Float Grid Group Integer LaneMask Lanes MultiGrid Ordering PerRow Pod Rounding Scalar \
    Scope Shared Shared2d SharedSlice Slice2d Slice3d Surface1d Surface2d Surface3d SurfaceCubemap SurfaceLayered1d \
    SurfaceLayered2d SurfaceLayeredCubemap SurfaceMut1d SurfaceMut2d SurfaceMut3d SurfaceMutCubemap \
    SurfaceMutLayered1d SurfaceMutLayered2d SurfaceMutLayeredCubemap Texel Texture1d Texture2d Texture3d \
    TextureCubemap TextureLayered1d TextureLayered2d TextureLayeredCubemap Tile Vector Vector2 Vector4 Vector8 Wave \
    bf16 block_stride coalesced f16 fast fence grid_index grid_rank grid_size grid_stride grid_stride_2d \
    grid_stride_3d grid_stride_uniform this_block this_tile this_wave together wave_size";

/// The names in Rust's own prelude that host code often imports anew.
const STANDARD: [&str; 2] = ["Ok", "Result"];

/// Returns the imports of the module that wraps the kernel `own`, whose tokens are `kernel`.
///
/// A name of the prelude keeps that meaning whatever the host code around it defines, unless the kernel's file has a
/// marked item of that name.
pub fn imports(own: &Ident, kernel: &TokenStream) -> TokenStream {
    let mut names = Vec::new();
    identifiers(kernel.clone(), &mut names);
    names.retain(|name| own != name);
    let marked = current_tokens("device]").map(marked_names).unwrap_or_default();
    let named =
        |list: Vec<&'static str>| Vec::from_iter(list.into_iter().filter(|it| names.iter().any(|name| name == it)));
    let imports =
        [(quote!(::hipr::prelude), PRELUDE.split(' ').collect()), (quote!(::core::prelude::v1), STANDARD.into())];
    let imports = imports.into_iter().flat_map(|(prelude, list)| {
        let marked = &marked;
        named(list).into_iter().map(move |name| {
            let from = if marked.iter().any(|item| item == name) { quote!(super) } else { prelude.clone() };
            let name = format_ident!("{name}");
            quote!(use #from::#name;)
        })
    });
    quote!(use super::*; #(#imports)*)
}

fn identifiers(tokens: TokenStream, names: &mut Vec<String>) {
    for token in tokens {
        match token {
            TokenTree::Ident(name) => names.push(name.to_string()),
            TokenTree::Group(group) => identifiers(group.stream(), names),
            _ => {}
        }
    }
}

/// Returns the names of the modules, and of the items with `#[hipr::device]`, among the `tokens` of a file.
fn marked_names(tokens: TokenStream) -> Vec<String> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_keyword = |token| {
        ["const", "enum", "fn", "mod", "static", "struct", "trait", "type"].iter().any(|it| is_ident(token, it))
    };
    let names = tokens.iter().enumerate().filter_map(|(index, token)| {
        if is_ident(token, "mod") {
            return tokens.get(index + 1).map(ToString::to_string);
        }
        let TokenTree::Group(attribute) = token else { return None };
        attribute.stream().into_iter().last().filter(|last| is_ident(last, "device"))?;
        let item = tokens[index..].iter().take_while(|token| !is_ident(token, "impl"));
        item.skip_while(|token| !is_keyword(token)).find(|token| !is_keyword(token)).map(ToString::to_string)
    });
    names.collect()
}

/// Whether `tokens` start with `self::` or `super::`.
fn starts_relative_path(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [first, colon, second, ..]
        if (is_ident(first, "self") || is_ident(first, "super")) && is_punct(colon, ':') && is_punct(second, ':'))
}

/// Makes each path that starts with `self` or `super` mean inside the wrapper what it meant outside.
pub fn from_wrapper(tokens: TokenStream) -> TokenStream {
    let list: Vec<_> = tokens.clone().into_iter().collect();
    let rewritten = list.iter().enumerate().map(|(index, token)| match (&list[..index], token) {
        ([.., keyword, _], TokenTree::Group(_)) if is_ident(keyword, "mod") => quote!(#token),
        (_, TokenTree::Group(group)) if holds(group, starts_relative_path) => {
            refill(group, from_wrapper(group.stream())).into()
        }
        ([.., first, second], _) if is_punct(first, ':') && is_punct(second, ':') => quote!(#token),
        _ if starts_relative_path(&Vec::from_iter(flatten(list[index..].iter().take(3).cloned().collect()))) => {
            let parent = Ident::new("super", token.span());
            if is_ident(token, "self") { quote!(#parent) } else { quote!(#parent::#token) }
        }
        _ => quote!(#token),
    });
    rewritten.collect()
}
