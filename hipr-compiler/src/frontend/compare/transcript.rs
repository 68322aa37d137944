//! A body of MIR as a graph of the steps that do something, with no blocks.

use std::collections::{HashMap, HashSet};

use super::mir::{self, Body, Detail, Place, Word};

/// The starts of the lines that have no effect on what a body computes.
const INERT: [&str; 5] = ["//", "Storage", "Coverage::", "ConstEvalCounter", "nop"];

/// The starts of the calls that a panic expands to, in `core` and in `std`.
const PANICKING: [&str; 5] =
    [" = core::panicking::", " = std::rt::", " = core::fmt::rt::", " = core::fmt::Arguments", " = std::fmt::Arguments"];

/// A statement, a call or a branch.
#[derive(Default)]
pub(super) struct Step<'a> {
    /// Its words, less its local variables and the labels that it jumps to.
    pub words: Vec<Word<'a>>,
    /// The local variables that it names, such as `_3`, in order.
    pub variables: Vec<&'a str>,
    /// The indices of the steps that may follow it, unless it unwinds.
    pub next: Vec<usize>,
    pub place: Option<Place>,
    /// Whether it is a plain jump, which other steps lead past.
    is_goto: bool,
    /// Whether it is a call that formats a message or starts a panic.
    is_of_panic: bool,
    /// Whether it is the last step of its block, as every call is.
    ends_block: bool,
}

/// The steps of a body. The last is empty, so that a body with no code has a start.
pub(super) struct Transcript<'a>(Vec<Step<'a>>);

impl<'a> Transcript<'a> {
    /// `module` is how the paths of the module's own items start.
    pub fn of(body: &Body<'a>, module: &str) -> Self {
        let (mut lines, mut blocks) = (Vec::new(), HashMap::new());
        for (code, place) in body.lines() {
            // Declarations come before the first block. A constant of one line has no block.
            let is_code = !blocks.is_empty() || body.header.ends_with(';');
            if code.starts_with("bb") {
                blocks.extend(code.split([':', ' ']).next().map(|label| (label, lines.len())));
            } else if is_code && code.ends_with(';') && !INERT.iter().any(|start| code.starts_with(start)) {
                lines.push((code, place));
            }
        }
        let ends: HashSet<_> = blocks.values().copied().chain([lines.len()]).collect();
        // The result and the parameters have their numbers in every build.
        let is_local =
            |name: &str| mir::is_numbered(name, "_") && name != "_0" && !body.header.contains(&format!("{name}: "));
        let step = |(index, (code, place)): (usize, (&'a str, _))| {
            let ends_block = ends.contains(&(index + 1));
            let (operation, jumps) = if ends_block { split_jumps(code) } else { (code, Vec::new()) };
            let (mut words, strings) = mir::words(operation, module, Detail::All);
            let variables = words.extract_if(.., |word| is_local(word.name)).map(|it| it.name).collect();
            words.extend(strings.into_iter().chain(jumps.iter().map(|(case, _)| *case)).map(Word::mark));
            let targets = jumps.iter().filter_map(|(_, label)| blocks.get(label).copied());
            let next = targets.chain((!ends_block).then_some(index + 1)).collect();
            let is_of_panic = ends_block && PANICKING.iter().any(|path| operation.contains(path));
            Step { words, variables, next, place, is_goto: operation == "goto", is_of_panic, ends_block }
        };
        let mut transcript = Self(lines.into_iter().enumerate().map(step).chain([Step::default()]).collect());
        for index in 0..transcript.0.len() {
            transcript.0[index].next = transcript.0[index].next.iter().map(|&it| transcript.past_gotos(it)).collect();
        }
        transcript
    }

    /// The index of the first step.
    pub fn start(&self) -> usize {
        self.past_gotos(0)
    }

    pub fn step(&self, index: usize) -> &Step<'a> {
        &self.0[index]
    }

    /// Whether the steps from this one on lead to a panic, with no branch and no call but those that make it.
    pub fn only_panics(&self, index: usize) -> bool {
        let goes_on = |step: &Step<'_>| !step.ends_block || step.is_of_panic;
        let next = |step: &&Step<'_>| step.next.first().filter(|_| goes_on(step)).map(|&next| &self.0[next]);
        let last = std::iter::successors(Some(&self.0[index]), next).take(self.0.len()).last();
        last.is_some_and(|last| last.is_of_panic && last.next.is_empty())
    }

    /// The first step from this one on that is not a plain jump, unless the jumps form a loop.
    fn past_gotos(&self, index: usize) -> usize {
        let target = |&index: &usize| self.0[index].next.first().copied().filter(|_| self.0[index].is_goto);
        std::iter::successors(Some(index), target).take(self.0.len()).last().unwrap_or(index)
    }
}

/// Splits the last line of a block into its operation and its jumps, each a case and a label. Unwinding is left out.
fn split_jumps(code: &str) -> (&str, Vec<(&str, &str)>) {
    let Some((operation, jumps)) = code.trim_end_matches(';').rsplit_once(" -> ") else { return (code, Vec::new()) };
    let cases = match jumps.strip_prefix('[') {
        Some(list) => list.trim_end_matches(']').split(", ").filter_map(|jump| jump.split_once(": ")).collect(),
        // A call that never returns names only the block that it unwinds to.
        None => Vec::from_iter((operation == "goto").then_some(("", jumps))),
    };
    (operation, cases.into_iter().filter(|(case, _)| *case != "unwind").collect())
}
