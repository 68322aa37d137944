//! Carries the hygiene of `macro_rules!` into the device build, which is given text.
//!
//! Two variables or labels of one name are different if they come from different expansions of a macro. Each token
//! has a syntax context that says so, and text has none. It gets there in three steps:
//!
//! 1. A span's `Debug` output numbers its context. If no name occurs in two contexts, the text needs nothing more.
//! 2. Contexts with different numbers may still be one scope, as a procedural macro's `call_site` is its caller's. So
//!    [`Hygiene::ask`] writes a macro whose expansion by rustc sorts them into classes.
//! 3. The text names the class after each such token. In the device build a recursive macro makes one new context for
//!    each class, and [`restore`] gives them to the tokens.

use std::collections::{BTreeSet, HashMap, HashSet};

use proc_macro2::{Group, Ident, Literal, Spacing, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::Error;
use syn::parse::{ParseStream, Parser};

use crate::tokens::{flatten, is_punct, may_be_in_name, refill};

/// The first option of a `#[hipr::module]` that carries rustc's answer to [`Hygiene::ask`].
pub const ANSWER: &str = "__hygiene_answer";
/// The first option of a `#[hipr::module]` that stands for a call of [`restore`].
pub const RESTORE: &str = "__hygiene_restore";
/// The start of the word that follows a token in the text, and ends with its class.
const LABEL: &str = "__hipr_class_";

/// Which tokens of a module must keep their contexts.
#[derive(Default)]
pub struct Hygiene {
    /// The names whose tokens must.
    names: HashSet<String>,
    /// The contexts that those occur in, by number, each with one of its spans.
    contexts: Vec<(u32, Span)>,
    /// For each of `contexts`, the index of the first that is the same scope.
    classes: Vec<usize>,
}

impl Hygiene {
    pub fn of(tokens: TokenStream) -> syn::Result<Self> {
        let (call, mixed) = (Span::call_site(), Span::mixed_site());
        if context(call).is_none()
            || context(call) == context(mixed)
            || context(mixed.located_at(call)) != context(mixed)
        {
            let message = "this version of Rust does not show hipr the syntax context of a token, without which a GPU \
                           could mix up two variables of one name: update hipr, or use an earlier Rust";
            return Err(Error::new(call, message));
        }
        let (mut uses, mut in_strings) = (HashMap::<_, HashMap<_, _>>::new(), Vec::new());
        visit(tokens, &mut |token, name| {
            if let TokenTree::Literal(_) = token {
                in_strings.push(name.clone());
            }
            uses.entry(name).or_default().extend(context(token.span()).map(|number| (number, token.span())));
        });
        let mut names: HashSet<_> =
            uses.iter().filter(|(_, contexts)| contexts.len() > 1).map(|(name, _)| name.clone()).collect();
        // A format string has one context for all the variables that it names.
        if in_strings.iter().any(|name| names.contains(name)) {
            names.extend(in_strings);
        }
        let mut contexts: Vec<_> = names.iter().flat_map(|name| uses[name].clone()).collect();
        contexts.sort_by_key(|(number, _)| *number);
        contexts.dedup_by_key(|(number, _)| *number);
        Ok(Self { names, contexts, classes: Vec::new() })
    }

    /// Whether any name occurs in two contexts.
    pub fn matters(&self) -> bool {
        !self.names.is_empty()
    }

    /// Items that expand to `#[hipr::module(ANSWER [classes] then)]`.
    ///
    /// The variables of a macro are as hygienic as a function's. Each context declares one, and then tries to use
    /// those of the contexts before it. rustc replaces only the uses that are in the declaration's scope.
    pub fn ask(&self, then: TokenStream) -> TokenStream {
        let variable = |index: usize, span: Span| format_ident!("context{index}", span = span);
        let spans = || self.contexts.iter().map(|(_, span)| *span).enumerate();
        let declarations = spans().map(|(index, span)| variable(index, span));
        let rows = spans().map(|(last, span)| {
            let uses = (0..=last).map(|index| variable(index, span));
            quote!([#($#uses)*])
        });
        let (answer, indexes) = (format_ident!("{ANSWER}"), spans().map(|(index, _)| Literal::usize_unsuffixed(index)));
        quote! {
            #[allow(meta_variable_misuse)]
            macro_rules! __hipr_hygiene {
                (#($#declarations:tt)* $($then:tt)*) => {
                    #[::hipr::module(#answer [#(#rows)*] $($then)*)]
                    mod __hipr_hygiene {}
                };
            }
            __hipr_hygiene! { #(#indexes)* #then }
        }
    }

    /// Takes in the classes that [`ask`](Self::ask) expanded to.
    pub fn answered(self, rows: TokenStream) -> syn::Result<Self> {
        let class = |row| match row {
            TokenTree::Group(row) => flatten(row.stream()).find_map(|token| token.to_string().parse().ok()),
            _ => None,
        };
        let classes: Option<Vec<usize>> = rows.into_iter().map(class).collect();
        let classes = classes.filter(|classes| classes.len() == self.contexts.len());
        let lost = || Error::new(Span::call_site(), "hipr cannot learn the scopes of this macro's variables");
        Ok(Self { classes: classes.ok_or_else(lost)?, ..self })
    }

    /// The word to print after the token at `index`, if it needs a context other than that of the text.
    pub fn label(&self, tokens: &[TokenTree], index: usize) -> Option<String> {
        if !self.matters() || !names(tokens, index).iter().any(|name| self.names.contains(name)) {
            return None;
        }
        let number = context(tokens[index].span())?;
        let class = self.classes[self.contexts.iter().position(|(other, _)| *other == number)?];
        let rank = self.labelled().iter().position(|labelled| *labelled == class)?;
        Some(format!("{LABEL}{rank}"))
    }

    /// The text that goes before and after the module's, if any token has a label.
    pub fn wrapper(&self) -> Option<(String, &'static str)> {
        let count = self.labelled().len();
        let before = format!(
            "#![recursion_limit = \"{limit}\"] \
             macro_rules! __hipr_contexts {{ \
                 ([$($made:tt)*] [] $text:tt) => {{ #[::hipr::module({RESTORE} [$($made)*] $text)] mod __hipr_text {{}} }}; \
                 ([$($made:tt)*] [_ $($left:tt)*] $text:tt) => {{ __hipr_contexts! {{ [$($made)* new] [$($left)*] $text }} }}; \
             }} \
             __hipr_contexts! {{ [] [{blanks}] {{",
            limit = 256 + count,
            blanks = "_ ".repeat(count),
        );
        (count > 0).then_some((before, " } }"))
    }

    /// The classes that need new contexts. The first, which is the caller's own if that occurs, keeps the text's.
    fn labelled(&self) -> BTreeSet<usize> {
        self.classes.iter().copied().filter(|class| *class > 0).collect()
    }
}

/// Turns `[contexts] { text }` into the text, with each label replaced by its context.
pub fn restore(input: TokenStream) -> syn::Result<TokenStream> {
    fn apply(tokens: TokenStream, contexts: &[Span]) -> TokenStream {
        let mut restored: Vec<TokenTree> = Vec::new();
        for token in tokens {
            let class = |label: &Ident| label.to_string().strip_prefix(LABEL)?.parse::<usize>().ok();
            match &token {
                TokenTree::Group(group) => restored.push(refill(group, apply(group.stream(), contexts))),
                TokenTree::Ident(label) if let Some(context) = class(label).and_then(|class| contexts.get(class)) => {
                    let is_label = matches!(&*restored, [.., quote, _] if is_punct(quote, '\''));
                    for token in restored.iter_mut().rev().take(1 + usize::from(is_label)) {
                        token.set_span(token.span().resolved_at(*context));
                    }
                }
                _ => restored.push(token),
            }
        }
        restored.into_iter().collect()
    }
    let parser = |input: ParseStream<'_>| Ok((input.parse::<Group>()?, input.parse::<Group>()?));
    let (contexts, text) = parser.parse2(input)?;
    Ok(apply(text.stream(), &Vec::from_iter(contexts.stream().into_iter().map(|token| token.span()))))
}

/// The number of a span's syntax context, from `Debug` output such as `#4 bytes(10..12)`.
pub fn context(span: Span) -> Option<u32> {
    format!("{:?}", span.unwrap()).strip_prefix('#')?.split(' ').next()?.parse().ok()
}

fn visit(tokens: TokenStream, each: &mut impl FnMut(&TokenTree, String)) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => visit(group.stream(), each),
            _ => names(&tokens, index).into_iter().for_each(|name| each(token, name)),
        }
    }
}

/// The variables or labels that the token at `index` could name.
///
/// Paths, methods and keywords are left out, since a panic in a token with a new context gets the module's first line.
fn names(tokens: &[TokenTree], index: usize) -> Vec<String> {
    const KEYWORDS: &[&str] = &[
        "_", "as", "break", "const", "continue", "else", "enum", "false", "fn", "for", "if", "impl", "in", "let",
        "loop", "match", "mod", "move", "mut", "pub", "ref", "return", "Self", "static", "struct", "trait", "true",
        "type", "unsafe", "use", "where", "while", "$crate",
    ];
    let is_joint = |token: &TokenTree, character| {
        is_punct(token, character) && matches!(token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint)
    };
    match (&tokens[..index], &tokens[index], &tokens[index + 1..]) {
        (_, TokenTree::Literal(literal), _) => {
            let text = literal.to_string();
            let placeholders = text.split('{').skip(1).filter_map(|rest| rest.split('}').next());
            let words = placeholders.flat_map(|inside| inside.split(|c: char| !may_be_in_name(c)));
            // A width may follow a flag directly, as in `{:0width$}`.
            let words = words.map(|word| word.trim_start_matches(|c: char| c.is_ascii_digit()));
            words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
        }
        ([.., first, second], _, _) | (_, _, [first, second, ..]) if is_joint(first, ':') && is_punct(second, ':') => {
            Vec::new()
        }
        ([.., before, dot], _, _) if is_punct(dot, '.') && !is_punct(before, '.') => Vec::new(),
        (_, TokenTree::Ident(name), _) => {
            let name = name.to_string();
            if KEYWORDS.contains(&&*name) { Vec::new() } else { vec![name.trim_start_matches("r#").to_owned()] }
        }
        _ => Vec::new(),
    }
}
