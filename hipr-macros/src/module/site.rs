//! The macros' part in building from a whole crate, rather than from one module.
//!
//! The compiler *surveys* the crate by running rustc on it again. In that run each module, marked item and closure leaves
//! its text in the expansion, as a [`Piece`]. `hipr-compiler/src/frontend/survey` continues from there.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use hipr_compiler::{Kind, Mode, Piece};
use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Error, LitInt, LitStr};

use super::hygiene::Hygiene;
use super::instances;
use super::print::Printed;

/// One call of a macro whose tokens a GPU may get.
pub struct Site {
    /// A name for the call, which no other in the crate has, and which is the same in every run of rustc.
    pub id: String,
    pub span: Span,
}

impl Site {
    /// The call at `span`, which was given `tokens`.
    pub fn new(span: Span, tokens: &TokenStream) -> Self {
        static MET: Mutex<Vec<u64>> = Mutex::new(Vec::new());
        // A check needs no names, and an editor would expand a call many times.
        if Mode::current() == Mode::Check && !hipr_compiler::is_comparing() {
            return Self { id: String::new(), span };
        }
        // A `macro_rules!` can repeat a call exactly, so repeats are counted.
        let (hash, mut met) = (hash(span, tokens), MET.lock().unwrap_or_else(PoisonError::into_inner));
        let repeats = met.iter().filter(|other| **other == hash).count();
        met.push(hash);
        Self { id: format!("{hash:016X}{repeats}"), span }
    }

    /// Returns the items that let kernels anywhere use a marked item or a closure. The first such call in a real build
    /// also [builds the crate's instances](instances::build).
    pub fn offer(&self, kind: Kind, tokens: TokenStream) -> TokenStream {
        if hipr_compiler::is_surveying() {
            return self.describe(kind, tokens);
        }
        let built = instances::build(self.span);
        let Some(error) = instances::error_in(&self.id) else { return built };
        let printed = Printed::as_piece(tokens, self.span, &Hygiene::default());
        let place = error.location.as_ref().and_then(|(_, line, column)| printed.span_at(*line, *column));
        super::embed::report(error, place.unwrap_or(self.span), true)
    }

    /// Returns the items that show `tokens` to a survey.
    pub fn describe(&self, kind: Kind, tokens: TokenStream) -> TokenStream {
        let described = Hygiene::of(tokens.clone()).map(|hygiene| {
            if !hygiene.matters() {
                return self.piece(kind, tokens, &hygiene);
            }
            let (id, at, kind) = (&self.id, Ident::new("at", self.span), kind as usize);
            hygiene.ask(quote!(#id #at #kind { #tokens }))
        });
        described.unwrap_or_else(Error::into_compile_error)
    }

    /// Continues [`describe`](Self::describe) once rustc has expanded the question from [`Hygiene::ask`].
    pub fn resume(answer: TokenStream) -> syn::Result<TokenStream> {
        let parser = |input: ParseStream<'_>| {
            let (classes, id, at, kind, tokens): (Group, LitStr, Ident, LitInt, Group) =
                (input.parse()?, input.parse()?, input.parse()?, input.parse()?, input.parse()?);
            let hygiene = Hygiene::of(tokens.stream())?.answered(classes.stream())?;
            let kind = Kind::ALL[kind.base10_parse::<usize>()?];
            Ok(Self { id: id.value(), span: at.span() }.piece(kind, tokens.stream(), &hygiene))
        };
        parser.parse2(answer)
    }

    fn piece(&self, kind: Kind, tokens: TokenStream, hygiene: &Hygiene) -> TokenStream {
        let printed = Printed::as_piece(tokens, self.span, hygiene);
        let start = self.span.unwrap();
        let piece = Piece {
            id: self.id.clone(),
            kind,
            name: start.file(),
            path: start.local_file().unwrap_or_default(),
            refusal: printed.check_places().err().map(|error| (error.span().unwrap().line(), error.to_string())),
            text: printed.text,
            macro_crates: printed.macro_crates,
        };
        let (name, text) = (format_ident!("{}{}", Piece::PREFIX, self.id), piece.encode());
        quote!(const #name: &str = #text;)
    }
}

/// Returns a hash of a position and of the tokens there.
pub fn hash(span: Span, tokens: &TokenStream) -> u64 {
    let mut hasher = DefaultHasher::new();
    let start = span.unwrap();
    (start.file(), start.line(), start.column()).hash(&mut hasher);
    // Whitespace is left out of the hash, since it depends on which macros have passed the tokens on.
    tokens.to_string().split_whitespace().collect::<String>().hash(&mut hasher);
    hasher.finish()
}
