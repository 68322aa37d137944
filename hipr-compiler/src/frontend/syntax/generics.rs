//! The generic parameters of a function or an `impl`, from the tokens before its body.

use serde::{Deserialize, Serialize};

use super::lexer::{self, after_angles, after_group, opens};

/// What a function or an `impl` declares, without its lifetimes.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Generics {
    /// The type and const parameters, in the order of their arguments.
    pub parameters: Vec<Parameter>,
    /// Each bound by itself, as its subject and its trait.
    pub predicates: Vec<(String, String)>,
    /// The type of an `impl`, and then its trait if it has one.
    pub implemented: Vec<String>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Parameter {
    /// The name, which is made up for an `impl Trait`.
    pub name: String,
    /// The type of a const parameter.
    pub constant: Option<String>,
    /// The text of an `impl Trait`, which is how rustc prints such a parameter.
    pub spelling: Option<String>,
}

/// Returns `text`, which rustc printed, with its made-up name for each of `parameters` that is an `impl Trait`.
pub(crate) fn with_names<'a>(text: &str, parameters: impl IntoIterator<Item = &'a Parameter>) -> String {
    let spellings = parameters.into_iter().filter_map(|it| Some((lexer::words(it.spelling.as_deref()?), &it.name)));
    let mut spellings = Vec::from_iter(spellings);
    spellings.sort_by_key(|(words, _)| std::cmp::Reverse(words.len()));
    let words = lexer::words(text);
    let (mut named, mut copied) = (String::new(), 0);
    for (index, word) in words.iter().enumerate().filter(|(_, word)| **word == "impl") {
        let start = lexer::offset(text, word);
        if let Some((spelling, name)) =
            spellings.iter().find(|(it, _)| start >= copied && words[index..].starts_with(it))
        {
            let last = words[index + spelling.len() - 1];
            named.extend([&text[copied..start], name]);
            copied = lexer::offset(text, last) + last.len();
        }
    }
    named + &text[copied..]
}

impl Generics {
    /// Reads the header of a function, from after its name.
    pub fn of_function(header: &[&str]) -> Self {
        let (mut generics, rest) = Self::declared(header);
        let inputs = rest.first().filter(|first| opens(first)).map_or(&[][..], |_| &rest[1..after_group(rest, 0)]);
        for start in (0..inputs.len()).filter(|&index| inputs[index] == "impl") {
            let mut depth = 0;
            let bounds = inputs[start + 1..].iter().take_while(|word| {
                depth += i32::from(opens(word) || **word == "<") - i32::from([")", "]", ">"].contains(word));
                depth > 0 || depth == 0 && **word != ","
            });
            let bounds = Vec::from_iter(bounds.copied());
            let name = format!("__Impl{}", generics.parameters.len());
            generics.add_bounds(&[&name], &bounds);
            let spelling = Some(format!("impl {}", bounds.join(" ")));
            generics.parameters.push(Parameter { name, constant: None, spelling });
        }
        generics
    }

    /// Reads the header of an `impl`, from after its keyword.
    pub fn of_impl(header: &[&str]) -> Self {
        let (mut generics, rest) = Self::declared(header);
        generics.implemented = lexer::split(rest, "for").iter().rev().map(|words| words.join(" ")).collect();
        generics
    }

    /// Reads the list that `header` may start with, and its `where` clause. Also returns the tokens between them.
    fn declared<'a, 'b>(header: &'a [&'b str]) -> (Self, &'a [&'b str]) {
        let mut generics = Self::default();
        let start = if header.first() == Some(&"<") { after_angles(header, 0) } else { 0 };
        let end = header.iter().position(|word| *word == "where").unwrap_or(header.len());
        for declaration in lexer::split(header.get(1..start.saturating_sub(1)).unwrap_or_default(), ",") {
            let (name, constant) = match *declaration {
                ["const", name, ":", ref ty @ ..] => (name, Some(ty.join(" "))),
                [name, ref rest @ ..] if !name.starts_with('\'') => {
                    generics.add_bounds(&[name], rest.get(1..).unwrap_or_default());
                    (name, None)
                }
                _ => continue,
            };
            generics.parameters.push(Parameter { name: name.to_owned(), constant, spelling: None });
        }
        for predicate in lexer::split(header.get(end + 1..).unwrap_or_default(), ",") {
            if let [subject, bounds] = *lexer::split(predicate, ":") {
                generics.add_bounds(subject, bounds);
            }
        }
        (generics, &header[start..end])
    }

    /// Adds a predicate for each of `bounds` that is a trait.
    fn add_bounds(&mut self, subject: &[&str], bounds: &[&str]) {
        let traits = lexer::split(bounds, "+").into_iter().filter(|bound| !bound[0].starts_with(['\'', '?']));
        self.predicates.extend(traits.map(|bound| (subject.join(" "), bound.join(" "))));
    }
}
