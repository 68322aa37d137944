//! Types as rustc prints them, and as symbols spell them.

use super::lexer::{self, after_angles, after_group, is_name, opens};

/// The keywords that can come before a path in a type.
const KEYWORDS: [&str; 9] = ["as", "const", "dyn", "extern", "fn", "for", "impl", "mut", "unsafe"];

/// A type or a constant, as a row of parts: `&mut [u8; 4]` has three.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Type(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    /// A keyword, a literal, a lifetime or a punctuation mark.
    Word(String),
    Path(Vec<Segment>),
    /// A tuple, an array or a function's parameters: the opening bracket and all up to the closing one, commas included.
    Group(char, Type),
}

/// One name of a path, with its generic arguments.
///
/// The name of `<A as B>` is empty, and its arguments are `A` and `B`. That of a closure is its text, with the braces.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Segment {
    pub name: String,
    pub arguments: Vec<Type>,
}

impl Type {
    pub fn parse(text: &str) -> Self {
        Self::of(&lexer::words(text))
    }

    pub fn of(words: &[&str]) -> Self {
        let mut parts = Vec::new();
        let mut index = 0;
        while let Some(&word) = words.get(index) {
            if word == "<" || word == "{" || is_name(word) && !KEYWORDS.contains(&word) {
                parts.push(Part::Path(path(words, &mut index)));
            } else if opens(word) {
                let end = after_group(words, index);
                parts.push(Part::Group(word.as_bytes()[0].into(), Self::of(&words[index + 1..end - 1])));
                index = end;
            } else {
                parts.push(Part::Word(word.to_owned()));
                index += 1;
            }
        }
        Self(parts)
    }

    /// The type's segments, if it is just a path.
    pub fn as_path(&self) -> Option<&[Segment]> {
        match &*self.0 {
            [Part::Path(segments)] => Some(segments),
            _ => None,
        }
    }

    pub fn is_lifetime(&self) -> bool {
        matches!(&*self.0, [Part::Word(word)] if lexer::is_lifetime(word))
    }

    /// Returns each path in the type, at any depth.
    pub fn paths(&self) -> Vec<&[Segment]> {
        let each = self.0.iter().flat_map(|part| match part {
            Part::Word(_) => Vec::new(),
            Part::Group(_, inside) => inside.paths(),
            Part::Path(segments) => {
                let arguments = segments.iter().flat_map(|segment| &segment.arguments).flat_map(Self::paths);
                [&**segments].into_iter().chain(arguments).collect()
            }
        });
        each.collect()
    }

    /// Returns the type as source text, with what `path` makes of each outermost path.
    pub fn print<E>(&self, path: &mut impl FnMut(&[Segment]) -> Result<String, E>) -> Result<String, E> {
        let parts = self.0.iter().map(|part| match part {
            Part::Word(word) => Ok(word.clone()),
            Part::Path(segments) => path(segments),
            Part::Group(open, inside) => {
                Ok(format!("{open}{}{}", inside.print(path)?, if *open == '(' { ')' } else { ']' }))
            }
        });
        Ok(parts.collect::<Result<Vec<_>, E>>()?.join(" "))
    }

    /// Takes `self` for a pattern in which the `unknowns` stand for parts of `actual`, and returns what each stands for.
    pub fn bind(&self, actual: &Self, unknowns: &[&str]) -> Vec<(String, Self)> {
        let without_lifetimes = |parts: &[Part]| {
            Vec::from_iter(parts.iter().filter(|part| !Self(vec![(*part).clone()]).is_lifetime()).cloned())
        };
        let (pattern, actual) = (without_lifetimes(&self.0), without_lifetimes(&actual.0));
        let mut rest = &*actual;
        let mut found = Vec::new();
        for part in &pattern {
            let is_unknown = matches!(part, Part::Path(path) if path.len() == 1 && unknowns.contains(&&*path[0].name));
            let is_separator = |part: &Part| matches!(part, Part::Word(word) if word == "," || word == ";");
            let len = if is_unknown { rest.iter().position(is_separator).unwrap_or(rest.len()) } else { 1 };
            let Some((taken, after)) = rest.split_at_checked(len) else { break };
            rest = after;
            match (part, taken) {
                (Part::Path(path), _) if is_unknown => found.push((path[0].name.clone(), Self(taken.to_vec()))),
                (Part::Group(_, own), [Part::Group(_, other)]) => found.extend(own.bind(other, unknowns)),
                (Part::Path(own), [Part::Path(other)]) => {
                    let pairs = last_arguments(own).zip(last_arguments(other));
                    found.extend(pairs.flat_map(|(own, other)| own.bind(other, unknowns)));
                }
                _ => {}
            }
        }
        found
    }
}

/// The generic arguments of a path's last name, other than lifetimes.
pub(crate) fn last_arguments(path: &[Segment]) -> impl Iterator<Item = &Type> {
    path.last().into_iter().flat_map(|last| &last.arguments).filter(|argument| !argument.is_lifetime())
}

/// Returns the names of a path, joined by `::`.
pub(crate) fn names(path: &[Segment]) -> String {
    Vec::from_iter(path.iter().map(|segment| &*segment.name)).join("::")
}

/// Reads the path that starts at `index`, and moves `index` past it.
fn path(words: &[&str], index: &mut usize) -> Vec<Segment> {
    let mut segments = Vec::<Segment>::new();
    loop {
        let start = *index;
        match (words[start], segments.last_mut()) {
            ("<", last) => {
                *index = after_angles(words, start);
                let inside = &words[start + 1..*index - 1];
                let list = |separator| Vec::from_iter(lexer::split(inside, separator).into_iter().map(Type::of));
                match last.filter(|_| inside.first() != Some(&"impl") || words[start - 1] != "::") {
                    Some(last) => last.arguments = list(","),
                    None => segments.push(Segment { name: String::new(), arguments: list("as") }),
                }
            }
            (word, _) => {
                *index = if word == "{" { after_group(words, start) } else { start + 1 };
                segments.push(Segment { name: words[start..*index].concat(), arguments: Vec::new() });
            }
        }
        match words[*index..] {
            ["::", _, ..] => *index += 1,
            ["<", ..] => {}
            _ => return segments,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(ty: &Type) -> String {
        ty.print(&mut |path| Ok::<_, ()>(names(path))).unwrap()
    }

    #[test]
    fn a_pattern_finds_its_unknowns_among_lifetimes_arrays_and_tuples() {
        let pattern = Type::parse("Solver<'a, [T; N], (u8, &'a U)>");
        let actual = Type::parse("app::m::Solver<[[f32; 2]; 4usize], (u8, &app::Body)>");
        let found = pattern.bind(&actual, &["T", "N", "U"]);
        let found = Vec::from_iter(found.iter().map(|(name, ty)| format!("{name} = {}", plain(ty))));
        assert_eq!(found, ["T = [f32 ; 2]", "N = 4usize", "U = app::Body"]);
    }

    #[test]
    fn a_closure_in_a_method_is_one_path() {
        let ty = Type::parse("<app::S<f32> as app::Step<u8>>::go::<i8>::{closure#0}");
        let [head, method, closure] = ty.as_path().unwrap() else { panic!("{ty:?}") };
        assert_eq!(Vec::from_iter(head.arguments.iter().map(plain)), ["app::S", "app::Step"]);
        assert_eq!((&*method.name, plain(&method.arguments[0]), &*closure.name), ("go", "i8".into(), "{closure#0}"));
    }
}
