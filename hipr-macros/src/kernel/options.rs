//! Parses the options in the parentheses of `#[kernel(..)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Error, Expr, LitStr, Token, parenthesized};

use crate::module::{ELSEWHERE, IN_MODULE};

/// The options of one `#[kernel(..)]`.
#[derive(Default)]
pub struct Options {
    /// The one, two or three sides of the block.
    block: Option<Vec<Expr>>,
    pub min_blocks: Option<Expr>,
    /// For `unsafe(stack = BYTES)`, the span of the keyword `unsafe` and the number of bytes.
    pub stack: Option<(Span, Expr)>,
    pub uninit_shared: bool,
    pub fma: bool,
    pub instances: Vec<AngleBracketedGenericArguments>,
    /// The prefix of the kernel's symbols, if a module has marked the kernel with [`IN_MODULE`].
    pub module: Option<String>,
    /// Whether the kernel has the option [`ELSEWHERE`].
    pub is_built_elsewhere: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| {
            if option.path.is_ident("block") {
                if options.block.replace(sides(option.value()?.parse()?)?).is_some() {
                    return Err(option.error("`block` is given twice"));
                }
            } else if option.path.is_ident("min_blocks") {
                options.min_blocks = Some(option.value()?.parse()?);
            } else if option.path.is_ident("uninit_shared") {
                options.uninit_shared = flag(&option, "uninit_shared")?;
            } else if option.path.is_ident("fma") {
                options.fma = flag(&option, "fma")?;
            } else if option.path.is_ident("instances") {
                let list;
                parenthesized!(list in option.input);
                options.instances.extend(Punctuated::<_, Token![,]>::parse_terminated(&list)?);
            } else if option.path.is_ident("unsafe") {
                option.parse_nested_meta(|promise| {
                    if !promise.path.is_ident("stack") {
                        return Err(promise.error("expected `stack = BYTES`"));
                    }
                    options.stack = Some((option.path.span(), promise.value()?.parse()?));
                    Ok(())
                })?;
            } else if option.path.is_ident("stack") {
                return Err(option.error("nothing checks that the stack is enough, so write `unsafe(stack = BYTES)`"));
            } else if option.path.is_ident(ELSEWHERE) {
                options.is_built_elsewhere = true;
            } else if option.path.is_ident(IN_MODULE) {
                // Each module puts its mark in front, and the innermost one does so last, so the first mark is the one
                // to keep.
                let prefix = option.value()?.parse::<LitStr>()?.value();
                options.module.get_or_insert(prefix);
            } else {
                return Err(
                    option.error("expected `block = ..`, `min_blocks = ..`, `instances(..)`, `fma`, `uninit_shared` or `unsafe(stack = ..)`")
                );
            }
            Ok(())
        })
        .parse2(tokens)?;
        Ok(options)
    }

    /// Returns the block's size as an expression of type `[u32; 3]`.
    pub fn block(&self) -> TokenStream {
        let Some(sides) = &self.block else { return quote!([256, 1, 1]) };
        let ones = (sides.len()..3).map(|_| quote!(1));
        quote!([#(::hipr::__abi::Signature::side((#sides) as ::core::primitive::i128),)* #(#ones),*])
    }
}

/// Checks that the option called `name` has no value, and returns true.
fn flag(option: &ParseNestedMeta<'_>, name: &str) -> syn::Result<bool> {
    let has_value = !option.input.is_empty() && !option.input.peek(Token![,]);
    if has_value { Err(option.error(format!("`{name}` takes no value"))) } else { Ok(true) }
}

/// Splits the value of the `block` option into its sides.
fn sides(block: Expr) -> syn::Result<Vec<Expr>> {
    match block {
        Expr::Group(group) => sides(*group.expr),
        Expr::Tuple(tuple) if (1..=3).contains(&tuple.elems.len()) => Ok(tuple.elems.into_iter().collect()),
        Expr::Tuple(tuple) => Err(Error::new_spanned(tuple, "a block has one, two or three sides")),
        side => Ok(vec![side]),
    }
}
