//! Prints a module's tokens as text, each at the line and column where the user wrote it, so that the device build's
//! panics and errors point to the user's code.
//!
//! Lines are counted from the module's first line, not the file's. Otherwise adding a line of host code would change
//! the text of every kernel below it, and rebuild them all. A module that may read its own line numbers keeps the
//! file's.

use hipr_compiler::MacroCrate;
use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

use super::hygiene::{Hygiene, context};
use crate::tokens::{is_ident, is_punct};

/// The text of a module for the device build, and a map from positions in that text back to spans.
pub struct Printed {
    pub text: String,
    /// What to add to a line number in `text` to get the line number in the user's file.
    pub line_offset: usize,
    /// The crates that `$crate` referred to in the tokens, with the names that replace it in `text`.
    pub macro_crates: Vec<MacroCrate>,
    /// Each token's line and column in `text`, and its span.
    places: Vec<((usize, usize), Span)>,
    /// The file that the module is written in.
    file: String,
    /// The line and column at the end of `text`, counted from 1.
    position: (usize, usize),
    /// Whether the last token must touch the next, as in `::` or `'a`.
    joint: bool,
    /// How many `macro_rules!` definitions enclose the next token.
    macro_depth: usize,
    /// The names of the macros that have been defined so far.
    defined_macros: Vec<String>,
    /// Whether any token was printed on a line other than its own.
    has_moved_line: bool,
    /// Whether any token was printed at a line or a column other than its own.
    has_moved_column: bool,
}

impl Printed {
    /// Prints `tokens`, the first of which are at or near `start`.
    pub fn new(tokens: TokenStream, start: Span, hygiene: &Hygiene) -> Self {
        let module_line = start.unwrap().line().min(Span::call_site().unwrap().line());
        let first_line = if may_read_lines(tokens.clone()) { 1 } else { module_line };
        Self::from_line(first_line, tokens, start, hygiene, true)
    }

    /// Prints `tokens` for a file that a slice of the crate includes. They keep the lines of the user's file.
    pub fn as_piece(tokens: TokenStream, start: Span, hygiene: &Hygiene) -> Self {
        Self::from_line(1, tokens, start, hygiene, false)
    }

    fn from_line(first_line: usize, tokens: TokenStream, start: Span, hygiene: &Hygiene, is_root: bool) -> Self {
        let mut printed = Self {
            text: String::new(),
            line_offset: first_line.saturating_sub(1),
            macro_crates: Vec::new(),
            places: Vec::new(),
            file: start.unwrap().file(),
            position: (1, 1),
            joint: false,
            macro_depth: 0,
            defined_macros: Vec::new(),
            has_moved_line: false,
            has_moved_column: false,
        };
        let (before, after) = hygiene.wrapper(is_root).unwrap_or_default();
        printed.append(&before);
        printed.stream(tokens, hygiene);
        printed.append(after);
        printed
    }

    /// Fails if the module uses `Location::caller` and some tokens could not be printed at their own positions, since a
    /// GPU could then get other line or column numbers than the host.
    pub fn check_places(&self) -> syn::Result<()> {
        let find = |name: &str| {
            self.places.iter().map(|(_, span)| *span).find(|span| span.source_text().as_deref() == Some(name))
        };
        if !self.has_moved_column || !self.text.contains("Location") {
            return Ok(());
        }
        let reads_moved = find("caller").is_some() && (self.has_moved_line || find("column").is_some());
        let Some(span) = find("Location").filter(|_| reads_moved) else { return Ok(()) };
        let message = "a GPU would give this `Location` other numbers than the host, since a macro has moved the code: \
                       pass `line!()` and `column!()` as values, or write the module out";
        Err(syn::Error::new(span, message))
    }

    /// The span of the last token that starts at or before a line and column of the text, if the text has that line.
    pub fn span_at(&self, line: usize, column: usize) -> Option<Span> {
        self.places.iter().find(|((own, _), _)| *own == line)?;
        self.places.iter().rev().find(|(place, _)| *place <= (line, column)).map(|(_, span)| *span)
    }

    /// Prints `tokens`. It replaces `line!()`, `column!()` and `$crate`, and adds the labels that `hygiene` needs.
    fn stream(&mut self, tokens: TokenStream, hygiene: &Hygiene) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = tokens.iter().enumerate();
        while let Some((index, token)) = rest.next() {
            match token {
                _ if let Some(value) = self.place_value(&tokens[index..]) => {
                    self.put(&format!("{value}u32"), token.span());
                    rest.nth(1);
                }
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::None => ("", ""),
                        Delimiter::Parenthesis => ("(", ")"),
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                    };
                    self.put(open, group.span_open());
                    let defines_macro =
                        matches!(&tokens[..index], [.., keyword, _, _] if is_ident(keyword, "macro_rules"));
                    self.defined_macros.extend(defines_macro.then(|| tokens[index - 1].to_string()));
                    self.macro_depth += usize::from(defines_macro);
                    self.stream(group.stream(), hygiene);
                    self.macro_depth -= usize::from(defines_macro);
                    self.put(close, group.span_close());
                }
                TokenTree::Punct(punct) => {
                    self.put(&punct.to_string(), punct.span());
                    self.joint = punct.spacing() == Spacing::Joint;
                }
                _ if is_ident(token, "$crate") => self.macro_crate(token.span()),
                _ => {
                    self.put(&token.to_string(), token.span());
                    self.note_if_moved(token);
                    if let Some(label) = hygiene.label(&tokens, index) {
                        self.append(&format!(" {label} "));
                    }
                }
            }
        }
    }

    /// If `tokens` start with a `line!()` or `column!()` whose value is the position of that very call, returns the
    /// value.
    ///
    /// The value is printed instead of the call because the text cannot go back to an earlier position, as it would
    /// have to where a macro has reordered its arguments. A call in a macro's body is left alone, since its value is
    /// the position at which that macro is called.
    fn place_value(&self, tokens: &[TokenTree]) -> Option<usize> {
        let [TokenTree::Ident(name), bang, TokenTree::Group(input), ..] = tokens else { return None };
        let is_call = is_punct(bang, '!') && input.stream().is_empty() && !self.text.ends_with("::");
        let is_call = is_call && !self.defined_macros.contains(&name.to_string());
        match &*name.to_string() {
            _ if !is_call || self.macro_depth > 0 || context(name.span()) != Some(0) => None,
            "line" => Some(name.span().unwrap().line()),
            "column" => Some(name.span().unwrap().column()),
            _ => None,
        }
    }

    /// Records whether `token`, which was just printed, is away from its own line or column. A token that hipr
    /// generated, or that comes from a doc comment, has no position of its own and is ignored.
    fn note_if_moved(&mut self, token: &TokenTree) {
        let span = token.span().unwrap();
        let &((line, column), _) = self.places.last().expect("a token was just put");
        let has_own_line = line + self.line_offset == span.line();
        if !self.has_moved_line
            && (!has_own_line || column != span.column())
            && span.source_text() == Some(token.to_string())
        {
            (self.has_moved_line, self.has_moved_column) = (!has_own_line, true);
        }
    }

    /// Prints a `$crate` as a name such as `__hipr_crate_0`. The compiler binds that name to the crate in whose file
    /// the `$crate` is written.
    fn macro_crate(&mut self, span: Span) {
        let file = span.unwrap().local_file().unwrap_or_else(|| span.unwrap().file().into());
        let known = self.macro_crates.iter().position(|known| known.file == file);
        let name = format!("__hipr_crate_{}", known.unwrap_or(self.macro_crates.len()));
        self.put(&name, span);
        if known.is_none() {
            let place = self.places.last().expect("a token was just put").0;
            self.macro_crates.push(MacroCrate { name, file, place });
        }
    }

    /// Prints one token's `text`, at the position of `span` if it can, and records where it went.
    fn put(&mut self, text: &str, span: Span) {
        if text.is_empty() {
            return;
        }
        if !std::mem::take(&mut self.joint) {
            // Tokens need no space beside a bracket, whose span may be that of its whole group.
            let is_bracket = |character| "()[]{}".contains(character);
            self.move_to(span, text.starts_with(is_bracket) || self.text.ends_with(is_bracket));
        }
        self.places.push((self.position, span));
        self.append(text);
    }

    fn append(&mut self, text: &str) {
        self.text.push_str(text);
        self.position = match text.rsplit_once('\n') {
            Some((earlier, last)) => (self.position.0 + 1 + earlier.matches('\n').count(), 1 + last.chars().count()),
            None => (self.position.0, self.position.1 + text.chars().count()),
        };
    }

    /// Pads the text up to where `span` starts. If that is in another file or has been passed already, as for a token
    /// that a macro made or moved, the token follows the last one, after a space unless `may_touch` is set.
    fn move_to(&mut self, span: Span, may_touch: bool) {
        let source = span.unwrap();
        let (line, column) = (source.line().saturating_sub(self.line_offset), source.column());
        let touches = (line, column) == self.position
            && self.places.last().is_some_and(|(_, last)| {
                let end = last.unwrap().end();
                (end.file(), end.line(), end.column()) == (source.file(), source.line(), column)
            });
        if source.file() != self.file || ((line, column) <= self.position && !touches) {
            return self.append(if may_touch { "" } else { " " });
        }
        if line > self.position.0 {
            self.text.extend(std::iter::repeat_n('\n', line - self.position.0));
            self.position = (line, 1);
        }
        self.text.extend(std::iter::repeat_n(' ', column - self.position.1));
        self.position.1 = column;
    }
}

/// Whether code may use `line!` or `Location`, directly or through an included file or another crate.
fn may_read_lines(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(index, token)| match token {
        TokenTree::Group(group) => may_read_lines(group.stream()),
        TokenTree::Ident(name) => match &*name.to_string() {
            "line" | "include" => match &tokens[index + 1..] {
                [next, ..] => is_punct(next, '!') || is_ident(next, "as"),
                [] => false,
            },
            "Location" | "$crate" => true,
            name => hipr_compiler::is_other_crate(name),
        },
        _ => false,
    })
}
