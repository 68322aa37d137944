//! Turns a body of MIR into a control-flow graph of single steps, so that two bodies can be compared however rustc has
//! cut them into basic blocks.

use std::collections::{HashMap, HashSet};

use super::mir::{self, Body, Detail, Location, Token};

/// The prefixes of the lines that have no effect on what a body computes.
const INERT: [&str; 5] = ["//", "Storage", "Coverage::", "ConstEvalCounter", "nop"];

/// Text that identifies the calls that a panic expands to, in `core` and in `std`.
const PANICKING: [&str; 5] =
    [" = core::panicking::", " = std::rt::", " = core::fmt::rt::", " = core::fmt::Arguments", " = std::fmt::Arguments"];

/// A statement, a call or a branch.
#[derive(Default)]
pub(super) struct Step<'a> {
    /// The step's tokens, without its local variables and the labels that it jumps to.
    pub tokens: Vec<Token<'a>>,
    /// The local variables that the step names, such as `_3`, in order.
    pub variables: Vec<&'a str>,
    /// The indices of the steps that may follow this one, apart from unwinding.
    pub next: Vec<usize>,
    pub location: Option<Location>,
    /// Whether the step is a plain `goto`. The `next` of other steps leads straight to its destination.
    is_goto: bool,
    /// Whether the step is a call that formats a message or starts a panic.
    is_of_panic: bool,
    /// Whether the step ends its basic block, as every call does.
    is_terminator: bool,
}

/// The control-flow graph of one body. Its last step is empty, so that a body with no code still has a start.
pub(super) struct Transcript<'a>(Vec<Step<'a>>);

impl<'a> Transcript<'a> {
    /// Builds the graph of `body`. `module` is the prefix by which the body names the module's own items.
    pub fn of(body: &Body<'a>, module: &str) -> Self {
        let mut lines = Vec::new();
        let mut basic_blocks = HashMap::new();
        for (code, location) in body.lines() {
            // Lines before the first basic block are declarations. A constant that is printed on one line has no basic
            // block.
            let is_code = !basic_blocks.is_empty() || body.header.ends_with(';');
            if code.starts_with("bb") {
                basic_blocks.extend(code.split([':', ' ']).next().map(|label| (label, lines.len())));
            } else if is_code && code.ends_with(';') && !INERT.iter().any(|start| code.starts_with(start)) {
                lines.push((code, location));
            }
        }
        let ends: HashSet<_> = basic_blocks.values().copied().chain([lines.len()]).collect();
        // The result and the parameters have the same numbers in every build, so they are compared as tokens.
        let is_local =
            |name: &str| mir::is_numbered(name, "_") && name != "_0" && !body.header.contains(&format!("{name}: "));
        let step = |(index, (code, location)): (usize, (&'a str, _))| {
            let is_terminator = ends.contains(&(index + 1));
            let (operation, jumps) = if is_terminator { split_jumps(code) } else { (code, Vec::new()) };
            let (mut tokens, strings) = mir::tokens(operation, module, Detail::All);
            let variables = tokens.extract_if(.., |token| is_local(token.name)).map(|it| it.name).collect();
            tokens.extend(strings.into_iter().chain(jumps.iter().map(|(case, _)| *case)).map(Token::plain));
            let targets = jumps.iter().filter_map(|(_, label)| basic_blocks.get(label).copied());
            let next = targets.chain((!is_terminator).then_some(index + 1)).collect();
            let is_of_panic = is_terminator && PANICKING.iter().any(|path| operation.contains(path));
            Step { tokens, variables, next, location, is_goto: operation == "goto", is_of_panic, is_terminator }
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

    /// Whether the steps from `index` on lead straight to a panic, with no branch and no call except those that raise
    /// it.
    pub fn only_panics(&self, index: usize) -> bool {
        let goes_on = |step: &Step<'_>| !step.is_terminator || step.is_of_panic;
        let next = |step: &&Step<'_>| step.next.first().filter(|_| goes_on(step)).map(|&next| &self.0[next]);
        let last = std::iter::successors(Some(&self.0[index]), next).take(self.0.len()).last();
        last.is_some_and(|last| last.is_of_panic && last.next.is_empty())
    }

    /// Returns the first step from `index` on that is not a plain `goto`, or one of the `goto`s if they form a loop.
    fn past_gotos(&self, index: usize) -> usize {
        let target = |&index: &usize| self.0[index].next.first().copied().filter(|_| self.0[index].is_goto);
        std::iter::successors(Some(index), target).take(self.0.len()).last().unwrap_or(index)
    }
}

/// Splits the terminator of a basic block into its operation and its jumps, each of which is a case and a label. The
/// jump for unwinding is left out.
fn split_jumps(code: &str) -> (&str, Vec<(&str, &str)>) {
    let Some((operation, jumps)) = code.trim_end_matches(';').rsplit_once(" -> ") else { return (code, Vec::new()) };
    let cases = match jumps.strip_prefix('[') {
        Some(list) => list.trim_end_matches(']').split(", ").filter_map(|jump| jump.split_once(": ")).collect(),
        // A call that never returns names only the basic block that it unwinds to.
        None => Vec::from_iter((operation == "goto").then_some(("", jumps))),
    };
    (operation, cases.into_iter().filter(|(case, _)| *case != "unwind").collect())
}
