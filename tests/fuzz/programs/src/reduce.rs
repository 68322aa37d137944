//! Test-case reduction: makes a failing kernel small.
//!
//! A build costs far more than one more kernel in it, so each round tries many edits at once, each in its own copy of
//! the kernel. A second build then tries combinations of the edits that kept the failure.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use crate::program::{Entry, Kind, Node, Program};

/// The most candidate kernels that one round tries, except in a round that tries only slices.
const CANDIDATES: usize = 40;

/// The replacement of one node by another.
struct Edit<'a> {
    /// The index of the old node in the order of [`Node::walk`].
    place: usize,
    old: &'a Node,
    new: Node,
}

impl Edit<'_> {
    /// Whether one of the two edits replaces a part of what the other replaces.
    fn overlaps(&self, other: &Self) -> bool {
        let end = |edit: &Self| edit.place + edit.old.walk().count();
        self.place < end(other) && other.place < end(self)
    }
}

/// Reduces `program`, and returns the smallest kernel found by `deadline` that still fails.
///
/// `fails` is passed several kernels, and returns for each whether it fails as `program` does. If `fails` returns an
/// error, the search ends with that error.
pub fn reduce<E>(
    mut program: Program,
    deadline: Instant,
    mut fails: impl FnMut(&[Program]) -> Result<Vec<bool>, E>,
) -> Result<Program, E> {
    // An edit that once made the failure disappear would most likely do so again, so it is not retried.
    let mut useless = HashSet::new();
    while Instant::now() < deadline {
        let mut seen = HashSet::new();
        let mut trials: Vec<_> = (edits(&program.body).into_iter())
            .filter(|edit| !useless.contains(&(edit.old.clone(), edit.new.clone())))
            .filter_map(|edit| Some((apply(&program, &[&edit])?, edit)))
            .filter(|(candidate, _)| size(&candidate.body) < size(&program.body) && seen.insert(candidate.body.clone()))
            .collect();
        // Slices of the whole body are tried first. Most often one of them fails alone, and the other statements need
        // never be built again.
        let slices = trials.iter().filter(|(_, edit)| edit.place == 0).count();
        trials.sort_by_cached_key(|(candidate, edit)| (edit.place != 0, size(&candidate.body)));
        trials.truncate(if slices > 3 { slices } else { CANDIDATES });
        if trials.is_empty() {
            break;
        }
        let (candidates, tried): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
        let mut kept: Vec<&Edit> = Vec::new();
        for (edit, still_fails) in tried.iter().zip(fails(&candidates)?) {
            if !still_fails {
                useless.insert((edit.old.clone(), edit.new.clone()));
            } else if !kept.iter().any(|other| edit.overlaps(other)) {
                kept.push(edit);
            }
        }
        let Some(mut best) = kept.first().and_then(|edit| apply(&program, &[edit])) else { continue };
        let together: Vec<_> = (2..=kept.len()).filter_map(|count| apply(&program, &kept[..count])).collect();
        if !together.is_empty() && Instant::now() < deadline {
            let verdicts = fails(&together)?;
            best = together
                .into_iter()
                .zip(verdicts)
                .rfind(|(_, still_fails)| *still_fails)
                .map_or(best, |(last, _)| last);
        }
        program = best;
    }
    Ok(program)
}

/// Returns the number of nodes other than sequences, and then the length of the text. Only edits that lower this size
/// are tried, so the search terminates.
fn size(body: &Node) -> (usize, usize) {
    (body.walk().filter(|node| node.kind != Kind::Sequence).count(), body.to_string().len())
}

/// Applies edits that do not overlap. Returns `None` if the kernel would then use a variable or a label that it no
/// longer declares.
///
/// A collective kernel that is left with no communication between threads becomes an [`Entry::Once`] kernel.
fn apply(program: &Program, edits: &[&Edit<'_>]) -> Option<Program> {
    fn rebuild(node: &Node, next: &mut usize, edits: &BTreeMap<usize, &Node>) -> Node {
        if let Some(&new) = edits.get(next) {
            *next += node.walk().count();
            return new.clone();
        }
        *next += 1;
        let children = node.children.iter().map(|child| rebuild(child, next, edits));
        if node.kind == Kind::Sequence {
            let statements =
                children.flat_map(|child| if child.kind == Kind::Sequence { child.children } else { vec![child] });
            return Node::sequence(statements.collect());
        }
        Node { children: children.collect(), form: node.form.clone(), declares: node.declares.clone(), kind: node.kind }
    }
    let body = rebuild(&program.body, &mut 0, &edits.iter().map(|edit| (edit.place, &edit.new)).collect());
    let declared: HashSet<_> = body.walk().flat_map(|node| node.declares.iter().copied()).collect();
    let is_whole = body.names().all(|name| declared.contains(&name));
    let text = body.to_string();
    let is_alone = !["this_", "totals", "shared"].iter().any(|word| text.contains(word));
    let entry = if program.entry == Entry::Collective && is_alone { Entry::Once } else { program.entry };
    is_whole.then_some(Program { body, entry, ..*program })
}

/// Lists the edits to try: a [`slice()`] for each top-level statement, and the [`replacements`] of every node.
fn edits(body: &Node) -> Vec<Edit<'_>> {
    let slices = (0..body.children.len()).map(|last| Edit { place: 0, old: body, new: slice(&body.children[..=last]) });
    let replace = |(place, old)| replacements(old).into_iter().map(move |new| Edit { place, old, new });
    slices.chain(body.walk().enumerate().flat_map(replace)).collect()
}

/// Returns a program slice: the last of `statements`, and the earlier ones that share variables with it, directly or
/// through each other.
fn slice(statements: &[Node]) -> Node {
    let mut needed = HashSet::new();
    let mut kept = Vec::new();
    for statement in statements.iter().rev() {
        if kept.is_empty() || statement.names().any(|name| needed.contains(&name)) {
            needed.extend(statement.names());
            kept.insert(0, statement.clone());
        }
    }
    Node::sequence(kept)
}

/// Returns the simpler nodes that are worth trying in place of `node`.
fn replacements(node: &Node) -> Vec<Node> {
    let below = || node.children.iter().flat_map(|child| std::iter::once(child).chain(&child.children));
    match node.kind {
        Kind::Sequence | Kind::Fixed => Vec::new(),
        Kind::Statement => {
            let bodies = node.children.iter().filter(|child| matches!(child.kind, Kind::Sequence | Kind::Statement));
            let stores = below().filter(|child| !child.children.is_empty()).filter_map(|child| {
                let ty = child.ty().filter(|ty| ty.is_stored())?;
                Some(Node::statement(format!("out.{ty}[0] = @;"), vec![child.clone()]))
            });
            bodies.cloned().chain(stores).chain([Node::sequence(Vec::new())]).collect()
        }
        Kind::Value(_) if node.children.is_empty() && node.names().next().is_none() => Vec::new(),
        Kind::Value(ty) => {
            let operands = below().filter(|child| child.ty().is_some()).map(|child| child.clone().convert(ty));
            let constants = [0.0, 1.0].map(|number| ty.literal(ty.bits_of(number)));
            let inputs = ["row", "first"].map(|row| format!("{row}.{ty}[{}]", node.walk().count() % 8));
            let leaves = inputs.into_iter().filter(|_| ty.is_stored()).chain(constants);
            leaves.map(|text| Node::leaf(ty, text)).chain(operands).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::time::Duration;

    use super::*;

    /// Simulates a compiler bug that needs both a multiplication and a `while` loop.
    fn has_planted_fault(program: &Program) -> bool {
        let text = program.body.to_string();
        text.contains(".wrapping_mul(") && text.contains("while ")
    }

    fn judge(programs: &[Program]) -> Result<Vec<bool>, Infallible> {
        Ok(programs.iter().map(has_planted_fault).collect())
    }

    #[test]
    fn a_kernel_shrinks_to_what_its_failure_needs() {
        for program in (0..).map(Program::generate).filter(|it| has_planted_fault(it) && size(&it.body).0 > 100).take(3)
        {
            let Ok(small) = reduce(program, Instant::now() + Duration::from_secs(3600), judge);
            assert!(has_planted_fault(&small) && size(&small.body).0 <= 16, "seed {}:\n{}", small.seed, small.body);
        }
    }

    #[test]
    fn nothing_is_tried_after_the_deadline() {
        let program = Program::generate(1);
        assert_eq!(reduce(program.clone(), Instant::now(), |_| Err("a build was started")), Ok(program));
    }
}
