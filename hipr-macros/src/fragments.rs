//! Keeps the fragments of `macro_rules!`, such as an `$expr`, whole.
//!
//! A fragment arrives in an invisible group. Text cannot hold such a group, and rustc ignores it once a procedural macro
//! has rebuilt the tokens around it. `x * $e` with `1 + 2` would silently become `x * 1 + 2`. So each fragment is written
//! in a form that needs no group.
//!
//! A macro cannot learn which kind of fragment it has, so the rules here go by how the tokens parse. To check them, the
//! run of rustc that is compared with a GPU's gets each block and each macro's input with its fragments untouched.

use hipr_compiler::is_comparing_host;
use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Lifetime, Meta, Pat, Path, PathArguments, Stmt, Type, UnOp};

use crate::param::generated_at;
use crate::tokens::{is_ident, is_punct, refill};

/// Rewrites every fragment so that it needs no invisible group.
pub fn spell_out(tokens: TokenStream) -> TokenStream {
    rewrite(tokens, false, &|_| false)
}

/// Rewrites the fragments of code that the host is to compile.
///
/// In the run that is compared with a GPU's, it passes over each block and each macro's input that `stays_intact`. No
/// macro of hipr's may rebuild those without rewriting them.
pub fn spell_out_for_host(tokens: TokenStream, stays_intact: impl Fn(&Group) -> bool) -> TokenStream {
    rewrite(tokens, false, &|group| is_comparing_host() && stays_intact(group))
}

fn rewrite(tokens: TokenStream, is_in_block: bool, is_kept: &dyn Fn(&Group) -> bool) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let rewritten = tokens.iter().enumerate().map(|(index, token)| {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        let TokenTree::Group(group) = token else { return TokenStream::from(token.clone()) };
        let is_macro_input = matches!(before, [.., TokenTree::Ident(_), bang] if is_punct(bang, '!'))
            || matches!(before, [.., keyword, _, _] if is_ident(keyword, "macro_rules"));
        let is_block = group.delimiter() == Delimiter::Brace && !is_macro_input;
        if group.delimiter() == Delimiter::None {
            Fragment { group, before, after, is_in_block }.with(rewrite(group.stream(), false, is_kept))
        } else if (is_block || is_macro_input) && is_kept(group) {
            token.clone().into()
        } else {
            refill(group, rewrite(group.stream(), is_block, is_kept)).into()
        }
    });
    rewritten.collect()
}

/// An invisible group, and the tokens beside it.
struct Fragment<'a> {
    group: &'a Group,
    before: &'a [TokenTree],
    after: &'a [TokenTree],
    /// Whether they all lie directly in braces that may hold statements.
    is_in_block: bool,
}

impl Fragment<'_> {
    /// The tokens that stand for the fragment, given its own with their fragments rewritten.
    fn with(&self, inside: TokenStream) -> TokenStream {
        // syn does not find a label in a group.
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

    /// Whether an expression, or a pattern or a type that reads as one, would not stay whole here.
    fn may_split(&self, expression: &Expr) -> bool {
        match expression {
            // A pattern or a generic argument may be a negative literal, and may not be one in parentheses.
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
            // Without parentheses this would call a method.
            Expr::Field(_) if self.precedes_group(Delimiter::Parenthesis) || self.precedes('$') => true,
            // A struct's brace would be taken for the block of an `if`, a `for` or a `match`.
            _ => starts_with_struct(expression) && self.may_be_in_head(),
        }
    }

    /// Whether an or-pattern would lose an alternative here, or a binding its `mut`.
    fn may_split_pattern(&self) -> bool {
        match syn::parse::Parser::parse2(Pat::parse_multi_with_leading_vert, self.group.stream()) {
            Ok(Pat::Or(_)) => true,
            Ok(Pat::Ident(_)) => self.before.last().is_some_and(|last| is_punct(last, '&')),
            _ => false,
        }
    }

    /// Whether it is a `$stmt` that the next statement follows directly.
    fn needs_semicolon(&self) -> bool {
        let starts_statement = self.is_in_block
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
            // A `$path`, a `$ty` or an `$item` may read as one of the other kinds.
            Ok(Stmt::Expr(Expr::Assign(_) | Expr::Binary(_) | Expr::Call(_) | Expr::MethodCall(_), _)) => starts_next,
            Ok(Stmt::Macro(call)) => starts_next && !matches!(call.mac.delimiter, syn::MacroDelimiter::Brace(_)),
            _ => false,
        }
    }

    /// Whether it may lie between a keyword such as `if` and that keyword's block, as an expression.
    fn may_be_in_head(&self) -> bool {
        let statement = self.before.rsplit(|token| is_punct(token, ';')).next().unwrap_or_default();
        let is_pattern = self.follows("let") || self.follows("for");
        let starts_head = |token| ["if", "while", "match", "in"].iter().any(|keyword| is_ident(token, keyword));
        !is_pattern && statement.iter().any(starts_head)
    }

    /// Whether a `=>` comes before the next block, so that an `if` here is the guard of a `match` arm.
    fn precedes_guard(&self) -> bool {
        let is_block = |token: &TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
        let head = self.after.split(is_block).next().unwrap_or_default();
        head.windows(2).any(|pair| is_punct(&pair[0], '=') && is_punct(&pair[1], '>'))
    }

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

    /// Whether the dot of a method or a field may come next, as against that of a range. A macro's variable may be one.
    fn precedes_member(&self) -> bool {
        let is_range = self.after.get(1).is_some_and(|second| is_punct(second, '.'));
        self.precedes('.') && !is_range || self.precedes('$')
    }
}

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

/// Writes a path such as `size_of<u32>` with `::` before its generic arguments, which suits a type and an expression.
fn with_turbofish(tokens: &TokenStream) -> Option<TokenStream> {
    let (mut path, mut is_changed): (Path, _) = (syn::parse2(tokens.clone()).ok()?, false);
    for segment in &mut path.segments {
        if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            is_changed |= arguments.colon2_token.replace(Default::default()).is_none();
        }
    }
    is_changed.then(|| path.into_token_stream())
}
