//! Checks that the rest of a crate makes no difference to a module.
//!
//! A GPU compiles the module's text alone. Amid its crate, the same module may meet other macros and `impl`s, and the
//! fragments and the edition of any macro that wrote it. So the text is compiled alone for the host too. The two builds
//! have the same target and libraries, and each function must take the same steps in both.
//!
//! The two bodies are walked side by side, as a bisimulation. How rustc numbers variables and cuts code into blocks does
//! not count. Nor does the way in which a panic is made, which differs among editions and between `core` and `std`.

use std::collections::{HashMap, HashSet, VecDeque};

use super::mir::{Body, Place};
use super::resolution::{Spelling, is_renamed};
use super::transcript::{Step, Transcript};
use crate::error::{Error, Result};
use crate::frontend::host::Host;
use crate::request::CRATE_NAME;

/// The bodies of one build of a module, and the two ways in which that build starts the paths of its items.
#[derive(Clone, Copy)]
pub(super) struct Build<'a> {
    pub bodies: &'a [Body<'a>],
    /// The start of the path that an item is defined under.
    pub defined: &'a str,
    /// The start of the path by which other items name it.
    pub used: &'a str,
}

impl<'a> Build<'a> {
    /// Each body's path within the module, and its steps.
    fn transcripts(self) -> impl Iterator<Item = (&'a str, Transcript<'a>)> {
        // The macros give a module a marker and a static for its images, which do not run in a kernel.
        let own = self.bodies.iter().filter(|body| !body.path.contains("__HIPR_"));
        own.filter_map(move |body| Some((body.path.strip_prefix(self.defined)?, Transcript::of(body, self.used))))
    }
}

/// Fails unless the module has the same bodies `alone` and `in_crate`, where a test build may have more.
pub(super) fn compare(alone: Build<'_>, in_crate: Build<'_>, spelling: Spelling) -> Result<()> {
    // A closure has the path of its function, and the methods of all `impl`s of one trait share theirs. Those of one
    // path come in the order of the source.
    let mut unmatched = HashMap::<_, VecDeque<_>>::new();
    in_crate.transcripts().for_each(|(path, body)| unmatched.entry(path).or_default().push_back(body));
    for (path, body) in alone.transcripts() {
        let other = unmatched.get_mut(path).and_then(VecDeque::pop_front).ok_or_else(|| error(path, None))?;
        if let Some(step) = first_difference(&body, &other, spelling) {
            return Err(error(path, step.place.clone()));
        }
    }
    // A method that only the host has would take the place of its trait's default.
    let extra = unmatched.into_iter().filter(|(_, bodies)| !bodies.is_empty()).map(|(path, _)| path);
    extra.filter(|_| !Host::current().is_test()).min().map_or(Ok(()), |path| Err(error(path, None)))
}

/// A step of a body `alone` at which it parts from the body `in_crate`.
fn first_difference<'a>(
    alone: &'a Transcript<'_>,
    in_crate: &Transcript<'_>,
    spelling: Spelling,
) -> Option<&'a Step<'a>> {
    let (mut pending, mut seen) = (vec![(alone.start(), in_crate.start())], HashSet::new());
    let mut variables = [HashMap::new(), HashMap::new()];
    while let Some(pair @ (own, other)) = pending.pop() {
        if !seen.insert(pair) || alone.only_panics(own) && in_crate.only_panics(other) {
            continue;
        }
        let (own, other) = (alone.step(own), in_crate.step(other));
        let [forth, back] = &mut variables;
        let mut pairs = own.variables.iter().zip(&other.variables);
        let has_same_variables = own.variables.len() == other.variables.len()
            && pairs.all(|(a, b)| forth.entry(a).or_insert(b) == &b && back.entry(b).or_insert(a) == &a);
        if !(has_same_variables && own.next.len() == other.next.len() && is_same_operation(own, other, spelling)) {
            return Some(own);
        }
        pending.extend(own.next.iter().copied().zip(other.next.iter().copied()));
    }
    None
}

fn is_same_operation(alone: &Step<'_>, in_crate: &Step<'_>, spelling: Spelling) -> bool {
    // `module_path!()` gives the name of the crate.
    let names_crate = alone.words.iter().any(|word| word.is_string() && word.name.contains(CRATE_NAME));
    names_crate || is_renamed(&alone.words, &in_crate.words, spelling)
}

fn error(function: &str, location: Option<Place>) -> Error {
    let message = format!(
        "the host and a GPU would compile `{}` differently: this means something else amid the rest of the crate\n\
         A GPU sees no `impl` or macro outside the module, so move that into the module. If a macro writes this code, \
         give it this crate's edition, have it take as `tt` what it passes on to other macros, and give it any \
         `line!()` as an argument.",
        function.rsplit("::").next().unwrap_or(function),
    );
    Error { location, ..Error::new(message) }
}
