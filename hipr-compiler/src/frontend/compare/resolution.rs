//! Checks that each call, constant and literal in a module is the same for the host and a GPU.
//!
//! The device build sees only the module. The host sees every `impl` and macro of its crate, the host halves of the
//! dependencies, and all of `std`. Any of those can give the same text another meaning, as an inherent method does when
//! it hides a trait's. MIR shows the meaning: whatever a GPU does in a function, the host must do in that function too.
//! The host may do more, since it has launchers and tests. What the rest of its crate adds is found by [`isolation`].

use std::collections::{BTreeMap, HashMap};

use super::isolation::{self, Build};
use super::mir::{self, Body, Statement, Word};
use crate::error::{Error, Result};
use crate::request::Request;

/// Compares a module's MIR for a GPU with that of the host's whole crate, and that with the host's MIR of it `alone`.
pub(super) fn compare(
    host: &[Body<'_>],
    alone: &str,
    device: &str,
    request: &Request,
    has_kernels: bool,
) -> Result<()> {
    let (device, alone) = (mir::bodies(device), mir::bodies(alone));
    let prefix = if request.module.is_empty() { String::new() } else { format!("{}::", request.module) };
    // A module that is named by a keyword is printed with `r#`.
    let raw = prefix.strip_suffix(&format!("{}::", request.name)).map(|outer| format!("{outer}r#{}::", request.name));
    let used = raw.filter(|raw| device.iter().any(|body| body.header.contains(raw))).unwrap_or(prefix.clone());
    let alone = Build { bodies: &alone, defined: &prefix, used: &used };
    let device = Module::within(&device, &prefix, &used);
    // Inside an `impl` or a closure, the path that an item is defined under is not the path that others use for it.
    let prefixes = host.iter().filter_map(|body| {
        let defined = body.path.strip_suffix(&request.marker)?;
        Some((defined, body.statements("").iter().find_map(|call| call.text.split_once(&request.marker))?.0))
    });
    let prefixes: Vec<_> = prefixes.collect();
    // Every instance of a kernel brings statements, so to find none is to have misread the MIR.
    let is_unread = has_kernels && device.functions.values().all(Vec::is_empty);
    if prefixes.is_empty() || is_unread {
        let message = "hipr cannot find this module in the MIR that rustc prints, and so cannot check that the host and \
                       a GPU compile it alike: update hipr, or use an earlier Rust";
        return Err(Error::new(message));
    }
    let ends_in_place = |text: &str| {
        text.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
            .find(|word| !word.is_empty() && !word.starts_with("__hipr"))
            .is_some_and(|word| ["line", "column"].contains(&word))
    };
    let reads_places = request.source.split('!').any(ends_in_place);
    let spelling = Spelling { has_paths: !prefix.is_empty(), has_digits: !reads_places, has_marks: false };
    // The message of an `assert!` is made by `stringify!` too, but the check of isolation passes over panics.
    let strict = Spelling { has_marks: !request.source.contains("stringify"), ..spelling };
    prefixes.into_iter().try_for_each(|(defined, used)| {
        device.is_part_of(Module::within(host, defined, used), spelling)?;
        device.has_every_destructor(host, used)?;
        isolation::compare(alone, Build { bodies: host, defined, used }, strict)
    })
}

/// How much of a word is compared.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    /// False for a bare kernel, whose items the device build cannot tell from a library's by their paths.
    has_paths: bool,
    /// False if the digits in a string may be a line or a column, as in the message of an `expect`.
    has_digits: bool,
    /// False if a string may come from `stringify!`, whose spaces and brackets depend on the macros that passed its
    /// tokens on.
    has_marks: bool,
}

/// One side's build of a module.
struct Module<'a> {
    /// The statements of each function or constant, by its path within the module.
    functions: BTreeMap<&'a str, Vec<Statement<'a>>>,
    /// The paths within the module of the types that it implements `Drop` for.
    destructors: Vec<&'a str>,
}

impl<'a> Module<'a> {
    /// The bodies whose paths start with `defined`, and which name each other by paths that start with `used`.
    fn within(bodies: &'a [Body<'a>], defined: &str, used: &str) -> Self {
        let (mut functions, mut destructors) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        // `#[derive(DeviceCopy)]` checks the types of fields in a closure that never runs. It shows the discriminants,
        // which matter only in a kernel's parameter and are compared there.
        for body in bodies.iter().filter(|body| !body.header.contains("::LAYOUT::{closure")) {
            if let Some(path) = body.path.strip_prefix(defined) {
                functions.entry(path).or_default().extend(body.statements(used));
                destructors.extend(body.destructor(used).map(|(_, path)| path));
            }
        }
        Self { functions, destructors }
    }

    fn is_part_of(&self, mut host: Module<'_>, spelling: Spelling) -> Result<()> {
        let names = |statement: &Statement<'_>| names(statement, spelling);
        for (path, statements) in &self.functions {
            let mut unmatched = HashMap::<_, Vec<_>>::new();
            for statement in host.functions.remove(*path).unwrap_or_default() {
                unmatched.entry(names(&statement)).or_default().push(statement);
            }
            let missing: Vec<_> = statements
                .iter()
                .filter(|statement| unmatched.get_mut(&names(statement)).and_then(Vec::pop).is_none())
                .collect();
            let mut unmatched: Vec<_> = unmatched.into_values().flatten().collect();
            for statement in missing {
                match unmatched.iter().position(|other| is_renamed(&statement.words, &other.words, spelling)) {
                    Some(index) => drop(unmatched.swap_remove(index)),
                    None => return Err(difference(path, statement, &unmatched)),
                }
            }
        }
        Ok(())
    }

    fn has_every_destructor(&self, host: &[Body<'_>], prefix: &str) -> Result<()> {
        let destructors = host.iter().filter_map(|body| body.destructor(prefix));
        for (place, path) in destructors.filter(|(_, path)| !self.destructors.contains(path)) {
            let name = path.rsplit("::").next().unwrap_or(path);
            // A tuple struct's constructor is a function, whether or not anything calls it.
            let users = self.functions.iter().filter(|(function, _)| **function != path);
            let mut statements = users.flat_map(|(_, statements)| statements);
            // `needs_drop` can see the type as a field of the one that it names.
            let may_see = |word: &Word<'_>| [name, "needs_drop"].contains(&word.name);
            if let Some(statement) = statements.find(|statement| statement.words.iter().any(may_see)) {
                let place = place.split(": ").next().unwrap_or(place);
                let message =
                    format!("a GPU would not run the `Drop` of `{name}` at {place}: move that `impl` into the module");
                return Err(Error { location: statement.place.clone(), ..Error::new(message) });
            }
        }
        Ok(())
    }
}

/// Whether two statements differ only where each side prints a library's item as another crate re-exports it.
pub(super) fn is_renamed(mut own: &[Word<'_>], mut host: &[Word<'_>], spelling: Spelling) -> bool {
    while let ([first, ..], [other, ..]) = (own, host) {
        if first.library.zip(other.library).is_some_and(|(own, host)| own != host) {
            // A variant that is re-exported by itself has no enum before it.
            (own, host) = (&own[1 + usize::from(first.is_owner)..], &host[1 + usize::from(other.is_owner)..]);
        } else if name(first, spelling) == name(other, spelling) {
            (own, host) = (&own[1..], &host[1..]);
        } else {
            return false;
        }
    }
    own.is_empty() && host.is_empty()
}

/// A word as it is compared.
fn name(word: &Word<'_>, spelling: Spelling) -> String {
    if !word.is_string() {
        return word.own_path.filter(|_| spelling.has_paths).unwrap_or_default().to_owned() + word.name;
    } else if word.name.starts_with('b') && !(spelling.has_digits && spelling.has_marks) {
        // A format string becomes a byte string that holds the lengths of its pieces.
        return String::new();
    }
    let is_mark = |c: char| c.is_whitespace() || "():;".contains(c);
    let counts = |&c: &char| (spelling.has_digits || !c.is_ascii_digit()) && (spelling.has_marks || !is_mark(c));
    word.name.replace("\\n", "\n").chars().filter(counts).collect()
}

fn names(statement: &Statement<'_>, spelling: Spelling) -> String {
    Vec::from_iter(statement.words.iter().map(|word| name(word, spelling))).join(" ")
}

fn difference(function: &str, statement: &Statement<'_>, on_host: &[Statement<'_>]) -> Error {
    let likeness = |other: &Statement<'_>| {
        let shared = other.words.iter().filter(|word| statement.words.iter().any(|own| own.name == word.name)).count();
        2 * shared as isize - other.words.len() as isize
    };
    let closest = on_host.iter().filter(|other| likeness(other) > 0).max_by_key(|other| (likeness(other), other.text));
    // Two calls of one function differ in their arguments.
    let is_same_call = closest.is_some_and(|other| other.callee() == statement.callee());
    let show = |it: &Statement<'_>| if is_same_call { it.text } else { it.callee() }.to_owned();
    let instead = closest.map_or("does not".to_owned(), |other| format!("has `{}`", show(other)));
    let has_number = statement.words.iter().any(|word| word.name.ends_with("_u32"));
    let note = if has_number { " Give it any `line!()` as an argument." } else { "" };
    let message = format!(
        "the host and a GPU would compile `{}` differently: a GPU has `{}`, and the host {instead}\nA GPU sees no \
         `impl` or macro outside the module, no method that needs `std`, and no host half of a dependency. Move the \
         `impl` or macro into the module, or name what you mean, as in `Trait::method(&value)`. If a macro writes \
         this code, have it take as `tt` what it passes on to other macros.{note}",
        function.rsplit("::").next().unwrap_or(function),
        show(statement),
    );
    Error { location: statement.place.clone(), ..Error::new(message) }
}
