//! Keeps the fragments of `macro_rules!`, such as an `$expr`, whole.
//!
//! A fragment arrives in an invisible group. Text cannot hold such a group, and rustc ignores it once a procedural
//! macro has rebuilt the tokens around it. `x * $e` with `1 + 2` would silently become `x * 1 + 2`. So each fragment is
//! *spelt out*: written in a form that needs no group.
//!
//! A macro cannot learn which kind of fragment it has, so the rules here go by how the tokens parse. The compiler's
//! comparison of the host with a GPU checks the result: in that run of rustc, the host gets each `{ .. }` and each
//! macro's input with its fragments untouched.

use hipr_compiler::is_comparing_host;
use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{AttrStyle, Expr, ItemFn, Lifetime, Meta, Pat, Path, PathArguments, Stmt, Type, UnOp};

use crate::param::generated_at;
use crate::tokens::{is_ident, is_punct, refill};

/// Rewrites every fragment so that it needs no invisible group.
pub fn spell_out(tokens: TokenStream) -> TokenStream {
    rewrite(tokens, false, &|_| false)
}

/// Rewrites the fragments of code that the host is to compile.
///
/// In a real build this is [`spell_out`]. In the run of rustc that is compared with a GPU's, it leaves untouched each
/// `{ .. }` and each macro's input for which `stays_intact` is true. No macro of hipr's may rebuild such a group
/// afterwards without spelling out its fragments.
pub fn spell_out_for_host(tokens: TokenStream, stays_intact: impl Fn(&Group) -> bool) -> TokenStream {
    rewrite(tokens, false, &|group| is_comparing_host() && stays_intact(group))
}

/// Returns the tokens of `function` with `body` in place of its own. `body` must include any inner attributes.
///
/// This keeps the groups that [`spell_out_for_host`] left intact, which printing a parsed body would rebuild.
pub fn with_body(function: &ItemFn, body: &TokenStream) -> TokenStream {
    let ItemFn { attrs, vis, sig, .. } = function;
    let outer = attrs.iter().filter(|attribute| matches!(attribute.style, AttrStyle::Outer));
    quote!(#(#outer)* #vis #sig #body)
}

/// Spells out the fragments in `tokens`, except inside a `{ .. }` or a macro's input for which `is_kept` is true.
/// `is_in_braces` says whether `tokens` lie directly in braces that may hold statements.
fn rewrite(tokens: TokenStream, is_in_braces: bool, is_kept: &dyn Fn(&Group) -> bool) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let rewritten = tokens.iter().enumerate().map(|(index, token)| {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        let TokenTree::Group(group) = token else { return TokenStream::from(token.clone()) };
        let is_macro_input = matches!(before, [.., TokenTree::Ident(_), bang] if is_punct(bang, '!'))
            || matches!(before, [.., keyword, _, _] if is_ident(keyword, "macro_rules"));
        let is_braced = group.delimiter() == Delimiter::Brace && !is_macro_input;
        if group.delimiter() == Delimiter::None {
            Fragment { group, before, after, is_in_braces }.with(rewrite(group.stream(), false, is_kept))
        } else if (is_braced || is_macro_input) && is_kept(group) {
            token.clone().into()
        } else {
            refill(group, rewrite(group.stream(), is_braced, is_kept)).into()
        }
    });
    rewritten.collect()
}

/// A fragment's invisible group, and the tokens before and after it.
struct Fragment<'a> {
    group: &'a Group,
    before: &'a [TokenTree],
    after: &'a [TokenTree],
    /// Whether the fragment lies directly in braces that may hold statements.
    is_in_braces: bool,
}

impl Fragment<'_> {
    /// Returns the tokens that replace the fragment. `inside` is its contents, with any nested fragments already
    /// rewritten.
    fn with(&self, inside: TokenStream) -> TokenStream {
        // syn does not recognise a loop label that is inside a group.
        if syn::parse2::<Lifetime>(inside.clone()).is_ok() {
            return inside;
        }
        let whole = if self.needs_parentheses() {
            let mut parentheses = Group::new(Delimiter::Parenthesis, inside);
            parentheses.set_span(generated_at(self.group.span()));
            parentheses.into()
        } else {
            refill(self.group, with_turbofish(&inside).unwrap_or(inside))
        };
        let semicolon = self.needs_semicolon().then(|| Punct::new(';', Spacing::Alone));
        quote!(#whole #semicolon)
    }

    /// Whether the fragment would parse differently here without its group, unless it is put in parentheses.
    fn needs_parentheses(&self) -> bool {
        let is_type_before_less = self.follows("as") && self.precedes('<');
        let is_sum_of_bounds = || matches!(syn::parse2(self.group.stream()), Ok(Type::TraitObject(it)) if it.dyn_token.is_some() && it.bounds.len() > 1);
        is_type_before_less
            || is_sum_of_bounds()
            || match syn::parse2(self.group.stream()) {
                Ok(expression) => self.may_split(&expression),
                Err(_) => self.may_split_pattern(),
            }
    }

    /// Whether `expression` could be split by the tokens around it. A pattern or a type may also parse as an
    /// expression, and so arrive here.
    fn may_split(&self, expression: &Expr) -> bool {
        match expression {
            // A negative literal may be a pattern or a generic argument, which must not be put in parentheses. So it
            // gets them only before a postfix operator.
            Expr::Unary(unary) if matches!((&unary.op, &*unary.expr), (UnOp::Neg(_), Expr::Lit(_))) => {
                self.precedes('?') || self.precedes_member()
            }
            // As a pattern, `(..)` would be a tuple.
            Expr::Range(range) if range.start.is_none() && range.end.is_none() => self.precedes('.'),
            // A `$meta` such as `doc = "text"` reads as an assignment.
            Expr::Assign(_) => !(self.is_alone() && syn::parse2::<Meta>(self.group.stream()).is_ok()),
            Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_) => true,
            Expr::RawAddr(_) | Expr::Reference(_) | Expr::Unary(_) => true,
            Expr::Break(_) | Expr::Return(_) => !self.after.is_empty() && !self.precedes(';') && !self.precedes(','),
            // Without parentheses, `a.b` followed by `(..)` would call a method rather than the field.
            Expr::Field(_) if self.precedes_group(Delimiter::Parenthesis) || self.precedes('$') => true,
            // A struct literal's brace would be taken for the start of the body of an `if`, a `for` or a `match`.
            _ => starts_with_struct(expression) && self.may_be_in_head(),
        }
    }

    /// Whether the fragment is a pattern that needs parentheses: an or-pattern, which could lose an alternative, or a
    /// binding after `&`, which could lose its `mut`.
    fn may_split_pattern(&self) -> bool {
        match syn::parse::Parser::parse2(Pat::parse_multi_with_leading_vert, self.group.stream()) {
            Ok(Pat::Or(_)) => true,
            Ok(Pat::Ident(_)) => self.before.last().is_some_and(|last| is_punct(last, '&')),
            _ => false,
        }
    }

    /// Whether the fragment is a `$stmt` that needs a `;` to separate it from the next statement.
    fn needs_semicolon(&self) -> bool {
        let starts_statement = self.is_in_braces
            && self.before.last().is_none_or(|last| is_punct(last, ';') || matches!(last, TokenTree::Group(_)));
        if !starts_statement || self.precedes(';') {
            return false;
        }
        let starts_next = self.after.first().is_some_and(|next| match next {
            TokenTree::Ident(word) if word == "if" => !self.precedes_guard(),
            TokenTree::Ident(word) => word != "as" && word != "else",
            TokenTree::Group(group) => group.delimiter() == Delimiter::None,
            TokenTree::Literal(_) => true,
            TokenTree::Punct(_) => false,
        });
        let tokens = self.group.stream();
        match syn::parse2(quote!(#tokens;)) {
            Ok(Stmt::Local(_)) => true,
            // Only these kinds are sure to be statements. A `$path`, a `$ty` or an `$item` may parse as one of the
            // others.
            Ok(Stmt::Expr(Expr::Assign(_) | Expr::Binary(_) | Expr::Call(_) | Expr::MethodCall(_), _)) => starts_next,
            Ok(Stmt::Macro(call)) => starts_next && !matches!(call.mac.delimiter, syn::MacroDelimiter::Brace(_)),
            _ => false,
        }
    }

    /// Whether the fragment may be an expression between a keyword such as `if` and that keyword's `{ .. }`.
    fn may_be_in_head(&self) -> bool {
        let statement = self.before.rsplit(|token| is_punct(token, ';')).next().unwrap_or_default();
        let is_pattern = self.follows("let") || self.follows("for");
        let starts_head = |token| ["if", "while", "match", "in"].iter().any(|keyword| is_ident(token, keyword));
        !is_pattern && statement.iter().any(starts_head)
    }

    /// Whether a `=>` comes before the next `{ .. }`, so that an `if` after the fragment is the guard of a `match` arm.
    fn precedes_guard(&self) -> bool {
        let is_braced = |token: &TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
        let head = self.after.split(is_braced).next().unwrap_or_default();
        head.windows(2).any(|pair| is_punct(&pair[0], '=') && is_punct(&pair[1], '>'))
    }

    /// Whether the fragment is a whole item of a list, with a comma or nothing on each side.
    fn is_alone(&self) -> bool {
        [self.before.last(), self.after.first()].into_iter().flatten().all(|token| is_punct(token, ','))
    }

    fn follows(&self, keyword: &str) -> bool {
        self.before.last().is_some_and(|last| is_ident(last, keyword))
    }

    fn precedes(&self, mark: char) -> bool {
        self.after.first().is_some_and(|next| is_punct(next, mark))
    }

    fn precedes_group(&self, delimiter: Delimiter) -> bool {
        matches!(self.after, [TokenTree::Group(next), ..] if next.delimiter() == delimiter)
    }

    /// Whether the dot of a method call or a field, rather than of a range, may follow the fragment. A metavariable
    /// that follows it may expand to such a dot.
    fn precedes_member(&self) -> bool {
        let is_range = self.after.get(1).is_some_and(|second| is_punct(second, '.'));
        self.precedes('.') && !is_range || self.precedes('$')
    }
}

/// Whether the leftmost part of an expression is a struct literal, as in `Point { x, y }.len()`.
fn starts_with_struct(expression: &Expr) -> bool {
    match expression {
        Expr::Struct(_) => true,
        Expr::Call(call) => starts_with_struct(&call.func),
        Expr::Field(field) => starts_with_struct(&field.base),
        Expr::Group(group) => starts_with_struct(&group.expr),
        Expr::Index(index) => starts_with_struct(&index.expr),
        Expr::MethodCall(call) => starts_with_struct(&call.receiver),
        Expr::Try(attempt) => starts_with_struct(&attempt.expr),
        _ => false,
    }
}

/// Rewrites a path such as `size_of<u32>` as `size_of::<u32>`, which is valid as both a type and an expression. Returns
/// `None` if `tokens` are not a path, or need no change.
fn with_turbofish(tokens: &TokenStream) -> Option<TokenStream> {
    let mut path: Path = syn::parse2(tokens.clone()).ok()?;
    let mut is_changed = false;
    for segment in &mut path.segments {
        if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            is_changed |= arguments.colon2_token.replace(Default::default()).is_none();
        }
    }
    is_changed.then(|| path.into_token_stream())
}
