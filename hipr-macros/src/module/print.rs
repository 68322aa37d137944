//! Prints tokens where the user wrote them, so that the device build's panics and errors have their lines.
//!
//! Lines count from the module's first, not the file's. Otherwise adding a line of host code would change
//! the source of every kernel below it, and rebuild them all. A module that may read its own lines keeps the file's.

use hipr_compiler::MacroCrate;
use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

use super::hygiene::{Hygiene, context};
use crate::tokens::{is_ident, is_punct};

pub struct Printed {
    pub text: String,
    /// What to add to a line of `text` to get the file's.
    pub line_offset: usize,
    /// The crates that `$crate` stands for in `text`.
    pub macro_crates: Vec<MacroCrate>,
    /// Each token's line and column in `text`, and its span.
    places: Vec<((usize, usize), Span)>,
    file: String,
    position: (usize, usize),
    /// Whether the last token must touch the next, as in `::` or `'a`.
    joint: bool,
    /// How many definitions of macros the next token is in.
    macro_depth: usize,
    /// The names of the macros that have been defined so far.
    defined_macros: Vec<String>,
    has_moved_line: bool,
    has_moved_column: bool,
}

impl Printed {
    /// Prints `tokens`, the first of which are at or near `start`.
    pub fn new(tokens: TokenStream, start: Span, hygiene: &Hygiene) -> Self {
        let module_line = start.unwrap().line().min(Span::call_site().unwrap().line());
        let first_line = if may_read_lines(tokens.clone()) { 1 } else { module_line };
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
        let (before, after) = hygiene.wrapper().unwrap_or_default();
        printed.append(&before);
        printed.stream(tokens, hygiene);
        printed.append(after);
        printed
    }

    /// Fails if the module uses `Location::caller`, and the text would give it other places than the file does.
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

    /// The span of the last token that starts at or before a line and column of the text.
    pub fn span_at(&self, line: usize, column: usize) -> Option<Span> {
        self.places.iter().rev().find(|(place, _)| *place <= (line, column)).map(|(_, span)| *span)
    }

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

    /// The value of the `line!()` or `column!()` that `tokens` start with, if that is its own place.
    ///
    /// The text cannot go back to an earlier place, as it would have to where a macro has reordered its arguments. In a
    /// macro's body, the value is the place of the call.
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

    /// Notes whether the token just put is away from its own line or column. One that hipr or a doc comment made has none.
    fn note_if_moved(&mut self, token: &TokenTree) {
        let (span, &((line, column), _)) = (token.span().unwrap(), self.places.last().expect("a token was just put"));
        let has_own_line = line + self.line_offset == span.line();
        if !self.has_moved_line
            && (!has_own_line || column != span.column())
            && span.source_text() == Some(token.to_string())
        {
            (self.has_moved_line, self.has_moved_column) = (!has_own_line, true);
        }
    }

    /// Prints a `$crate` as a name that the compiler gives to the crate whose file it is written in.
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

    /// Pads up to where `span` starts. A token that a macro made, or moved back, just follows the last.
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

/// Whether code may use `line!` or `Location`: by itself, in an included file, or through another crate.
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
