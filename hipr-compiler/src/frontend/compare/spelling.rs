//! Decides whether the tokens of two MIR statements mean the same, although two builds may print them differently.

use super::generated;
use super::mir::Token;

/// Which parts of a token are compared.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    /// Whether an item's path within the module counts. It does not for a bare kernel, since in the device build the
    /// paths of that kernel's items cannot be told from a library's.
    has_paths: bool,
    /// Whether the digits in a string count. They do not if they may be a line or a column, as in the message of an
    /// `expect`.
    has_digits: bool,
    /// Whether the whitespace, parentheses, colons and semicolons in a string count. They do not if the string may come
    /// from `stringify!`, whose output depends on the macros that passed its tokens on.
    has_punctuation: bool,
}

impl Spelling {
    /// The spelling for [`resolution`](super::resolution). It always ignores punctuation in strings, because that check
    /// sees the message of each `assert!`, which `stringify!` makes.
    pub fn lenient(source: &str, has_paths: bool) -> Self {
        let ends_in_position_macro = |text: &str| {
            text.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .find(|name| !name.is_empty() && !generated::is_identifier(name))
                .is_some_and(|name| ["line", "column"].contains(&name))
        };
        let reads_positions = source.split('!').any(ends_in_position_macro);
        Self { has_paths, has_digits: !reads_positions, has_punctuation: false }
    }

    /// The spelling for [`isolation`](super::isolation). That check skips panics, so it ignores punctuation only if the
    /// module itself uses `stringify!`.
    pub fn strict(source: &str, has_paths: bool) -> Self {
        Self { has_punctuation: !source.contains("stringify"), ..Self::lenient(source, has_paths) }
    }

    /// Whether two statements have the same tokens, except where the two sides name a library's item through different
    /// crates, one of which re-exports it.
    pub fn are_equivalent(self, mut own: &[Token<'_>], mut host: &[Token<'_>]) -> bool {
        while let ([first, ..], [other, ..]) = (own, host) {
            if first.library.zip(other.library).is_some_and(|(own, host)| own != host) {
                // An enum's name is skipped with its variant's, since a variant that is re-exported by itself has none.
                (own, host) = (&own[1 + usize::from(first.is_owner)..], &host[1 + usize::from(other.is_owner)..]);
            } else if self.normalise(first) == self.normalise(other) {
                (own, host) = (&own[1..], &host[1..]);
            } else {
                return false;
            }
        }
        own.is_empty() && host.is_empty()
    }

    /// Returns the compared parts of a statement's tokens as one string, by which equal statements can be looked up.
    pub fn key(self, tokens: &[Token<'_>]) -> String {
        Vec::from_iter(tokens.iter().map(|token| self.normalise(token))).join(" ")
    }

    /// Returns the part of a token that is compared.
    fn normalise(self, token: &Token<'_>) -> String {
        if !token.is_string() {
            return token.own_path.filter(|_| self.has_paths).unwrap_or_default().to_owned() + token.name;
        } else if token.name.starts_with('b') && !(self.has_digits && self.has_punctuation) {
            // A format string becomes a byte string that holds the lengths of its pieces, and the characters that are
            // ignored would change those.
            return String::new();
        }
        let is_punctuation = |c: char| c.is_whitespace() || "():;".contains(c);
        let counts =
            |&c: &char| (self.has_digits || !c.is_ascii_digit()) && (self.has_punctuation || !is_punctuation(c));
        token.name.replace("\\n", "\n").chars().filter(counts).collect()
    }
}
