//! Finds the variables that a closure uses and does not declare.
//!
//! A macro cannot resolve names, so it goes by Rust's conventions: a name that is called, or that starts with a capital
//! letter, is an item. A wrong guess is a compile error either way, and never another meaning.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Block, Expr, ExprClosure, ExprLit, Item, Lit, Local, Macro, Pat, PatIdent, Stmt, Token, parse_quote};

use crate::module::context;
use crate::param::generated_at;
use crate::tokens::{is_punct, may_be_in_name};

/// The macros of the standard library whose strings may name variables.
const FORMATTING: [&str; 13] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "format_args",
    "panic",
    "println",
    "todo",
    "unimplemented",
    "unreachable",
    "write",
];

/// A variable, or a field of one, that a closure uses.
pub struct Capture {
    /// The expression that names it outside the closure.
    pub place: Expr,
    /// The same as text, for errors.
    pub text: String,
    /// The variable that stands for it in the closure's body.
    pub name: Ident,
}

/// Returns the captures of `closure`. In its body, each that is not a plain variable is replaced by its
/// [`name`](Capture::name).
pub fn extract(closure: &mut ExprClosure) -> Vec<Capture> {
    let mut finder = Finder::default();
    finder.visit_expr_closure_mut(closure);
    finder.captures.into_iter().map(|(_, capture)| capture).collect()
}

/// A variable's name, and the syntax context that tells it from others of that name.
type Variable = (String, Option<u32>);

fn variable(name: &Ident) -> Variable {
    (name.unraw().to_string(), context(name.span()))
}

#[derive(Default)]
struct Finder {
    /// The variables that the closure has declared, and that are in scope.
    declared: Vec<Variable>,
    /// The names that a macro in the closure may have declared.
    given_to_macros: Vec<String>,
    /// Each capture, with the variable that its place starts from.
    captures: Vec<(Variable, Capture)>,
}

impl Finder {
    /// Runs `visit`, and then ends the scope of the variables that it declared.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        visit(self);
        self.declared.truncate(outer);
    }

    fn declare(&mut self, pattern: &Pat) {
        struct Bindings<'a>(&'a mut Vec<Variable>);

        impl Visit<'_> for Bindings<'_> {
            fn visit_pat_ident(&mut self, binding: &PatIdent) {
                self.0.push(variable(&binding.ident));
                syn::visit::visit_pat_ident(self, binding);
            }
        }

        Bindings(&mut self.declared).visit_pat(pattern);
        self.note_macros(pattern.to_token_stream(), false);
    }

    /// Notes each name among `tokens` that is in a macro's input, and is not the start of a field or a method call.
    fn note_macros(&mut self, tokens: TokenStream, is_input: bool) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => {
                    self.note_macros(group.stream(), is_input || index > 0 && is_punct(&tokens[index - 1], '!'));
                }
                TokenTree::Ident(name)
                    if is_input && !tokens.get(index + 1).is_some_and(|next| is_punct(next, '.')) =>
                {
                    self.given_to_macros.push(name.unraw().to_string());
                }
                _ => {}
            }
        }
    }

    /// Whether the closure may have a variable of its own that is spelt `name`. Such a name is captured whole and keeps
    /// its spelling, so that rustc decides what each use means.
    fn may_hide(&self, name: &Ident) -> bool {
        let name = name.unraw().to_string();
        name != "self" && self.declared.iter().map(|(own, _)| own).chain(&self.given_to_macros).any(|own| *own == name)
    }

    /// If `place` is a variable from outside the closure, or a field of one, returns that variable.
    fn outer_variable(&self, place: &Expr) -> Option<Ident> {
        match place {
            Expr::Field(field) => self.outer_variable(&field.base).filter(|root| !self.may_hide(root)),
            Expr::Group(group) => self.outer_variable(&group.expr),
            Expr::Path(path) if path.qself.is_none() => {
                let name = path.path.get_ident()?;
                let found = variable(name);
                let is_item = found.0.trim_start_matches('_').starts_with(char::is_uppercase);
                (!is_item && !self.declared.contains(&found)).then(|| name.clone())
            }
            _ => None,
        }
    }

    /// Notes a use of `place`, which starts from `root`, and returns its name in the body.
    fn capture(&mut self, root: &Ident, place: &Expr) -> Ident {
        let text = place.to_token_stream().to_string().replace(' ', "");
        let known = self.captures.iter().find(|(other, capture)| *other == variable(root) && capture.text == text);
        if let Some((_, Capture { name, .. })) = known {
            let mut name = name.clone();
            name.set_span(name.span().located_at(root.span()));
            return name;
        }
        let name = match *root == text && root != "self" {
            true => root.clone(),
            false => format_ident!("__{}", self.captures.len(), span = generated_at(root.span())),
        };
        self.captures.push((variable(root), Capture { place: place.clone(), text, name: name.clone() }));
        name
    }

    /// Captures the variables that a format string names, other than the macro's own `named` arguments.
    fn visit_format(&mut self, text: &str, span: Span, named: &[String]) {
        let text = text.replace("{{", "");
        for placeholder in text.split('{').skip(1).filter_map(|rest| rest.split('}').next()) {
            let (value, format) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            let sizes = format.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
            let sizes = sizes.filter_map(|part| part.rsplit(|c| !may_be_in_name(c)).next());
            for name in sizes.map(|size| size.trim_start_matches('0')).chain([value.trim()]) {
                if let Ok(mut name) = syn::parse_str::<Ident>(name)
                    && !named.contains(&name.to_string())
                {
                    name.set_span(span);
                    self.visit_expr_mut(&mut parse_quote!(#name));
                }
            }
        }
    }

    /// Visits the input of `matches!`, and returns it with its captures renamed.
    fn visit_matches(&mut self, input: ParseStream<'_>) -> syn::Result<TokenStream> {
        let (mut value, comma): (Expr, Token![,]) = (input.parse()?, input.parse()?);
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let keyword: Option<Token![if]> = input.parse()?;
        let mut guard: Option<Expr> = keyword.map(|_| input.parse()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        self.visit_expr_mut(&mut value);
        self.scoped(|this| {
            this.declare(&pattern);
            guard.iter_mut().for_each(|guard| this.visit_expr_mut(guard));
        });
        Ok(quote!(#value #comma #pattern #keyword #guard))
    }
}

impl VisitMut for Finder {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if let Some(root) = self.outer_variable(expression) {
            let name = self.capture(&root, expression);
            if root != name {
                *expression = parse_quote!(#name);
            }
            return;
        }
        match expression {
            Expr::Call(call) if matches!(*call.func, Expr::Path(_)) => {
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::Let(binding) => {
                self.visit_expr_mut(&mut binding.expr);
                self.declare(&binding.pat);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::While(repeat) => self.scoped(|this| visit_mut::visit_expr_while_mut(this, repeat)),
            Expr::ForLoop(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.scoped(|this| {
                    this.declare(&repeat.pat);
                    this.visit_block_mut(&mut repeat.body);
                });
            }
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut ExprClosure) {
        self.scoped(|this| {
            closure.inputs.iter().for_each(|pattern| this.declare(pattern));
            this.visit_expr_mut(&mut closure.body);
        });
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| {
            for statement in &block.stmts {
                if let Stmt::Item(Item::Fn(function)) = statement {
                    this.declared.push(variable(&function.sig.ident));
                }
            }
            visit_mut::visit_block_mut(this, block);
        });
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        local.init.iter_mut().for_each(|value| self.visit_local_init_mut(value));
        self.declare(&local.pat);
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        self.scoped(|this| {
            this.declare(&arm.pat);
            arm.guard.iter_mut().for_each(|(_, guard)| this.visit_expr_mut(guard));
            this.visit_expr_mut(&mut arm.body);
        });
    }

    /// Takes a macro's input for a list of expressions, if it reads as one.
    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        if name == "matches" {
            let renamed = (|input: ParseStream<'_>| self.visit_matches(input)).parse2(call.tokens.clone());
            call.tokens = renamed.unwrap_or_else(|_| call.tokens.clone());
            return;
        }
        if ["cfg", "offset_of", "stringify"].contains(&&*name) {
            return;
        }
        let formats = FORMATTING.contains(&&*name);
        self.note_macros(call.tokens.clone(), !formats);
        let Ok(mut arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) else { return };
        let named = Vec::from_iter(arguments.iter().filter_map(|argument| match argument {
            Expr::Assign(assignment) => Some(assignment.left.to_token_stream().to_string()),
            _ => None,
        }));
        for argument in &mut arguments {
            match argument {
                Expr::Assign(assignment) if formats => self.visit_expr_mut(&mut assignment.right),
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if formats => {
                    self.visit_format(&text.value(), text.span(), &named);
                }
                _ => self.visit_expr_mut(argument),
            }
        }
        call.tokens = arguments.into_token_stream();
    }

    // An item, a type or a pattern can use no variable.
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_pat_mut(&mut self, _: &mut Pat) {}
}
