//! Gives several checks one branch, so that the loads between them can overlap.
//!
//! ```text
//! if i >= n { panic }          if i >= n || j >= n {
//! x = a[i]                         (a copy of the code on the left, which is sure to panic)
//! if j >= n { panic }          }
//! y = a[j]                     x = a[i]
//!                              y = a[j]
//! ```
//!
//! A check joins an earlier branch if its condition can be computed there. That may take a load, as in `a[b[i]]`, which is
//! moved only if it is [safe](Entry::safe_loads). So the checks of the first level of loads get one branch, then those of
//! the second, and so on.

use std::collections::{HashMap, HashSet};

use super::bound::{Bound, all_pass};
use super::extents::{is_in_buffer, is_read_only};
use super::hoist::hoist;
use super::{Check, Entry};
use crate::llvm::api::{self, BasicBlock, Value};
use crate::llvm::ir::{Duplicate, opcode};
use crate::passes::analysis::condition::Test;
use crate::passes::analysis::doomed::paths_from;
use crate::passes::analysis::effect::Effect;
use crate::passes::analysis::flow::FlowGraph;

/// The most checks that share a branch, with the tests that guard them. Their indexes are all in registers at once.
const MAX_TESTS: usize = 32;
/// The most instructions from the first of those checks to the last, all of which are copied.
const MAX_INSTRUCTIONS: usize = 500;
/// The most instructions in the arms of an `if` whose checks are moved out of it. A GPU runs both arms of so short an
/// `if` anyway.
const MAX_CONDITIONAL: usize = 24;

/// Merges the checks of an entry.
pub fn merge_checks(entry: &mut Entry) {
    let branches: Vec<_> = FlowGraph::new(entry.function, |_| false).blocks.iter().map(|it| it.terminator()).collect();
    for branch in branches {
        let head = api::GetInstructionParent(branch);
        if head.conditional_branch().is_some_and(|(condition, _)| !condition.is_constant()) {
            Region::after(entry, head).merge(entry);
        }
    }
}

/// A check that can be made at the start of a [`Region`].
struct Member {
    check: Check,
    /// The tests that decide whether the thread comes to the check at all.
    guards: Vec<Test>,
    /// Whether a check that is no member comes before it.
    follows_other: bool,
    /// How many of the region's basic blocks are copied if this is the last member.
    blocks: usize,
}

/// Code with no loop, which is entered only through the branch at the end of its first basic block, the *head*.
#[derive(Default)]
struct Region {
    /// The basic blocks in topological order, less the doomed ones.
    blocks: Vec<BasicBlock>,
    /// The instructions after the head, each with whether it can be moved to the head's end.
    is_movable: HashMap<Value, bool>,
    members: Vec<Member>,
    /// How many of the members are worth merging.
    useful: usize,
    /// Whether an instruction so far writes memory.
    has_written: bool,
    /// Whether a check so far is no member.
    has_other: bool,
}

impl Region {
    /// Finds the longest region that starts at `head`.
    fn after(entry: &mut Entry, head: BasicBlock) -> Self {
        let mut region = Self::default();
        // The basic blocks that the region leads to, each with the tests that decide whether a thread comes there, if
        // those are known.
        let mut frontier: Vec<(BasicBlock, Option<Vec<Test>>)> = Vec::new();
        let (mut block, mut guards) = (head, Some(Vec::new()));
        let (mut conditional, mut outside_conditional) = (0, 0);
        loop {
            region.blocks.push(block);
            let check = entry.check(block);
            if let Some(check) = check.filter(|check| !check.condition.is_constant()) {
                region.offer(check, guards.clone());
            }
            for next in block.successors().into_iter().filter(|&next| !entry.doomed.contains(next)) {
                let guards = match block.conditional_branch() {
                    _ if block.terminator().opcode() == opcode::SWITCH => None,
                    Some((condition, [yes, _])) if check.is_none() => (guards.clone())
                        .filter(|_| region.is_available(condition))
                        .map(|guards| [guards, Test::all_of(condition, next == yes)].concat()),
                    _ => guards.clone(),
                };
                match frontier.iter_mut().find(|(known, _)| *known == next) {
                    Some((_, guards)) => *guards = None,
                    None => frontier.push((next, guards)),
                }
            }

            let is_ready = |next: BasicBlock| next != head && next.predecessors().all(|it| region.blocks.contains(&it));
            let Some(position) = frontier.iter().position(|&(next, _)| is_ready(next)) else { break };
            (block, guards) = frontier.remove(position);
            if frontier.is_empty() {
                (guards, conditional, outside_conditional) = (Some(Vec::new()), 0, region.members.len());
            } else {
                conditional += block.instructions().count();
            }
            if conditional > MAX_CONDITIONAL || region.is_movable.len() > MAX_INSTRUCTIONS || !region.scan(entry, block)
            {
                break;
            }
        }
        // An `if` whose end was not reached may be long, or seldom entered.
        let is_inside = |member: &Member| !member.guards.is_empty();
        let open = region.members[outside_conditional..].iter().position(is_inside).map(|it| it + outside_conditional);
        region.members.truncate(region.useful.min(open.unwrap_or(usize::MAX)));
        region
    }

    /// Notes which instructions of `block` can be moved. Returns false if it has one that cannot be copied.
    fn scan(&mut self, entry: &Entry, block: BasicBlock) -> bool {
        for instruction in block.instructions() {
            let effect = Effect::of(instruction);
            let is_movable = match effect {
                Effect::Collective => return false,
                Effect::None => true,
                Effect::Read => {
                    let address = instruction.operand(0);
                    // Moving checks above a store copies the store and all that it needs, which pays only if a load
                    // comes to overlap with another.
                    if is_in_buffer(address) {
                        self.useful = self.members.len();
                    }
                    entry.safe_loads.contains(&instruction) && (!self.has_written || is_read_only(address))
                }
                Effect::InPlace | Effect::Write => false,
            };
            self.has_written |= effect == Effect::Write;
            let is_movable = is_movable && instruction.operands().all(|operand| self.is_available(operand));
            self.is_movable.insert(instruction, is_movable);
        }
        true
    }

    /// Returns whether a value is defined at the head's end, or can be moved there.
    fn is_available(&self, value: Value) -> bool {
        self.is_movable.get(&value).is_none_or(|&is_movable| is_movable)
    }

    /// Makes a check of the last basic block a member, if it can be one.
    fn offer(&mut self, check: Check, guards: Option<Vec<Test>>) {
        match guards.filter(|_| {
            self.is_available(check.condition)
                && self.members.iter().map(|it| 1 + it.guards.len()).sum::<usize>() < MAX_TESTS
        }) {
            Some(guards) => {
                self.members.push(Member { check, guards, follows_other: self.has_other, blocks: self.blocks.len() });
                self.useful = if self.has_written { self.useful } else { self.members.len() };
            }
            None => self.has_other = true,
        }
    }

    /// Makes the members' checks at the head's end, and notes which loads they make safe.
    fn merge(mut self, entry: &mut Entry) {
        // A lone check stays where it is, and so shows nothing at the head unless it is the head's own.
        if matches!(self.members[..], [Member { blocks: 2.., .. }]) {
            return;
        }
        let tests_of = |member: &Member| Test::all_of(member.check.condition, member.check.passes_if);
        let certain: Vec<_> = self.members.iter().filter(|it| it.guards.is_empty()).flat_map(tests_of).collect();
        let bounds: Vec<_> = certain.iter().filter_map(|&test| Bound::of(test)).collect();
        for &load in self.is_movable.keys().filter(|&&it| !bounds.is_empty() && Effect::of(it) == Effect::Read) {
            let element = entry.extents.element(load, load.operand(0));
            if element.is_some_and(|element| bounds.iter().any(|bound| bound.is_same(&element.bound))) {
                entry.safe_loads.insert(load);
            }
        }
        let [_, .., last] = &self.members[..] else { return };

        let head = self.blocks[0];
        self.blocks.truncate(last.blocks);
        self.blocks[0] = head.split_off_terminator();
        let builder = entry.function.context().builder().at_end(head);
        let is_later = |value: Value| self.is_movable.contains_key(&value) && value.parent_block() != Some(head);
        for Member { check, guards, follows_other, .. } in &self.members {
            for condition in guards.iter().map(|guard| guard.condition).chain([check.condition]) {
                hoist(condition, builder, &is_later, *follows_other || !guards.is_empty());
            }
        }
        let mut passes = all_pass(&certain, &entry.extents, builder);
        for Member { check, guards, .. } in self.members.iter().filter(|member| !member.guards.is_empty()) {
            let skips = guards.iter().map(|guard| builder.comes_out(guard.condition, !guard.outcome));
            let own = builder.comes_out(check.condition, check.passes_if);
            passes =
                builder.binary(opcode::AND, passes, skips.fold(own, |any, it| builder.binary(opcode::OR, any, it)));
        }
        api::BuildCondBr(builder, passes, self.blocks[0], self.copy_for_failure(entry));
        self.members.iter().for_each(|member| Check::remove(member.check.branch, member.check.passes_if));
    }

    /// Copies the region for a thread that is going to fail one of its checks, and returns the copy's start.
    fn copy_for_failure(&self, entry: &mut Entry) -> BasicBlock {
        let successors = || self.blocks.iter().flat_map(|block| block.successors());
        let panics = paths_from(successors().filter(|&next| entry.doomed.contains(next)).collect::<Vec<_>>());
        let blocks = [&self.blocks[..], &panics].concat();
        let copy = Duplicate::of(&blocks, |phi| phi);
        let copies: HashSet<_> = blocks.iter().map(|&block| copy.block(block)).collect();
        let beyond = blocks[0].new_sibling();
        api::BuildUnreachable(entry.function.context().builder().at_end(beyond));
        for block in self.blocks.iter().map(|&block| copy.block(block)) {
            for next in block.successors().into_iter().filter(|next| !copies.contains(next)) {
                block.replace_successor(next, beyond);
            }
        }
        copy.block(blocks[0])
    }
}
