//! Reads the MIR that rustc prints, to learn what each statement resolved to.
//!
//! [`bodies`] splits the text into functions and constants. [`Body::statements`] picks out the lines that name
//! something, and [`tokens`] reduces each to what should be the same in every build.

use std::path::PathBuf;

use super::generated;
use crate::request::CRATE_NAME;

/// The prefixes of the lines of MIR that resolve no name.
const PLUMBING: [&str; 9] = ["let ", "debug ", "scope ", "Storage", "assert(", "drop(", "bb", "//", "coroutine"];

/// Parts of the paths that formatting and panics expand to, which differ between `std` and `core`.
const RUNTIME: [&str; 4] = ["fmt::Arguments", "core::panicking::", "std::rt::", "print::print_here"];

/// A file, a line and a column.
pub(super) type Location = (PathBuf, usize, usize);

/// How much of a statement [`tokens`] keeps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// Only the items and the literals that the statement names, which are the same on every target.
    Names,
    /// The statement's variables and byte strings as well as its items and literals.
    All,
}

/// The MIR of one function, closure, constant or static.
#[derive(Clone)]
pub(super) struct Body<'a> {
    /// The body's path from the crate's root, with `impl` for each `impl` block. A closure or an unnamed constant has
    /// the path of the item around it.
    pub path: String,
    /// The body's first line, such as `fn f(_1: u8) -> u8 {`.
    pub header: &'a str,
    /// The lines after the header.
    pub text: &'a str,
}

/// A statement that names a function, a constant or a type, or holds a literal.
pub(super) struct Statement<'a> {
    /// The statement's tokens, which are the same on the host and a GPU if it means the same on both.
    pub tokens: Vec<Token<'a>>,
    /// The statement as rustc printed it, without its destination and its jumps.
    pub text: &'a str,
    /// The statement's source location. If rustc printed none, or one in another file than the body's, this is the
    /// location of the last statement before it that is in the body's file.
    pub location: Option<Location>,
}

/// A literal, a punctuation mark, or one of the last names of a path. The rest of a path is dropped, since it depends
/// on what re-exports the item.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub name: &'a str,
    /// The crate that the token's path starts with, unless the token is known to be an item of the module.
    pub library: Option<&'a str>,
    /// If the token is an item of the module, the path of the child modules and functions that it lies in.
    pub own_path: Option<&'a str>,
    /// Whether the token is the type, trait or enum that the next token belongs to.
    pub is_owner: bool,
}

impl<'a> Token<'a> {
    /// A token that is not part of a path.
    pub fn plain(name: &'a str) -> Self {
        Self { name, library: None, own_path: None, is_owner: false }
    }

    /// Whether the token is a string or a byte string.
    pub fn is_string(&self) -> bool {
        self.name.ends_with('"')
    }
}

/// One build's MIR of a module.
///
/// The module's path has two forms, `defined` and `used`. They differ if the module is inside an `impl` or a closure,
/// or is named by a keyword.
#[derive(Clone, Copy)]
pub(super) struct ModuleMir<'a> {
    /// The bodies of the whole crate that the module is in.
    pub bodies: &'a [Body<'a>],
    /// The prefix of [`Body::path`] for the module's items.
    pub defined: &'a str,
    /// The prefix of the paths by which statements name the module's items.
    pub used: &'a str,
}

impl<'a> ModuleMir<'a> {
    /// Finds each module among a crate's `bodies` that has a function called `anchor`.
    ///
    /// That function calls itself, so its own path gives `defined`, and the path in its call gives `used`.
    pub fn find_all(bodies: &'a [Body<'a>], anchor: &str) -> Vec<Self> {
        let modules = bodies.iter().filter_map(|body| {
            let defined = body.path.strip_suffix(anchor)?;
            let (used, _) = body.statements("").iter().find_map(|call| call.text.split_once(anchor))?;
            Some(Self { bodies, defined, used })
        });
        modules.collect()
    }
}

/// Returns the MIR without the lines that [`Body::statements`] has no use for, so that it is smaller in the cache.
pub(super) fn abridge(mir: &str) -> String {
    let mut abridged = String::new();
    for body in bodies(mir) {
        abridged.extend([body.header, "\n"]);
        for line in body.text.lines().map(str::trim_start) {
            let (code, location) = split_location(line);
            if resolves(code) || code.starts_with("let mut _0:") || generated::held_captures(code).is_some() {
                abridged.extend([" ", code, " // scope 0 at ", location, "\n"]);
            }
        }
    }
    abridged
}

/// Returns the MIR without the lines that are only comments, which make up half of it.
pub(super) fn without_comments(mir: &str) -> String {
    mir.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// Splits printed MIR into its bodies, and skips the dumps of constants' memory between them.
pub(super) fn bodies(mir: &str) -> Vec<Body<'_>> {
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in mir.split_inclusive('\n') {
        if !matches!(line.as_bytes()[0], b' ' | b'\n' | b'}' | b'/') {
            starts.push((offset, line.trim_end()));
        }
        offset += line.len();
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([mir.len()]);
    let bodies = starts.iter().zip(ends).filter(|((_, header), _)| !is_allocation(header));
    bodies
        .map(|(&(start, header), end)| Body { path: path(header), header, text: &mir[start + header.len()..end] })
        .collect()
}

fn is_allocation(header: &str) -> bool {
    header.split_once(" (").is_some_and(|(name, _)| is_numbered(name, "alloc"))
}

/// Returns the [`Body::path`] for a header. `fn a::<impl at a.rs:1:1: 1:9>::f::{closure#0}(_1: u8) -> u8 {` gives
/// `a::impl::f`.
pub(super) fn path(header: &str) -> String {
    let names = segments(header).into_iter().filter_map(|name| match name {
        _ if name.starts_with('<') => Some("impl"),
        _ if name.starts_with('{') || name.starts_with("promoted[") => None,
        _ => Some(name.trim_start_matches("r#")),
    });
    Vec::from_iter(names).join("::")
}

/// Splits the name in a body's header at each `::`.
fn segments(header: &str) -> Vec<&str> {
    let keywords = ["fn ", "const ", "static mut ", "static "];
    let mut rest = keywords.iter().find_map(|keyword| header.strip_prefix(keyword)).unwrap_or(header);
    let mut segments = Vec::new();
    loop {
        let len =
            if rest.starts_with("<impl at ") { impl_len(rest) } else { rest.find([':', '(']).unwrap_or(rest.len()) };
        segments.push(&rest[..len]);
        match rest[len..].strip_prefix("::") {
            Some(more) => rest = more,
            None => return segments,
        }
    }
}

/// The length of the `<impl at file:1:2: 3:4>` that `text` starts with.
fn impl_len(text: &str) -> usize {
    let end = text.match_indices('>').find(|(at, _)| text[..*at].ends_with(|c: char| c.is_ascii_digit()));
    end.map_or(text.len(), |(at, _)| at + 1)
}

/// Splits a line such as `code; // scope 1 at file:1:2: 3:4` into its code and its location, which is empty if it has
/// none.
fn split_location(line: &str) -> (&str, &str) {
    let comment = line.rsplit_once(" // ").and_then(|(code, comment)| Some((code, comment.split_once(" at ")?)));
    match comment {
        Some((code, (scope, location)))
            if scope.contains("scope ") && code.trim_end().ends_with(';') && !location.contains('"') =>
        {
            (code.trim_end(), location)
        }
        _ => (line, ""),
    }
}

/// Whether a line of MIR resolves a name or holds a literal, and so is worth comparing.
fn resolves(code: &str) -> bool {
    let is_operator = code.split_once(" = ").is_some_and(|(_, value)| value.starts_with(char::is_uppercase));
    !PLUMBING.iter().any(|start| code.starts_with(start))
        && (is_operator || ["const ", " -> ", "::"].iter().any(|mark| code.contains(mark)))
        && !code.starts_with("goto ")
        && !RUNTIME.iter().any(|path| code.contains(path))
}

/// Returns the start of a source range that is printed as `file:1:2: 3:4`.
pub(super) fn parse_location(location: &str) -> Option<Location> {
    let mut parts = location.rsplit_once(": ")?.0.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((parts.next()?.into(), line, column))
}

impl Statement<'_> {
    /// Returns the function that the statement calls, for use in an error, or its whole text if it is not a call.
    pub fn callee(&self) -> &str {
        let starts = ["(move _", "(copy _", "(const ", "()"].into_iter().filter_map(|start| self.text.find(start));
        let callee = &self.text[..starts.min().unwrap_or(self.text.len())];
        if callee.contains("::") && !callee.starts_with("const ") { callee } else { self.text }
    }
}

impl<'a> Body<'a> {
    /// Returns the body's statements that resolve a name or hold a literal. `module` is the prefix by which they name
    /// the module's own items, which differs between the host and a GPU.
    pub fn statements(&self, module: &str) -> Vec<Statement<'a>> {
        // A coroutine starts with a switch on its state. That is skipped, since it has one more case where a panic can
        // unwind.
        let mut is_resuming = self.header.contains("Pin<&mut {");
        let mut statements = Vec::new();
        for (code, location) in self.lines() {
            if code.starts_with("switchInt(") && std::mem::take(&mut is_resuming) {
                continue;
            }
            // Before edition 2021, `std` takes a panic's constant as an operand where `core` has a statement for it.
            let payload =
                code.split_once("std::rt::begin_panic::<&str>(").and_then(|(_, rest)| rest.rsplit_once(") -> "));
            let code = payload.map_or(code, |(operand, _)| operand);
            if resolves(code) {
                let text = operation(code);
                let (tokens, strings) = tokens(text, module, Detail::Names);
                let tokens = Some(tokens).filter(|tokens| !is_trivial(text, tokens, module));
                // Each string becomes a statement of its own, so that one that names the device crate, as
                // `module_path!()` does, can be left out.
                let strings = strings.into_iter().filter(|string| !string.contains(CRATE_NAME));
                let strings = strings.map(|string| (vec![Token::plain(string)], string));
                let parts = tokens.map(|tokens| (tokens, text)).into_iter().chain(strings);
                statements.extend(parts.map(|(tokens, text)| Statement { tokens, text, location: location.clone() }));
            }
        }
        statements
    }

    /// Returns each line's code, and its source location as [`Statement::location`] describes it.
    pub fn lines(&self) -> impl Iterator<Item = (&'a str, Option<Location>)> {
        // A constant that is only a literal or another constant is printed on one line.
        let short = self.header.ends_with(';').then(|| self.header.rfind("= const ").map(|at| &self.header[at + 2..]));
        short.flatten().into_iter().chain(self.text.lines()).scan(None::<Location>, |own_location, line| {
            let (code, location) = split_location(line.trim_start());
            // A slice declares a closure's captures in another file than its body.
            let location = if generated::held_captures(code).is_some() { "" } else { location };
            let location =
                parse_location(location).filter(|(file, ..)| own_location.as_ref().is_none_or(|(own, ..)| own == file));
            *own_location = location.or(own_location.take());
            Some((code, own_location.clone()))
        })
    }

    /// Whether this body is the constant that `thread_local!` defines.
    pub fn is_thread_local(&self) -> bool {
        let constant = self.header.strip_prefix("const ").and_then(|rest| rest.split_once(": "));
        constant.is_some_and(|(name, ty)| !name.ends_with([']', '}']) && ty.starts_with("std::thread::LocalKey<"))
    }

    /// If this body is the closure of a `closure!`, returns the name of the variable that holds its captures.
    pub fn held_captures(&self) -> Option<&'a str> {
        let is_closure = self.header.contains("{closure#");
        self.text.lines().take_while(|_| is_closure).take(16).find_map(generated::held_captures)
    }

    /// Whether this is a closure or an unnamed constant, and so has the path of the item around it.
    pub fn is_nested(&self) -> bool {
        segments(self.header).last().is_some_and(|last| last.starts_with('{') || last.starts_with("promoted["))
    }

    pub fn with_path(&self, path: String) -> Self {
        Self { path, header: self.header, text: self.text }
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.header.contains(text) || self.text.contains(text)
    }

    /// If this body is the `drop` of a type whose path starts with `module`, returns the location of the `impl` and the
    /// rest of the type's path.
    pub fn destructor(&self, module: &str) -> Option<(&'a str, &'a str)> {
        let (before, rest) = self.header.split_once(">::drop(_1: &mut ")?;
        let (_, location) = before.rsplit_once("<impl at ")?;
        Some((location, rest.strip_prefix(module)?.strip_suffix(") -> () {")?.split('<').next()?))
    }
}

/// Returns a statement without the place that it assigns to, and without the basic blocks that a call continues at.
fn operation(code: &str) -> &str {
    let code = code.trim_end_matches(';');
    if code.starts_with("switchInt(") {
        return code;
    }
    let code = if code.starts_with("const ") { code } else { code.split_once(" = ").map_or(code, |(_, value)| value) };
    let jumps = code
        .rsplit_once(") -> ")
        .filter(|(_, to)| ["[return: ", "bb", "unwind "].iter().any(|start| to.starts_with(start)));
    jumps.map_or(code, |(call, _)| &code[..=call.len()])
}

/// Whether an operation is left out of the comparison: one that only moves values about, or one in which the two sides'
/// `println!` differ.
fn is_trivial(text: &str, tokens: &[Token<'_>], module: &str) -> bool {
    let is_deref = text.contains("::Deref>::deref(") || text.contains("::DerefMut>::deref_mut(");
    let is_on_own_type = !module.is_empty() && text.strip_prefix('<').is_some_and(|rest| rest.starts_with(module));
    text.starts_with('&') || text.starts_with("discriminant(") || text.starts_with("deref_copy ")
        // A dependency's type may have a field directly on one side and through `Deref` on the other, and the call of
        // `deref` is then the only difference.
        || is_deref && !is_on_own_type
        || tokens.iter().all(|token| ["const", "(", ")"].contains(&token.name))
}

/// Splits an operation into its tokens and, separately, its strings. `module` is the prefix by which it names the
/// module's own items.
pub(super) fn tokens<'a>(mut rest: &'a str, module: &str, detail: Detail) -> (Vec<Token<'a>>, Vec<&'a str>) {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '#';
    let (mut tokens, mut strings) = (Vec::new(), Vec::new());
    loop {
        let within = rest.strip_prefix(module).filter(|_| !module.is_empty());
        rest = within.unwrap_or(rest);
        let Some(first) = rest.chars().next() else { return (tokens, strings) };
        let len = if first == '"' || rest.starts_with("b\"") {
            // Format strings become byte strings, and the two sides' `println!` differ in those, so only `Detail::All`
            // keeps them.
            strings.extend((first == '"' || detail == Detail::All).then(|| &rest[..quoted_len(rest)]));
            quoted_len(rest)
        } else if first == '\'' {
            let is_char = rest[1..].starts_with('\\') || rest.chars().nth(2) == Some('\'');
            let len = if is_char {
                quoted_len(rest)
            } else {
                rest[1..].find(|c| !is_name(c)).map_or(rest.len(), |at| at + 1)
            };
            tokens.extend(is_char.then(|| Token::plain(&rest[..len])));
            len
        } else if let Some(place) = rest.strip_prefix("move ").or_else(|| rest.strip_prefix("copy ")) {
            5 + if detail == Detail::All { 0 } else { place_len(place) }
        } else if rest.starts_with("<impl at ") {
            impl_len(rest)
        } else if rest.starts_with("DefId(") {
            rest.find(']').map_or(rest.len(), |at| at + 1)
        } else if ["{clos", "{cons", "{coro", "{async", "{alloc", "{impl#"].iter().any(|start| rest.starts_with(start))
        {
            group_len(rest)
        } else if rest.starts_with("promoted[") {
            8 + group_len(&rest[8..])
        } else if is_name(first) {
            let mut names = Vec::new();
            let mut len = 0;
            loop {
                let end = rest[len..].find(|c| !is_name(c)).map_or(rest.len(), |at| len + at);
                names.push(rest[len..end].trim_start_matches("r#"));
                len = end;
                match rest[end..].strip_prefix("::") {
                    Some(next) if next.starts_with(is_name) && !next.starts_with("promoted[") => len += 2,
                    _ => break,
                }
            }
            let kept = match *names {
                // A path before `::<impl ` is only the module that holds the `impl`.
                _ if rest[len..].starts_with("::<impl ") => 0,
                [name] if name == "impl" || is_numbered(name, "bb") || is_numbered(name, "alloc") => 0,
                [.., owner, _] if owner.starts_with(char::is_uppercase) => 2,
                _ => 1,
            };
            let modules = &names[..names.len() - kept];
            // An `extern crate` in the module makes rustc name that crate's items through the module.
            let is_standard = |name: &&str| ["core", "alloc", "std"].contains(name);
            let is_through_module = within.is_some() && modules.iter().any(is_standard);
            let within = within.filter(|_| !is_through_module);
            let root = if is_through_module || is_standard(&names[0]) { "std" } else { names[0] };
            let library = Some(root).filter(|_| names.len() > 1 && within.is_none());
            let own_path =
                within.map(|_| &rest[..rest.match_indices("::").take(modules.len()).last().map_or(0, |it| it.0)]);
            let kept = names[modules.len()..].iter().rev().enumerate().rev();
            tokens.extend(kept.map(|(after, name)| Token { name, library, own_path, is_owner: after > 0 }));
            len
        } else {
            // Angle brackets are dropped, so that `<impl Type<T>>::method` has the same tokens as `Type::<T>::method`.
            let len = first.len_utf8();
            tokens.extend((!" <>:,".contains(first)).then(|| Token::plain(&rest[..len])));
            len
        };
        rest = &rest[len..];
    }
}

/// Whether `name` is `prefix` followed by a number, which is how rustc names basic blocks, locals and allocations.
pub(super) fn is_numbered(name: &str, prefix: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|number| number.parse::<u64>().is_ok())
}

/// The length of the string or character that `text` starts with.
fn quoted_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let start = usize::from(text.starts_with('b'));
    let mut len = start + 1;
    while len < bytes.len() && bytes[len] != bytes[start] {
        len += 1 + usize::from(bytes[len] == b'\\');
    }
    text.len().min(len + 1)
}

/// The length of the bracketed text that `text` starts with.
fn group_len(text: &str) -> usize {
    let mut depth = 0;
    let close = text.bytes().position(|byte| {
        depth += i32::from(matches!(byte, b'(' | b'[' | b'{')) - i32::from(matches!(byte, b')' | b']' | b'}'));
        depth == 0
    });
    close.map_or(text.len(), |at| at + 1)
}

/// The length of the MIR place that `text` starts with, such as `_1` or `((*_1).0: [u8; 2])[_2]`.
fn place_len(text: &str) -> usize {
    let local = || text.find(|c: char| c != '_' && !c.is_ascii_digit()).unwrap_or(text.len());
    let mut len = if text.starts_with('(') { group_len(text) } else { local() };
    while text[len..].starts_with('[') {
        len += group_len(&text[len..]);
    }
    len
}
