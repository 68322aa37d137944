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

/// Expands a kernel's `println!` to two closures. One formats the line, on the CPU device. The other sends each piece
/// of text and each value to the host, on a GPU.
pub fn expand(input: TokenStream) -> Result<TokenStream> {
    if hipr_compiler::is_comparing() {
        // On the host, a kernel's `println!` is the one in `std`. For a comparison this macro also expands to a plain
        // `format_args!`, so that both sides evaluate their arguments in the same way.
        let input = if input.is_empty() { quote!("") } else { input };
        return Ok(quote!({
            ::hipr::print::print_here(::core::format_args!(#input));
        }));
    }
    let mut given = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input)?.into_iter();
    let format = given.next().map_or_else(|| Ok(LitStr::new("", Span::call_site())), literal)?;
    let mut arguments = Arguments { all: given.map(Argument::new).collect(), next: 0, span: format.span() };
    let explicit = arguments.all.len();
    // rustc also checks the string, in `format_args!`, and its error says what is wrong with it.
    let unread = || vec![Error::new(format.span(), "hipr cannot read this format string").into_compile_error()];
    let sends = arguments.split(&format.value()).unwrap_or_else(unread);

    let values = arguments.all.iter().map(|argument| &argument.value);
    let bindings: Vec<_> = (0..arguments.all.len()).map(|index| arguments.binding(index)).collect();
    let formatted = arguments.all.iter().zip(&bindings).take(explicit).map(|(argument, binding)| {
        let name = argument.name.iter();
        quote_spanned!(argument.value.span()=> #(#name =)* *#binding)
    });
    let line = line();
    let here = own_variable("here");
    Ok(quote! {
        match (#(&(#values),)*) {
            (#(#bindings,)*) => {
                let #here = || ::hipr::print::print_here(::core::format_args!(#format #(, #formatted)*));
                // SAFETY: Each call of the closure sends the same whole values, since the user's expressions are
                // evaluated once, outside it.
                unsafe { ::hipr::print::print_line(#here, #[inline(always)] |#line| { #(#sends)* }) }
            }
        }
    })
}

/// Returns the format string, which must be a string literal.
fn literal(format: Expr) -> Result<LitStr> {
    match format {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text),
        Expr::Group(group) => literal(*group.expr),
        other => Err(Error::new_spanned(other, "a kernel's `println!` starts with a string literal")),
    }
}

/// The name of the sending closure's parameter, to which the generated statements add their values.
fn line() -> Ident {
    Ident::new("_line", Span::mixed_site())
}

/// One argument after the format string: `value` or `name = value`.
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

/// The arguments of one `println!`, as its placeholders are matched to them.
struct Arguments {
    /// The explicit arguments, followed by the variables that the format string captures.
    all: Vec<Argument>,
    /// The index of the argument that the next `{}` refers to.
    next: usize,
    /// The format string's span, in whose scope its captured variables are looked up.
    span: Span,
}

impl Arguments {
    /// Returns the statements that send each piece of the format string `rest`, or `None` if it is malformed.
    fn split(&mut self, mut rest: &str) -> Option<Vec<TokenStream>> {
        let line = line();
        let mut sends = Vec::new();
        let mut text = String::new();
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

    /// Reads from just after a `{` to just after its `}`, by the grammar in the docs of `std::fmt`. Returns the
    /// statements that send the placeholder's format and its value.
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

        let line = line();
        let value = self.find(name)?;
        let send = match style {
            b'p' => quote!(#line.address(*#value)),
            _ => quote!({
                use ::hipr::print::{SendPrintable as _, SendUnprintable as _};
                (&::hipr::print::Argument(#value)).send_to(#line)
            }),
        };
        Some(quote! {
            #line.field(
                ::hipr::__abi::Format {
                    fill: #fill, align: #align, style: #style, sign: #sign, alternate: #alternate, zeros: #zeros,
                },
                #width,
                #precision,
            );
            #send;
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

    /// Returns the binding of the argument that has the number or the name `name`, or of the next argument if `name` is
    /// empty. A name that no argument has is added as a captured variable.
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

    /// The generated variable that holds a reference to the argument at `index`.
    fn binding(&self, index: usize) -> Ident {
        format_ident!("_argument{index}", span = Span::mixed_site().located_at(self.all[index].value.span()))
    }
}

/// Removes `wanted` from the start of `rest`, and returns whether it was there.
fn take(rest: &mut &str, wanted: char) -> bool {
    rest.strip_prefix(wanted).map(|after| *rest = after).is_some()
}

fn take_char(rest: &mut &str) -> Option<char> {
    rest.chars().next().inspect(|first| *rest = &rest[first.len_utf8()..])
}

/// Removes a number or an identifier from the start of `rest`, and returns it. The result is empty if there is neither.
fn take_word<'a>(rest: &mut &'a str) -> &'a str {
    let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
    let belongs = |c: char| if is_number { c.is_ascii_digit() } else { may_be_in_name(c) };
    let word;
    (word, *rest) = rest.split_at(rest.find(|c| !belongs(c)).unwrap_or(rest.len()));
    word
}
