//! Splits Rust source into tokens.

/// The words that look like identifiers, and cannot be imported.
pub(crate) const KEYWORDS: [&str; 40] = [
    "_", "Self", "as", "async", "await", "break", "const", "continue", "crate", "dyn", "else", "enum", "extern",
    "false", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "match", "mod", "move", "mut", "pub", "ref",
    "return", "self", "static", "struct", "super", "trait", "true", "type", "unsafe", "use", "where", "while",
];

/// Whether a token is an opening bracket.
pub(crate) fn opens(token: impl AsRef<[u8]>) -> bool {
    matches!(token.as_ref(), b"(" | b"[" | b"{")
}

/// The index after the bracket that closes the one at `start`.
pub(crate) fn after_group(tokens: &[impl AsRef<[u8]>], start: usize) -> usize {
    let mut depth = 0;
    let close = tokens[start..].iter().position(|token| {
        depth += i32::from(opens(token)) - i32::from(matches!(token.as_ref(), b")" | b"]" | b"}"));
        depth == 0
    });
    close.map_or(tokens.len(), |close| start + close + 1)
}

/// Whether a byte can be part of an identifier or a number.
pub(crate) fn is_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

/// Splits Rust source into identifiers, literals and single punctuation marks, and drops its comments. The tokeniser of
/// `proc_macro` cannot be used, since it works only on rustc's own thread.
pub(crate) fn tokens(mut rest: &[u8]) -> Vec<&[u8]> {
    let until = |text: &[u8], from: usize, end: &[u8]| {
        text[from..].windows(end.len()).position(|window| window == end).map_or(text.len(), |at| from + at + end.len())
    };
    let quoted = |text: &[u8]| {
        let mut len = 1;
        while len < text.len() && text[len] != text[0] {
            len += 1 + usize::from(text[len] == b'\\');
        }
        text.len().min(len + 1)
    };
    let mut tokens = Vec::new();
    while !rest.is_empty() {
        let (len, is_token) = match rest {
            [b' ' | b'\t' | b'\r' | b'\n', ..] => (1, false),
            [b'/', b'/', ..] => (until(rest, 0, b"\n"), false),
            [b'/', b'*', ..] => (block_comment(rest), false),
            [b'"', ..] | [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..] => (quoted(rest), true),
            [first, ..] if is_word(*first) => {
                let word = rest.iter().take_while(|byte| is_word(**byte)).count();
                let hashes = rest[word..].iter().take_while(|byte| **byte == b'#').count();
                if matches!(&rest[..word], b"r" | b"br" | b"cr") && rest.get(word + hashes) == Some(&b'"') {
                    (until(rest, word + hashes + 1, &[b"\"", &rest[word..word + hashes]].concat()), true)
                } else {
                    (word, true)
                }
            }
            // This is a character literal of several bytes, whose closing quote must not start another literal.
            [b'\'', first @ 0x80..=0xff, ..] if rest.get(1 + first.leading_ones() as usize) == Some(&b'\'') => {
                (quoted(rest), true)
            }
            _ => (1, true),
        };
        tokens.extend(is_token.then_some(&rest[..len]));
        rest = &rest[len..];
    }
    tokens
}

/// The length of the `/* .. */` comment that `text` starts with, including any nested in it.
fn block_comment(text: &[u8]) -> usize {
    let mut len = 2;
    let mut depth = 1;
    while depth > 0 && len < text.len() {
        match &text[len..] {
            [b'/', b'*', ..] => (len, depth) = (len + 2, depth + 1),
            [b'*', b'/', ..] => (len, depth) = (len + 2, depth - 1),
            _ => len += 1,
        }
    }
    len
}

/// Returns the [`tokens`] of `text`, with one for each `::`, `->`, `=>`, lifetime and raw identifier.
pub(crate) fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::<&str>::new();
    for token in tokens(text.as_bytes()) {
        let start = offset(text, token);
        let touching = words.last().filter(|last| offset(text, last) + last.len() == start);
        let joins = touching.is_some_and(|last| match (*last, token) {
            (":", b":") | ("-" | "=", b">") | ("r", b"#") => true,
            (last, _) => ["'", "r#"].contains(&last) && is_word(token[0]),
        });
        let first = if joins { words.pop().map_or(start, |last| offset(text, last)) } else { start };
        words.push(&text[first..start + token.len()]);
    }
    words
}

/// The position in `text` of `token`, which must be a part of it.
pub(crate) fn offset(text: &str, token: impl AsRef<[u8]>) -> usize {
    token.as_ref().as_ptr().addr() - text.as_ptr().addr()
}

/// Whether one of the [`words`] is an identifier or a keyword.
pub(crate) fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_') && !word.ends_with(['"', '#'])
}

/// Whether one of the [`words`] is a lifetime, and not a character.
pub(crate) fn is_lifetime(word: &str) -> bool {
    word.starts_with('\'') && !word.ends_with('\'')
}

/// Splits `words` at each `separator` that is outside all brackets, angle brackets included. Empty parts are left out.
pub(crate) fn split<'a, 'b>(words: &'a [&'b str], separator: &str) -> Vec<&'a [&'b str]> {
    let mut depth = 0;
    let parts = words.split(|word| {
        depth += i32::from(opens(word) || *word == "<") - i32::from([")", "]", "}", ">"].contains(word));
        depth == 0 && *word == separator
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// The index after the `>` that closes the `<` at `start`.
pub(crate) fn after_angles(words: &[&str], start: usize) -> usize {
    let mut depth = 0;
    let close = words[start..].iter().position(|word| {
        depth += i32::from(*word == "<") - i32::from(*word == ">");
        depth == 0
    });
    close.map_or(words.len(), |close| start + close + 1)
}
