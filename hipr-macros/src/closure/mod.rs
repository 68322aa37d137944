//! `hipr::closure!`: separates a closure's captures from its body, so that a launch can pass them as words.
//!
//! `hipr/src/closure` describes the types that the expansion uses.

mod captures;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Error, Expr, ExprBlock, ExprClosure};

use crate::module::{self, Kind, Site};
use crate::param::{generated_at, own_variable};
use captures::Capture;

/// The most parameters that a closure can have.
const MAX_PARAMETERS: usize = 12;

/// Expands `closure!(|..| ..)` to a block whose value is a `DeviceClosure`.
pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let mut closure = parse(input.clone())?;
    module::check_cfgs(input.clone())?;
    let site = Site::new(Span::call_site(), &input);
    let captures = captures::extract(&mut closure);

    // The compiler knows the closure's type and its MIR by these two names.
    let (tag, held) = (format_ident!("__HiprClosure{}", site.id), format_ident!("__hipr_captures_{}", site.id));
    let names = captures.iter().rev().fold(quote!(()), |rest, Capture { name, .. }| quote!((#name, #rest)));
    // A name in a macro's input is captured even if the macro does not read it.
    let used = captures.iter().map(|capture| &capture.name);
    let ExprClosure { lifetimes, or1_token, inputs, or2_token, output, body, .. } = &closure;
    // A block inside the block that this adds would be linted for its braces. Any other body must not be read as a
    // statement.
    let body = match &**body {
        Expr::Block(ExprBlock { attrs, label: None, block }) if attrs.is_empty() => {
            block.stmts.iter().map(ToTokens::to_token_stream).collect()
        }
        body => quote!((#body)),
    };
    let function = module::add_early_returns(quote! {
        #lifetimes move #or1_token #inputs #or2_token #output { let #names = #held.see(); #(let _ = #used;)* #body }
    });
    let items = site.offer(Kind::Closure, quote!(return #function;));

    let list = captures.iter().rev().fold(quote!(()), |rest, capture| {
        let first = capture_expression(capture);
        quote!((#first, #rest))
    });
    let [captured, draft, maker] = ["captured", "draft", "maker"].map(own_variable);
    let label = syn::Lifetime::new("'closure", Span::mixed_site());
    let finish = format_ident!("with_{}", inputs.len());
    Ok(quote! {{
        #items
        struct #tag;
        #label: {
            let #captured = #list;
            let #draft = unsafe { ::hipr::__closure::Draft::new(::core::marker::PhantomData::<#tag>, #captured) };
            if false {
                break #label #draft.placeholder();
            }
            let #maker = #draft.maker(|_, #held| #function);
            // This fails, and names the variable, if the body uses one that is not in the list.
            let _: fn(_, _) -> _ = #maker;
            #draft.#finish(#maker)
        }
    }})
}

/// Parses the macro's input, and refuses a closure that no kernel could call.
fn parse(input: TokenStream) -> syn::Result<ExprClosure> {
    let parser = |input: syn::parse::ParseStream<'_>| {
        let expression = input.parse::<Expr>()?;
        input.parse::<Option<syn::Token![,]>>().map(|_| expression)
    };
    let mut expression = syn::parse::Parser::parse2(parser, input)?;
    while let Expr::Group(syn::ExprGroup { expr, .. }) | Expr::Paren(syn::ExprParen { expr, .. }) = expression {
        expression = *expr;
    }
    match expression {
        Expr::Closure(ExprClosure { asyncness: Some(keyword), .. }) => {
            Err(Error::new_spanned(keyword, "a kernel cannot call an `async` closure"))
        }
        Expr::Closure(closure) if closure.inputs.len() > MAX_PARAMETERS => {
            Err(Error::new_spanned(closure.inputs, format!("a closure can have at most {MAX_PARAMETERS} parameters")))
        }
        Expr::Closure(closure) => Ok(closure),
        other => Err(Error::new_spanned(other, "`closure!` takes a closure, written out: `closure!(|x| f(x))`")),
    }
}

/// Returns an expression that captures one place, or fails to compile with an error that names it.
fn capture_expression(Capture { place, text, name }: &Capture) -> TokenStream {
    let message = format!("a closure for a GPU cannot capture `{text}`");
    let hint =
        matches!(place, Expr::Path(_)).then(|| format!("if `{text}` is a function, write `|x| {text}(x)`")).into_iter();
    quote_spanned! {generated_at(name.span())=> {
        use ::hipr::__closure::choices::*;

        #[diagnostic::on_unimplemented(
            message = #message,
            label = "neither a `DeviceCopy` value nor a buffer",
            note = "a closure copies values, and reads buffers and views; `device.upload(..)?` makes a buffer",
            #(note = #hint)*
        )]
        trait __Capturable {}
        #[diagnostic::do_not_recommend]
        impl<C: ::hipr::__closure::Allowed> __Capturable for C {}
        fn __capturable<C: __Capturable>(capture: C) -> C {
            capture
        }
        __capturable((&&&&&&::hipr::__closure::Probe(&#place)).capture())
    }}
}
