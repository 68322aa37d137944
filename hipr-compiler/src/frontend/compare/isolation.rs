//! Checks that the rest of a crate makes no difference to a module.
//!
//! A GPU compiles the module's text alone. Inside its crate, the same module may meet other macros and `impl`s, and the
//! fragments and the edition of any macro that wrote it. So the text is compiled alone for the host too. The two builds
//! have the same target and libraries, and each function must take the same steps in both.
//!
//! The two bodies are walked side by side, as a bisimulation. How rustc numbers variables and cuts code into basic
//! blocks does not count. Nor does the way in which a panic is raised, which differs among editions and between `core`
//! and `std`.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::generated;
use super::mir::{Location, ModuleMir};
use super::spelling::Spelling;
use super::transcript::{Step, Transcript};
use crate::error::{Error, Result};
use crate::frontend::host::Host;
use crate::request::CRATE_NAME;

/// Returns the path within the module and the steps of each body that a kernel could run.
fn transcripts<'a>(module: ModuleMir<'a>) -> impl Iterator<Item = (&'a str, Transcript<'a>)> {
    let own = module.bodies.iter().filter(|body| !generated::is_module_item(body));
    own.filter_map(move |body| Some((body.path.strip_prefix(module.defined)?, Transcript::of(body, module.used))))
}

/// Fails unless the module has the same bodies `alone` and `in_crate`. In a test build, `in_crate` may have more.
pub(super) fn compare(alone: ModuleMir<'_>, in_crate: ModuleMir<'_>, spelling: Spelling) -> Result<()> {
    // Several bodies can have the same path: a closure has its function's, and the methods of all `impl`s of one trait
    // share theirs. Such bodies come in the order of the source, and are paired in that order.
    let mut unmatched = HashMap::<_, VecDeque<_>>::new();
    transcripts(in_crate).for_each(|(path, body)| unmatched.entry(path).or_default().push_back(body));
    for (path, body) in transcripts(alone) {
        let other = unmatched.get_mut(path).and_then(VecDeque::pop_front).ok_or_else(|| error(path, None))?;
        if let Some(step) = first_difference(&body, &other, spelling) {
            return Err(error(path, step.location.clone()));
        }
    }
    // A body that only `in_crate` has is an error too, since it could be a method that overrides its trait's default.
    let extra = unmatched.into_iter().filter(|(_, bodies)| !bodies.is_empty()).map(|(path, _)| path);
    extra.filter(|_| !Host::current().is_test()).min().map_or(Ok(()), |path| Err(error(path, None)))
}

/// Fails unless each item of a slice that is compiled `alone` has a twin `in_crate`. That has the unmarked items too, but
/// may have no more at a path for which `is_in_module` is true.
pub(super) fn compare_slice(
    alone: ModuleMir<'_>,
    in_crate: ModuleMir<'_>,
    spelling: Spelling,
    is_in_module: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut unmatched = items(in_crate);
    for (path, own) in items(alone) {
        let others = unmatched.entry(path).or_default();
        for item in own {
            let difference = |other: &Vec<Transcript<'_>>| {
                let step = item.iter().zip(other).find_map(|(own, other)| first_difference(own, other, spelling));
                step.map(|step| step.location.clone()).or((item.len() != other.len()).then_some(None))
            };
            let twin = others.iter().position(|other| difference(other).is_none());
            others.remove(twin.ok_or_else(|| error(path, others.first().and_then(difference).flatten()))?);
        }
    }
    let mut extra = unmatched.into_iter().filter(|(path, items)| !items.is_empty() && is_in_module(path));
    extra.next().filter(|_| !Host::current().is_test()).map_or(Ok(()), |(path, _)| Err(error(path, None)))
}

/// Returns the items at each path. An item is a body, and then those of the closures and unnamed constants in it.
fn items<'a>(module: ModuleMir<'a>) -> BTreeMap<&'a str, Vec<Vec<Transcript<'a>>>> {
    let mut items = BTreeMap::<_, Vec<Vec<_>>>::new();
    for body in module.bodies.iter().filter(|body| !generated::is_module_item(body)) {
        let own = items.entry(&*body.path).or_default();
        match own.last_mut().filter(|_| body.is_nested()) {
            Some(item) => item.push(Transcript::of(body, module.used)),
            None => own.push(vec![Transcript::of(body, module.used)]),
        }
    }
    items
}

/// Walks two builds of one body side by side. Returns a step of `alone` at which they differ, if there is one.
fn first_difference<'a>(
    alone: &'a Transcript<'_>,
    in_crate: &Transcript<'_>,
    spelling: Spelling,
) -> Option<&'a Step<'a>> {
    let mut pending = vec![(alone.start(), in_crate.start())];
    let mut seen = HashSet::new();
    // The two builds' local variables must correspond one to one, so the mapping is kept in both directions.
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

/// Whether two steps do the same thing, apart from their variables and the steps that follow them.
fn is_same_operation(alone: &Step<'_>, in_crate: &Step<'_>, spelling: Spelling) -> bool {
    // `module_path!()` includes the crate's name, which differs between the two builds.
    let names_crate = alone.tokens.iter().any(|token| token.is_string() && token.name.contains(CRATE_NAME));
    names_crate || spelling.are_equivalent(&alone.tokens, &in_crate.tokens)
}

fn error(function: &str, location: Option<Location>) -> Error {
    let message = format!(
        "the host and a GPU would compile {} differently: this means something else amid the rest of the crate\n\
         A GPU sees only modules and marked items, so put `#[hipr::device]` on the `impl` or macro. If a macro writes this code, \
         give it this crate's edition, have it take as `tt` what it passes on to other macros, and give it any \
         `line!()` as an argument.",
        generated::describe(function),
    );
    Error { location, ..Error::new(message) }
}
