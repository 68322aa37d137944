//! Reads the MIR that rustc prints, for what each statement resolved to.

use std::path::PathBuf;

use crate::request::CRATE_NAME;

/// Statements that resolve no name.
const PLUMBING: [&str; 9] = ["let ", "debug ", "scope ", "Storage", "assert(", "drop(", "bb", "//", "coroutine"];

/// Parts of the paths that formatting and panics expand to, which differ between `std` and `core`.
const RUNTIME: [&str; 4] = ["fmt::Arguments", "core::panicking::", "std::rt::", "print::print_here"];

/// A file, a line and a column.
pub(super) type Place = (PathBuf, usize, usize);

/// How much of a statement becomes words.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// What it names, which is the same on every target.
    Names,
    /// Its variables and its byte strings too.
    All,
}

/// A function, a closure or a constant.
pub(super) struct Body<'a> {
    /// Its path from the crate's root. A closure or an unnamed constant has the path of the item around it.
    pub path: String,
    /// The line that it starts with.
    pub header: &'a str,
    text: &'a str,
}

/// A statement that names a function, a constant or a type, or holds a literal.
pub(super) struct Statement<'a> {
    /// Its words, which are the same on the host and a GPU if it means the same.
    pub words: Vec<Word<'a>>,
    /// As printed, less its destination and its jumps.
    pub text: &'a str,
    /// Its place if rustc printed that, or that of the last statement before it in the body's own file.
    pub place: Option<Place>,
}

/// A literal, a mark, or one of the last names of a path. The rest of a path depends on what re-exports the item.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub name: &'a str,
    /// The crate that its path starts with, unless it is known to be an item of the module.
    pub library: Option<&'a str>,
    /// The child modules and functions that it lies in, if it is an item of the module.
    pub own_path: Option<&'a str>,
    /// Whether it is the type, trait or enum that the next word belongs to.
    pub is_owner: bool,
}

impl<'a> Word<'a> {
    /// A word that is no part of a path.
    pub fn mark(name: &'a str) -> Self {
        Self { name, library: None, own_path: None, is_owner: false }
    }

    /// Whether it is a string or a byte string.
    pub fn is_string(&self) -> bool {
        self.name.ends_with('"')
    }
}

/// The MIR without the lines that [`Body::statements`] has no use for.
pub(super) fn abridge(mir: &str) -> String {
    let mut abridged = String::new();
    for body in bodies(mir) {
        abridged.extend([body.header, "\n"]);
        for line in body.text.lines().map(str::trim_start) {
            let (code, place) = split_place(line);
            if resolves(code) || code.starts_with("let mut _0:") {
                abridged.extend([" ", code, " // scope 0 at ", place, "\n"]);
            }
        }
    }
    abridged
}

/// The MIR without the lines that are only comments, which are half of it.
pub(super) fn without_comments(mir: &str) -> String {
    mir.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

pub(super) fn bodies(mir: &str) -> Vec<Body<'_>> {
    let (mut starts, mut offset) = (Vec::new(), 0);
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

/// The path in a header such as `fn a::<impl at a.rs:1:1: 1:9>::f::{closure#0}(_1: u8) -> u8 {`.
fn path(header: &str) -> String {
    let keywords = ["fn ", "const ", "static mut ", "static "];
    let mut rest = keywords.iter().find_map(|keyword| header.strip_prefix(keyword)).unwrap_or(header);
    let mut names = Vec::new();
    loop {
        let len =
            if rest.starts_with("<impl at ") { impl_len(rest) } else { rest.find([':', '(']).unwrap_or(rest.len()) };
        match &rest[..len] {
            name if name.starts_with('<') => names.push("impl"),
            name if name.starts_with('{') || name.starts_with("promoted[") => {}
            name => names.push(name.trim_start_matches("r#")),
        }
        match rest[len..].strip_prefix("::") {
            Some(more) => rest = more,
            None => return names.join("::"),
        }
    }
}

/// The length of the `<impl at file:1:2: 3:4>` that `text` starts with.
fn impl_len(text: &str) -> usize {
    let end = text.match_indices('>').find(|(at, _)| text[..*at].ends_with(|c: char| c.is_ascii_digit()));
    end.map_or(text.len(), |(at, _)| at + 1)
}

/// Splits `code; // scope 1 at place`.
fn split_place(line: &str) -> (&str, &str) {
    let comment = line.rsplit_once(" // ").and_then(|(code, comment)| Some((code, comment.split_once(" at ")?)));
    match comment {
        Some((code, (scope, place)))
            if scope.contains("scope ") && code.trim_end().ends_with(';') && !place.contains('"') =>
        {
            (code.trim_end(), place)
        }
        _ => (line, ""),
    }
}

fn resolves(code: &str) -> bool {
    let is_operator = code.split_once(" = ").is_some_and(|(_, value)| value.starts_with(char::is_uppercase));
    !PLUMBING.iter().any(|start| code.starts_with(start))
        && (is_operator || ["const ", " -> ", "::"].iter().any(|mark| code.contains(mark)))
        && !code.starts_with("goto ")
        && !RUNTIME.iter().any(|path| code.contains(path))
}

/// Reads `file:1:2: 3:4`.
pub(super) fn parse_place(place: &str) -> Option<Place> {
    let mut parts = place.rsplit_once(": ")?.0.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((parts.next()?.into(), line, column))
}

impl Statement<'_> {
    /// Its text for a message: without the arguments if it is a call.
    pub fn callee(&self) -> &str {
        let starts = ["(move _", "(copy _", "(const ", "()"].into_iter().filter_map(|start| self.text.find(start));
        let callee = &self.text[..starts.min().unwrap_or(self.text.len())];
        if callee.contains("::") && !callee.starts_with("const ") { callee } else { self.text }
    }
}

impl<'a> Body<'a> {
    /// Its statements. `module` is how the paths of the module's own items start, which differs between the two sides.
    pub fn statements(&self, module: &str) -> Vec<Statement<'a>> {
        // A coroutine starts with a jump on its state, and has one more state if a panic can unwind.
        let mut is_resuming = self.header.contains("Pin<&mut {");
        let mut statements = Vec::new();
        for (code, place) in self.lines() {
            if code.starts_with("switchInt(") && std::mem::take(&mut is_resuming) {
                continue;
            }
            // Before edition 2021, `std` takes a panic's constant as an operand where `core` has a statement for it.
            let payload =
                code.split_once("std::rt::begin_panic::<&str>(").and_then(|(_, rest)| rest.rsplit_once(") -> "));
            let code = payload.map_or(code, |(operand, _)| operand);
            if resolves(code) {
                let text = operation(code);
                let (words, strings) = words(text, module, Detail::Names);
                let words = Some(words).filter(|words| !is_trivial(text, words, module));
                // Each string stands alone, so that one that names a place can be left out.
                let strings = strings.into_iter().filter(|string| !string.contains(CRATE_NAME));
                let strings = strings.map(|string| (vec![Word::mark(string)], string));
                let parts = words.map(|words| (words, text)).into_iter().chain(strings);
                statements.extend(parts.map(|(words, text)| Statement { words, text, place: place.clone() }));
            }
        }
        statements
    }

    /// Each line's code, and its place or that of the last line before it in the body's own file.
    pub fn lines(&self) -> impl Iterator<Item = (&'a str, Option<Place>)> {
        // A constant that is only a literal or another constant is printed on one line.
        let short = self.header.ends_with(';').then(|| self.header.rfind("= const ").map(|at| &self.header[at + 2..]));
        short.flatten().into_iter().chain(self.text.lines()).scan(None::<Place>, |own_place, line| {
            let (code, place) = split_place(line.trim_start());
            let place = parse_place(place).filter(|(file, ..)| own_place.as_ref().is_none_or(|(own, ..)| own == file));
            *own_place = place.or(own_place.take());
            Some((code, own_place.clone()))
        })
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.header.contains(text) || self.text.contains(text)
    }

    /// The place of the `impl` and the type's path within `module`, if this is the `drop` of a type of that module.
    pub fn destructor(&self, module: &str) -> Option<(&'a str, &'a str)> {
        let (before, rest) = self.header.split_once(">::drop(_1: &mut ")?;
        let (_, place) = before.rsplit_once("<impl at ")?;
        Some((place, rest.strip_prefix(module)?.strip_suffix(") -> () {")?.split('<').next()?))
    }
}

/// A statement without the place that it assigns to, nor the blocks that a call goes on to.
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

/// Whether an operation only moves values about, or is one that the two sides' `println!` differ in.
fn is_trivial(text: &str, words: &[Word<'_>], module: &str) -> bool {
    let is_deref = text.contains("::Deref>::deref(") || text.contains("::DerefMut>::deref_mut(");
    let is_on_own_type = !module.is_empty() && text.strip_prefix('<').is_some_and(|rest| rest.starts_with(module));
    text.starts_with('&') || text.starts_with("discriminant(") || text.starts_with("deref_copy ")
        // Whether a dependency's type has a field itself or through `Deref` shows in nothing else.
        || is_deref && !is_on_own_type
        || words.iter().all(|word| ["const", "(", ")"].contains(&word.name))
}

/// The words of an operation, and apart from them its strings.
pub(super) fn words<'a>(mut rest: &'a str, module: &str, detail: Detail) -> (Vec<Word<'a>>, Vec<&'a str>) {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '#';
    let (mut words, mut strings) = (Vec::new(), Vec::new());
    loop {
        let within = rest.strip_prefix(module).filter(|_| !module.is_empty());
        rest = within.unwrap_or(rest);
        let Some(first) = rest.chars().next() else { return (words, strings) };
        let len = if first == '"' || rest.starts_with("b\"") {
            // Format strings become byte strings, and the two sides' `println!` differ in those.
            strings.extend((first == '"' || detail == Detail::All).then(|| &rest[..quoted_len(rest)]));
            quoted_len(rest)
        } else if first == '\'' {
            let is_char = rest[1..].starts_with('\\') || rest.chars().nth(2) == Some('\'');
            let len = if is_char {
                quoted_len(rest)
            } else {
                rest[1..].find(|c| !is_name(c)).map_or(rest.len(), |at| at + 1)
            };
            words.extend(is_char.then(|| Word::mark(&rest[..len])));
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
                // This is the module that holds an `impl`.
                _ if rest[len..].starts_with("::<impl ") => 0,
                [name] if name == "impl" || is_numbered(name, "bb") || is_numbered(name, "alloc") => 0,
                [.., owner, _] if owner.starts_with(char::is_uppercase) => 2,
                _ => 1,
            };
            let root = if ["core", "alloc"].contains(&names[0]) { "std" } else { names[0] };
            let library = Some(root).filter(|_| names.len() > 1 && within.is_none());
            let modules = &names[..names.len() - kept];
            let own_path =
                within.map(|_| &rest[..rest.match_indices("::").take(modules.len()).last().map_or(0, |it| it.0)]);
            let kept = names[modules.len()..].iter().rev().enumerate().rev();
            words.extend(kept.map(|(after, name)| Word { name, library, own_path, is_owner: after > 0 }));
            len
        } else {
            // With no angle brackets, `<impl Type<T>>::method` is `Type::<T>::method`.
            let len = first.len_utf8();
            words.extend((!" <>:,".contains(first)).then(|| Word::mark(&rest[..len])));
            len
        };
        rest = &rest[len..];
    }
}

/// Whether a name is a word and a number, as rustc names blocks and allocations.
pub(super) fn is_numbered(name: &str, word: &str) -> bool {
    name.strip_prefix(word).is_some_and(|number| number.parse::<u64>().is_ok())
}

/// The length of the string or character that `text` starts with.
fn quoted_len(text: &str) -> usize {
    let (bytes, start) = (text.as_bytes(), usize::from(text.starts_with('b')));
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

/// The length of a place such as `_1` or `((*_1).0: [u8; 2])[_2]`.
fn place_len(text: &str) -> usize {
    let local = || text.find(|c: char| c != '_' && !c.is_ascii_digit()).unwrap_or(text.len());
    let mut len = if text.starts_with('(') { group_len(text) } else { local() };
    while text[len..].starts_with('[') {
        len += group_len(&text[len..]);
    }
    len
}
