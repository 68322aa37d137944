//! Runs a loop several iterations at a time, with their exits and checks taken out.
//!
//! ```text
//! while the next n iterations are sure to go on, and to pass their checks {
//!     (n copies of the body, without those tests)
//! }
//! (the loop as it was, for the iterations that are left)
//! ```
//!
//! The last loop is the remainder that any unrolling needs, and it also runs the iteration that fails a check. Where `n` is
//! large, a loop of fewer copies comes between the two. The tests
//! of recurrences become [counters](super::room), which are set before the loop. Other tests that need no load are made
//! for all the copies at once, at the top. Checks that depend on a load stay, for [`merge`](super::merge) to combine.

use std::collections::HashSet;

use super::body::{Body, Budget};
use super::bound::{Bound, all_pass, essential};
use super::extents::{is_in_buffer, is_read_only};
use super::hoist::hoist;
use super::recurrence::{Recurrence, Recurrences};
use super::room::{Counter, Limit, counters};
use super::{Check, Entry};
use crate::llvm::api::{self, BasicBlock, Builder, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{Duplicate, opcode, predicate};
use crate::passes::analysis::condition::Test;
use crate::passes::analysis::doomed::paths_from;
use crate::passes::analysis::flow::{FlowGraph, Loop};
use crate::passes::analysis::linear::Linear;
use crate::passes::analysis::relation::Relation;
use crate::passes::analysis::step::constant;

/// How many values the loops around another may carry before few registers are taken to be left for it.
const CROWDED: usize = 48;

/// Unrolls each innermost loop of an entry that gains from it. The function must be in LCSSA form, with simplified loops.
pub fn unroll_loops(entry: &mut Entry, dialect: &Dialect) {
    let flow = FlowGraph::new(entry.function, |_| false);
    let loops = flow.loops();
    let headers: HashSet<_> = loops.iter().map(|cycle| cycle.header).collect();
    for cycle in loops.iter().filter(|cycle| cycle.blocks.iter().all(|it| *it == cycle.header || !headers.contains(it)))
    {
        let around = |outer: &&Loop| outer.blocks.contains(&cycle.header);
        let is_crowded =
            entry.has_few_registers || loops.iter().filter(around).any(|outer| outer.header.phis().count() > CROWDED);
        if let Some(mut body) = Body::of(cycle, &flow)
            && !body.stages(Budget::WHOLE, 0).is_empty()
            && !body.visits_output(dialect)
            && let Some(mut plan) =
                Plan::new(&body, entry, dialect, |block| cycle.each_iteration_passes(&flow, |&it| it == block))
        {
            for copies in body.stages(if is_crowded { Budget::TIGHT } else { plan.budget }, plan.strides) {
                plan.add_stage(&mut body, copies, entry);
            }
        }
    }
}

/// How the branches of a loop are decided in its copies.
struct Plan {
    /// The exits, the checks and the other branches that the copies leave out.
    removed: Vec<Check>,
    counters: Vec<Counter>,
    /// The tests of `removed` that no counter covers, each with whether it is the latch's.
    ahead: Vec<(Test, bool)>,
    /// Whether the copies keep any check.
    keeps_checks: bool,
    /// The loads that the counters and the tests show to be within their buffers.
    safe_loads: Vec<Value>,
    /// The extended indexes that the counters keep from wrapping, each with its step.
    extensions: Vec<(Value, i64)>,
    /// The loads that all the copies make before the first of them runs.
    early_loads: Vec<Value>,
    budget: Budget,
    /// How many addresses move by a stride that is not a constant, in a loop whose stores keep its accesses in order.
    strides: usize,
}

impl Plan {
    /// Returns the plan for a loop, or `None` if it has an exit that cannot be foreseen. `is_certain`
    /// says whether every iteration passes a basic block.
    fn new(body: &Body, entry: &mut Entry, dialect: &Dialect, is_certain: impl Fn(BasicBlock) -> bool) -> Option<Self> {
        let mut branches = Vec::new();
        for &block in &body.blocks {
            let is_exit = |next: &BasicBlock| !body.blocks.contains(next);
            if let Some(exit) = block.successors().into_iter().find(is_exit) {
                let (condition, [_, no]) = block.conditional_branch()?;
                let check = Check { branch: block.terminator(), condition, passes_if: no == exit };
                branches.push((block, check, entry.doomed.contains(exit)));
            }
        }
        if branches.iter().all(|&(.., is_check)| is_check) {
            return None;
        }

        let mut recurrences = Recurrences::new(body, &entry.extents);
        let (mut removed, mut kept, mut covered, mut ahead, mut limits) = (vec![], vec![], vec![], vec![], vec![]);
        for (block, check, is_check) in branches {
            let (counted, others): (Vec<_>, Vec<_>) = (Test::all_of(check.condition, check.passes_if).into_iter())
                .partition(|&test| Limit::of(test, &mut recurrences).is_some());
            let is_foreseen =
                others.is_empty() || is_certain(block) && others.iter().all(|it| body.is_predictable(it.condition));
            if !is_foreseen {
                kept.push(Some(check.condition).filter(|_| is_check)?);
                continue;
            }
            let is_latch = block == body.latch() && !is_check;
            if is_latch {
                limits.extend(counted.into_iter().filter_map(|test| limit_of_latch(test, body, &mut recurrences)));
            } else {
                covered.extend(counted);
            }
            ahead.extend(others.into_iter().map(|test| (test, is_latch)));
            removed.push(check);
        }
        // An `if` that keeps an index within a range is taken to hold, so the remainder runs the iterations at the edges.
        let mut forks = body.forks().count();
        for block in body.forks() {
            let Some((condition, [yes, no])) = block.conditional_branch() else { continue };
            let check = Check { branch: block.terminator(), condition, passes_if: is_certain(no) };
            let tests = Test::all_of(condition, check.passes_if);
            let within: Option<Vec<_>> = tests.iter().map(|&test| Limit::of(test, &mut recurrences)).collect();
            if is_certain(yes) != is_certain(no) && within.is_some_and(|within| Limit::form_range(&within)) {
                covered.extend(tests);
                removed.push(check);
                forks -= 1;
            }
        }
        limits.extend(essential(&covered, &entry.extents).into_iter().filter_map(|it| Limit::of(it, &mut recurrences)));

        // The loads that a kept check depends on are worth a test of their own, since all the copies' can then overlap.
        let checked = covered.iter().chain(ahead.iter().filter(|(_, is_latch)| !is_latch).map(|(test, _)| test));
        let bounds: Vec<_> = checked.filter_map(|&test| Bound::of(test)).collect();
        let needed: HashSet<_> = kept.iter().flat_map(|&condition| body.sources(condition)).collect();
        let mut safe_loads = Vec::new();
        for load in body.loads().filter(|load| needed.contains(load)) {
            let element = entry.extents.element(load, load.operand(0));
            if element.is_some_and(|element| bounds.iter().any(|bound| bound.is_same(&element.bound))) {
                safe_loads.push(load);
            } else if let Some(limit) = limit_of_load(load, entry, &mut recurrences) {
                limits.push(limit);
                safe_loads.push(load);
            }
        }
        // No scheduler moves a load across the branches that are left, so the loads are moved here.
        let has_branches = forks > 0 || body.divides();
        let writes = body.writes();
        let is_held_back = |load: Value| writes && !is_read_only(load.operand(0));
        let accesses = body.instructions().filter(|it| [opcode::LOAD, opcode::STORE].contains(&it.opcode()));
        let address = |access: Value| access.operand(u32::from(access.opcode() == opcode::STORE));
        let strides: Vec<_> = accesses.filter_map(|it| Some(constant(recurrences.of(address(it))?.step))).collect();
        let can_go_first = |load: &Value| {
            let (address, is_sure) = (load.operand(0), kept.is_empty() && load.parent_block().is_some_and(&is_certain));
            (is_sure || safe_loads.contains(load)) && !is_held_back(*load) && body.is_predictable(address)
        };
        let is_worth_it = |load: &Value| has_branches && is_in_buffer(load.operand(0));
        let early_loads = body.loads().filter(is_worth_it).filter(can_go_first).collect();
        let extensions = limits.iter().filter_map(|it| Some((it.extension?, constant(it.moving.step)?)));
        let extensions = extensions.filter(|&(extension, _)| body.holds(extension)).collect();
        let counters = counters(&limits, recurrences.builder);
        // Only a thread that walks through its own stretch of memory is likely to repay the registers of a long run of gathers.
        let walks = strides.iter().flatten().any(|stride| (1..=16).contains(&stride.unsigned_abs()));
        let all_overlap =
            !has_branches && (kept.is_empty() || walks) && (!writes || body.loads().any(|it| !is_held_back(it)));
        let budget = if !writes && body.steps_by_grid(dialect) {
            Budget::RESIDENT
        } else if all_overlap {
            Budget::WHOLE
        } else {
            Budget::MODEST
        };
        let strides = if writes { strides.iter().filter(|it| it.is_none()).count() } else { 0 };
        Some(Self {
            removed,
            counters,
            ahead,
            keeps_checks: !kept.is_empty(),
            safe_loads,
            extensions,
            early_loads,
            budget,
            strides,
        })
    }

    /// Adds a loop of this many copies in front of `body`. The counters then start from what that loop leaves of them.
    fn add_stage(&mut self, body: &mut Body, copies: usize, entry: &mut Entry) {
        let (header, latch) = (body.header(), body.latch());
        let builder = entry.function.context().builder();
        let phis: Vec<_> = header.phis().collect();
        let initial = |phi: Value| phi.incoming_value(body.preheader);
        let next = |copy: &Duplicate, phi: Value| copy.value(phi.incoming_value(latch));

        // `start` chooses between the loops, `top` and `bottom` enclose the copies, `early` starts their loads, and `after`
        // follows them.
        let [start, top, early, bottom, after] = [(); 5].map(|()| header.new_sibling());
        let carried: Vec<_> =
            phis.iter().map(|&phi| builder.at_end(top).phi(phi.ty(), [(initial(phi), start)])).collect();
        let counts: Vec<_> = self.counters.iter().map(|it| builder.phi(it.start.ty(), [(it.start, start)])).collect();
        let position = |phi: Value| phis.iter().position(|&it| it == phi).expect("it is one of the header's");

        let exits = body.blocks.iter().flat_map(|block| block.successors());
        let panics = paths_from(exits.filter(|&exit| entry.doomed.contains(exit)).collect::<Vec<_>>());
        let blocks = [&body.blocks[..], &panics].concat();
        let mut made: Vec<Duplicate> = Vec::new();
        for _ in 0..copies {
            let copy = Duplicate::of(&blocks, |phi| made.last().map_or(carried[position(phi)], |it| next(it, phi)));
            entry.safe_loads.extend(self.safe_loads.iter().map(|&load| copy.value(load)));
            made.push(copy);
        }
        let last = &made[copies - 1];

        // The tests that no counter covers. The latch's test of the last copy decides whether to go on, so it stays.
        let copied: HashSet<_> = made.iter().flat_map(|copy| body.blocks.iter().map(|&it| copy.block(it))).collect();
        let is_later = |value: Value| value.parent_block().is_some_and(|block| copied.contains(&block));
        let copy_of = |copy: &Duplicate, test: Test| Test { condition: copy.value(test.condition), ..test };
        let mut tests = Vec::new();
        for (copy, number) in made.iter().zip(1..) {
            let wanted = self.ahead.iter().filter(|(_, is_latch)| !is_latch || number < copies);
            tests.extend(wanted.map(|&(test, _)| copy_of(copy, test)));
        }
        builder.at_end(top);
        tests.iter().for_each(|test| hoist(test.condition, builder, &is_later, self.keeps_checks));
        let passes = all_pass(&tests, &entry.extents, builder);
        let rest = body.preheader.split_off_terminator();
        api::BuildCondBr(builder, passes, early, rest);
        builder.at_end(early);
        // An index that is a constant away from the first copy's becomes an offset in the instruction that uses it.
        for &(extension, step) in &self.extensions {
            let first = made[0].value(extension);
            hoist(first, builder, &is_later, true);
            for (copy, number) in made[1..].iter().zip(1..).filter(|(copy, _)| is_later(copy.value(extension))) {
                let index = builder.binary(opcode::ADD, first, first.ty().const_int(step.wrapping_mul(number)));
                api::ReplaceAllUsesWith(copy.value(extension), index);
            }
        }
        for copy in &made {
            self.early_loads.iter().for_each(|&load| hoist(copy.value(load), builder, &is_later, self.keeps_checks));
        }
        api::BuildBr(builder, made[0].block(header));

        let has_room = |counter: &Counter, count: Value| {
            let reach = builder.binary(opcode::MUL, counter.step, count.ty().const_int(copies as i64 - 1));
            builder.compare(predicate::SGT, count, reach)
        };
        api::BuildBr(builder.at_end(body.preheader), start);
        builder.at_end(start);
        api::BuildCondBr(builder, all(builder, self.counters.iter().map(|it| has_room(it, it.start))), top, rest);

        let mut goes_on = Vec::new();
        for (counter, &count) in self.counters.iter_mut().zip(&counts) {
            builder.at_end(bottom);
            let used = builder.binary(opcode::MUL, counter.step, count.ty().const_int(copies as i64));
            let left = builder.binary(opcode::SUB, count, used);
            count.add_incoming(left, bottom);
            goes_on.push(has_room(counter, left));
            let ways_in = [(counter.start, start), (count, top), (left, after)];
            counter.start = builder.before(rest.terminator()).phi(count.ty(), ways_in);
        }
        builder.at_end(bottom);
        let of_latch = self.ahead.iter().filter(|(_, is_latch)| *is_latch);
        goes_on.extend(of_latch.map(|&(test, _)| builder.comes_out(last.value(test.condition), test.outcome)));
        api::BuildCondBr(builder, all(builder, goes_on), top, after);

        // `after` ends as the latch does, so it leaves or goes on to the remainder.
        let ending = api::InstructionClone(last.block(latch).terminator());
        api::InsertIntoBuilder(builder.at_end(after), ending);
        after.replace_successor(header, rest);
        for exit in latch.successors().into_iter().filter(|&exit| exit != header) {
            match last.block(exit) == exit {
                true => exit.phis().for_each(|phi| phi.add_incoming(next(last, phi), after)),
                false => replace_with_jump(after, rest, builder),
            }
        }
        for (copy, number) in made.iter().zip(1..) {
            let onwards = made.get(number).map_or(bottom, |next| next.block(header));
            copy.block(latch).replace_successor(header, onwards);
            for check in &self.removed {
                let branch = copy.value(check.branch);
                let block = api::GetInstructionParent(branch);
                let [stays, leaves] =
                    [check.passes_if, !check.passes_if].map(|side| block.successors()[usize::from(!side)]);
                match copied.contains(&leaves) || entry.doomed.contains(leaves) {
                    true => Check::remove(branch, check.passes_if),
                    false => replace_with_jump(block, stays, builder),
                }
            }
        }

        for (&phi, &carried) in phis.iter().zip(&carried) {
            carried.add_incoming(next(last, phi), bottom);
            let ways_in = [(phi.incoming_value(rest), start), (carried, top), (next(last, phi), after)];
            let resumed = builder.before(rest.terminator()).phi(phi.ty(), ways_in);
            phi.change_incoming(|value, from| if from == rest { resumed } else { value });
        }
        [latch, bottom].into_iter().for_each(|latch| latch.terminator().forbid_unrolling());
        body.preheader = rest;
    }
}

/// Returns the limit for a test of the latch.
///
/// The latch mostly tests a counter's next value. The limit is then on its present value, which makes it a test of whether
/// an iteration runs, and not of whether another follows.
fn limit_of_latch(test: Test, body: &Body, recurrences: &mut Recurrences<'_>) -> Option<Limit> {
    let mut limit = Limit::of(test, recurrences)?;
    let is_tested = |next: Value| body.holds(next) && test.condition.operands().any(|operand| operand == next);
    let phi = body.header().phis().find(|phi| is_tested(phi.incoming_value(body.latch())));
    if let Some(present) = phi.and_then(|phi| recurrences.of(phi)).filter(|it| !it.is_invariant()) {
        limit.moving.first = match present.first.ty() == limit.moving.first.ty() {
            true => present.first,
            false => recurrences.binary(opcode::SUB, limit.moving.first, limit.moving.step),
        };
    }
    Some(limit)
}

/// Returns the limit within which a load stays in its buffer, if its address moves by a whole number of elements.
fn limit_of_load(load: Value, entry: &Entry, recurrences: &mut Recurrences<'_>) -> Option<Limit> {
    let address = recurrences.of(load.operand(0))?;
    let element = entry.extents.element(load, address.first)?;
    let (step, 0) = Linear::of(address.step).divide(element.size)? else { return None };
    let ty = element.bound.len.ty();
    let moving = Recurrence {
        first: element.bound.index.build(recurrences.builder, ty),
        step: step.build(recurrences.builder, ty),
    };
    Some(Limit { moving, relation: Relation::ULT, limit: element.bound.len, extension: None })
}

/// Returns the conjunction of `conditions`.
fn all(builder: Builder, conditions: impl IntoIterator<Item = Value>) -> Value {
    let always = api::GetBuilderContext(builder).const_int(1, 1);
    conditions.into_iter().fold(always, |all, condition| builder.binary(opcode::AND, all, condition))
}

/// Replaces the terminator of `block` with a jump to `next`. The phis of its other successors must not list it.
fn replace_with_jump(block: BasicBlock, next: BasicBlock, builder: Builder) {
    api::InstructionEraseFromParent(block.terminator());
    api::BuildBr(builder.at_end(block), next);
}
