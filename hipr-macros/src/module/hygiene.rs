//! Carries the hygiene of `macro_rules!` into the device build, which is given text.
//!
//! Two variables or loop labels of the same name are distinct if they come from different expansions of a macro. Each
//! token has a syntax context that says which expansion made it, but text has none. The contexts reach the device build
//! in three steps:
//!
//! 1. A span's `Debug` output gives the number of its context. If no name occurs in two contexts, the text needs
//!    nothing more.
//! 2. Contexts with different numbers may still be one scope: a procedural macro's `call_site`, for example, has the
//!    scope of its caller. So [`Hygiene::ask`] writes a macro whose expansion by rustc sorts the contexts into
//!    *classes*, one for each scope.
//! 3. In the text, each affected token is followed by a label that names its class. In the device build a recursive
//!    macro makes one new context for each class, and [`restore`] gives those contexts to the tokens.

use std::collections::{BTreeSet, HashMap, HashSet};

use proc_macro2::{Group, Ident, Literal, Spacing, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::Error;
use syn::parse::{ParseStream, Parser};

use crate::tokens::{flatten, is_punct, may_be_in_name, refill};

/// The first option of a `#[hipr::module]` that carries rustc's answer to [`Hygiene::ask`].
pub const ANSWER: &str = "__hygiene_answer";
/// The first option of a `#[hipr::module]` that is only a way to call [`restore`] in the device build.
pub const RESTORE: &str = "__hygiene_restore";
/// The prefix of the identifier that follows a token in the text to name its class. A number completes it.
const LABEL: &str = "__hipr_class_";

/// Which tokens of a module must keep their contexts.
#[derive(Default)]
pub struct Hygiene {
    /// The names whose tokens must keep their contexts.
    names: HashSet<String>,
    /// The contexts in which `names` occur, sorted by number, each with one span that has it.
    contexts: Vec<(u32, Span)>,
    /// For each of `contexts`, the index of the first context that is the same scope. [`answered`](Self::answered)
    /// fills this in.
    classes: Vec<usize>,
}

impl Hygiene {
    /// Finds the names in `tokens` that occur in more than one context. Fails if this rustc's spans do not show their
    /// contexts.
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
        let mut uses = HashMap::<_, HashMap<_, _>>::new();
        let mut in_strings = Vec::new();
        visit(tokens, &mut |token, name| {
            if let TokenTree::Literal(_) = token {
                in_strings.push(name.clone());
            }
            uses.entry(name).or_default().extend(context(token.span()).map(|number| (number, token.span())));
        });
        let mut names: HashSet<_> =
            uses.iter().filter(|(_, contexts)| contexts.len() > 1).map(|(name, _)| name.clone()).collect();
        // A format string has one context for all the variables that it names, so if one of those names keeps its
        // context, they all must.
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

    /// Returns items that rustc expands to `#[hipr::module(ANSWER [classes] then)]`.
    ///
    /// The metavariables of a macro are as hygienic as the variables of a function. So the items define a macro in
    /// which each context declares one metavariable, and then tries to use its own and those of the contexts before it.
    /// rustc substitutes only the uses that are in the declaration's scope, and the first of those gives the class.
    pub fn ask(&self, then: TokenStream) -> TokenStream {
        let variable = |index: usize, span: Span| format_ident!("context{index}", span = span);
        let spans = || self.contexts.iter().map(|(_, span)| *span).enumerate();
        let declarations = spans().map(|(index, span)| variable(index, span));
        let rows = spans().map(|(last, span)| {
            let uses = (0..=last).map(|index| variable(index, span));
            quote!([#($#uses)*])
        });
        let answer = format_ident!("{ANSWER}");
        let indexes = spans().map(|(index, _)| Literal::usize_unsuffixed(index));
        quote! {
            // This lint is off by default, and the macro does just what it looks for.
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

    /// Reads each context's class from `rows`, the list that the items from [`ask`](Self::ask) expanded to.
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

    /// Returns the label to print after the token at `index`, if that token needs a context other than the text's own.
    pub fn label(&self, tokens: &[TokenTree], index: usize) -> Option<String> {
        if !self.matters() || !names(tokens, index).iter().any(|name| self.names.contains(name)) {
            return None;
        }
        let number = context(tokens[index].span())?;
        let class = self.classes[self.contexts.iter().position(|(other, _)| *other == number)?];
        let position = self.labelled().iter().position(|labelled| *labelled == class)?;
        Some(format!("{LABEL}{position}"))
    }

    /// Returns the text to print before and after the module, if any token has a label. It is a recursive macro that
    /// makes one context for each labelled class, and passes them to [`restore`] with the module. The
    /// crate's root also gets a recursion limit that allows for them.
    pub fn wrapper(&self, is_root: bool) -> Option<(String, &'static str)> {
        let count = self.labelled().len();
        let limit = if is_root { format!("#![recursion_limit = \"{}\"]", 256 + count) } else { String::new() };
        let before = format!(
            "{limit} \
             macro_rules! __hipr_contexts {{ \
                 ([$($made:tt)*] [] $text:tt) => {{ #[::hipr::module({RESTORE} [$($made)*] $text)] mod __hipr_text {{}} }}; \
                 ([$($made:tt)*] [_ $($left:tt)*] $text:tt) => {{ __hipr_contexts! {{ [$($made)* new] [$($left)*] $text }} }}; \
             }} \
             __hipr_contexts! {{ [] [{blanks}] {{",
            blanks = "_ ".repeat(count),
        );
        (count > 0).then_some((before, " } }"))
    }

    /// The classes that need new contexts, which are all but the first. The first keeps the text's own context. It is
    /// the class of the code that calls the macros, if any of `names` occurs there.
    fn labelled(&self) -> BTreeSet<usize> {
        self.classes.iter().copied().filter(|class| *class > 0).collect()
    }
}

/// Runs in the device build, on the input `[contexts] { text }`. Returns the text without its labels, and with each
/// labelled token in the context that its label names.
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

/// Calls `each` for every token in `tokens`, at any depth, with each of the token's [`names`].
fn visit(tokens: TokenStream, each: &mut impl FnMut(&TokenTree, String)) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => visit(group.stream(), each),
            _ => names(&tokens, index).into_iter().for_each(|name| each(token, name)),
        }
    }
}

/// Returns the variables or loop labels that the token at `index` could name. For a string, those in its placeholders.
///
/// Paths, methods and keywords are left out, so that they get no new context: a panic at a token that has one is
/// reported at the module's first line.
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
