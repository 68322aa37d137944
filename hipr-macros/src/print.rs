//! `println!` for kernels: splits the format string, so that a GPU can send its values unformatted.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Result, Token};

use crate::param::own_variable;
use crate::tokens::may_be_in_name;

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    if hipr_compiler::is_comparing() {
        // A kernel's `println!` is std's on the host, so the two are made to evaluate their arguments alike.
        let input = if input.is_empty() { quote!("") } else { input };
        return Ok(quote!({
            ::hipr::print::print_here(::core::format_args!(#input));
        }));
    }
    let mut given = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input)?.into_iter();
    let format = given.next().map_or_else(|| Ok(LitStr::new("", Span::call_site())), literal)?;
    let mut arguments = Arguments { all: given.map(Argument::new).collect(), next: 0, span: format.span() };
    let explicit = arguments.all.len();
    // rustc checks the string too, and says what is wrong with it.
    let unread = || vec![Error::new(format.span(), "hipr cannot read this format string").into_compile_error()];
    let sends = arguments.split(&format.value()).unwrap_or_else(unread);

    let values = arguments.all.iter().map(|argument| &argument.value);
    let bindings: Vec<_> = (0..arguments.all.len()).map(|index| arguments.binding(index)).collect();
    let formatted = arguments.all.iter().zip(&bindings).take(explicit).map(|(argument, binding)| {
        let name = argument.name.iter();
        quote_spanned!(argument.value.span()=> #(#name =)* *#binding)
    });
    let (line, here) = (line(), own_variable("here"));
    Ok(quote! {
        match (#(&(#values),)*) {
            (#(#bindings,)*) => {
                let #here = || ::hipr::print::print_here(::core::format_args!(#format #(, #formatted)*));
                // Each call of the closure sends the same whole values, and the user's expressions are outside it.
                unsafe { ::hipr::print::print_line(#here, #[inline(always)] |#line| { #(#sends)* }) }
            }
        }
    })
}

fn literal(format: Expr) -> Result<LitStr> {
    match format {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text),
        Expr::Group(group) => literal(*group.expr),
        other => Err(Error::new_spanned(other, "a kernel's `println!` starts with a string literal")),
    }
}

fn line() -> Ident {
    Ident::new("_line", Span::mixed_site())
}

struct Argument {
    name: Option<Ident>,
    value: TokenStream,
}

impl Argument {
    fn new(given: Expr) -> Self {
        if let Expr::Assign(named) = &given
            && let Ok(name) = Ident::parse_any.parse2(named.left.to_token_stream())
        {
            return Self { name: Some(name), value: named.right.to_token_stream() };
        }
        Self { name: None, value: given.into_token_stream() }
    }
}

struct Arguments {
    /// Those given, and then the variables that the string names.
    all: Vec<Argument>,
    /// What `{}` refers to.
    next: usize,
    /// The string's, from which its variables take their scope.
    span: Span,
}

impl Arguments {
    /// The statements that send each piece of the string.
    fn split(&mut self, mut rest: &str) -> Option<Vec<TokenStream>> {
        let (line, mut sends, mut text) = (line(), Vec::new(), String::new());
        while let Some(next) = take_char(&mut rest) {
            if !matches!(next, '{' | '}') || take(&mut rest, next) {
                text.push(next);
                continue;
            }
            sends.extend((!text.is_empty()).then(|| quote!(#line.value(#text);)));
            text.clear();
            sends.push(self.placeholder(&mut rest)?);
        }
        sends.extend((!text.is_empty()).then(|| quote!(#line.value(#text);)));
        Some(sends)
    }

    /// Reads from just after a `{` to just after its `}`, by the grammar in the docs of `std::fmt`.
    fn placeholder(&mut self, rest: &mut &str) -> Option<TokenStream> {
        let name = take_word(rest);
        *rest = rest.trim_start();
        let has_spec = take(rest, ':');
        let is_align = |c: char| matches!(c, '<' | '^' | '>');
        let fill = if has_spec && rest.chars().nth(1).is_some_and(is_align) { take_char(rest)? } else { ' ' };
        let align = if rest.starts_with(is_align) { take_char(rest)? } else { ' ' } as u8;
        let sign = take(rest, '+');
        take(rest, '-');
        let alternate = take(rest, '#');
        let zeros = !rest.starts_with("0$") && take(rest, '0');
        let width = self.count(rest).unwrap_or_else(|| quote!(0));
        let precision = match take(rest, '.') {
            true if take(rest, '*') => self.find("").map(|digits| quote!(*#digits)),
            true => self.count(rest),
            false => None,
        };
        let precision = precision
            .map_or(quote!(::core::option::Option::None), |digits| quote!(::core::option::Option::Some(#digits)));
        let letter = take_word(rest).bytes().next();
        let debug = take(rest, '?');
        let style = match (letter, debug) {
            (Some(b'x'), true) => b'h',
            (Some(b'X'), true) => b'H',
            (letter, debug) => letter.unwrap_or(if debug { b'?' } else { b' ' }),
        };
        *rest = rest.trim_start().strip_prefix('}')?;

        let (line, value) = (line(), self.find(name)?);
        let send = if style == b'p' { quote!(address(*#value)) } else { quote!(value(#value)) };
        Some(quote! {
            #line.field(
                ::hipr::__abi::Format {
                    fill: #fill, align: #align, style: #style, sign: #sign, alternate: #alternate, zeros: #zeros,
                },
                #width,
                #precision,
            );
            #line.#send;
        })
    }

    /// Reads a width or a precision, if there is one: a number, or an argument and a `$`.
    fn count(&mut self, rest: &mut &str) -> Option<TokenStream> {
        let mut after = *rest;
        let word = take_word(&mut after);
        let count = if take(&mut after, '$') {
            self.find(word).map(|count| quote!(*#count))?
        } else {
            word.parse::<usize>().ok()?.into_token_stream()
        };
        *rest = after;
        Some(count)
    }

    /// The binding of the argument with this number or name, or of the next if `name` is empty.
    fn find(&mut self, name: &str) -> Option<Ident> {
        let is_named = |argument: &Argument| argument.name.as_ref().is_some_and(|given| given.unraw() == name);
        let index = if name.is_empty() {
            self.next += 1;
            self.next - 1
        } else if let Some(index) = name.parse().ok().or_else(|| self.all.iter().position(is_named)) {
            index
        } else {
            let mut variable =
                syn::parse_str(&format!("r#{name}")).or_else(|_| Ident::parse_any.parse_str(name)).ok()?;
            Ident::set_span(&mut variable, self.span);
            self.all.push(Argument { value: variable.to_token_stream(), name: Some(variable) });
            self.all.len() - 1
        };
        (index < self.all.len()).then(|| self.binding(index))
    }

    fn binding(&self, index: usize) -> Ident {
        format_ident!("_argument{index}", span = Span::mixed_site().located_at(self.all[index].value.span()))
    }
}

fn take(rest: &mut &str, wanted: char) -> bool {
    rest.strip_prefix(wanted).map(|after| *rest = after).is_some()
}

fn take_char(rest: &mut &str) -> Option<char> {
    rest.chars().next().inspect(|first| *rest = &rest[first.len_utf8()..])
}

/// Takes a number or an identifier, which may be empty.
fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
    let belongs = |c: char| if is_number { c.is_ascii_digit() } else { may_be_in_name(c) };
    let word;
    (word, *rest) = rest.split_at(rest.find(|c| !belongs(c)).unwrap_or(rest.len()));
    word
}
