//! Runs a loop several iterations at a time, with their exits and checks taken out.
//!
//! ```text
//! while the next n iterations are sure to go on, and to pass their checks {
//!     (n copies of the body, without those tests)
//! }
//! (the loop as it was, for the iterations that are left)
//! ```
//!
//! The second loop is the remainder that any unrolling needs, and it also runs the iteration that fails a check. The tests
//! of recurrences become [counters](super::room), which are set before the loop. Other tests that need no load are made
//! for all the copies at once, at the top. Checks that depend on a load stay, for [`merge`](super::merge) to combine.

use std::collections::HashSet;

use super::condition::{Test, essential};
use super::extents::is_in_buffer;
use super::hoist::hoist;
use super::recurrence::{Recurrence, Recurrences};
use super::room::{Counter, Limit, counters};
use super::{Check, Entry};
use crate::llvm::api::{self, BasicBlock, Builder, Value};
use crate::llvm::dialect::Dialect;
use crate::llvm::ir::{Duplicate, opcode, predicate};
use crate::passes::analysis::doomed::paths_from;
use crate::passes::analysis::effect::Effect;
use crate::passes::analysis::flow::{FlowGraph, Loop, reach, underlying_objects};
use crate::passes::analysis::relation::Relation;
use crate::passes::analysis::step::constant;

/// The numbers of copies to choose from. The first is taken that keeps within both limits below.
const COPIES: [usize; 3] = [8, 4, 2];
/// The most instructions in all the copies together.
const MAX_INSTRUCTIONS: usize = 240;
/// The most loads in all the copies together. Each that is under way takes a register.
const MAX_LOADS: usize = 16;

/// Unrolls each innermost loop of an entry that gains from it. The function must be in LCSSA form, with simplified loops.
pub fn unroll_loops(entry: &mut Entry, dialect: &Dialect) {
    let flow = FlowGraph::new(entry.function, |_| false);
    let loops = flow.loops();
    let headers: HashSet<_> = loops.iter().map(|cycle| cycle.header).collect();
    for cycle in loops.iter().filter(|cycle| cycle.blocks.iter().all(|it| *it == cycle.header || !headers.contains(it))) {
        if let Some(body) = Body::of(cycle, &flow)
            && let Some(copies) = body.copies()
            && !body.visits_output(dialect)
            && let Some(plan) = Plan::new(&body, entry, |block| cycle.each_iteration_passes(&flow, |&it| it == block))
        {
            plan.apply(&body, copies, entry);
        }
    }
}

/// An innermost loop that can be copied.
pub struct Body {
    pub preheader: BasicBlock,
    /// The basic blocks in topological order, from the header to the latch.
    blocks: Vec<BasicBlock>,
}

impl Body {
    fn of(cycle: &Loop, flow: &FlowGraph) -> Option<Self> {
        let [latch] = cycle.latches[..] else { return None };
        let [preheader] = Vec::from_iter(cycle.header.predecessors().filter(|&from| from != latch))[..] else {
            return None;
        };
        let blocks: Vec<_> = flow.blocks.iter().copied().filter(|block| cycle.blocks.contains(block)).collect();
        let is_natural = blocks[0] == cycle.header
            && blocks[1..].iter().all(|block| block.predecessors().all(|from| cycle.blocks.contains(&from)));
        let body = Self { preheader, blocks };
        let is_plain = is_natural
            && body.latch() == latch
            && preheader.successors().len() == 1
            && latch.terminator().opcode() != opcode::SWITCH
            && !latch.terminator().forbids_unrolling()
            && body.instructions().all(|it| Effect::of(it) != Effect::Collective);
        is_plain.then_some(body)
    }

    pub fn header(&self) -> BasicBlock {
        self.blocks[0]
    }

    pub fn latch(&self) -> BasicBlock {
        self.blocks[self.blocks.len() - 1]
    }

    /// Returns whether `value` is an instruction of the loop.
    pub fn holds(&self, value: Value) -> bool {
        value.parent_block().is_some_and(|block| self.blocks.contains(&block))
    }

    fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    fn loads(&self) -> impl Iterator<Item = Value> {
        self.instructions().filter(|&it| Effect::of(it) == Effect::Read)
    }

    /// Returns the instructions of the loop that `value` is computed from within one iteration, and `value` itself.
    fn sources(&self, value: Value) -> HashSet<Value> {
        let is_start = |it: Value| it.opcode() == opcode::PHI && it.parent_block() == Some(self.header());
        let operands = |it: Value| it.operands().filter(move |&operand| !is_start(it) && self.holds(operand));
        reach(Some(value).filter(|&it| self.holds(it)), operands)
    }

    /// Returns whether what `value` will be in later iterations can be computed ahead, with no load.
    fn is_predictable(&self, value: Value) -> bool {
        let is_carried = |it: Value| it.opcode() == opcode::PHI && it.parent_block() == Some(self.header());
        let operands = |it: Value| it.operands().filter(|&operand| self.holds(operand));
        let sources = reach(Some(value).filter(|&it| self.holds(it)), operands);
        sources.into_iter().all(|it| is_carried(it) || Effect::of(it) == Effect::None)
    }

    /// Returns how many copies of the body to make, or `None` if it is too large for that to pay.
    fn copies(&self) -> Option<usize> {
        let is_free = |it: &Value| [opcode::PHI, opcode::FREEZE, opcode::BIT_CAST].contains(&it.opcode());
        let size = self.instructions().filter(|it| !is_free(it)).count() - self.blocks.len();
        let loads = self.loads().count();
        COPIES.into_iter().find(|copies| copies * size <= MAX_INSTRUCTIONS && copies * loads <= MAX_LOADS)
    }

    /// Returns whether this is a grid-stride loop over a `Disjoint` or the like. The default grid has a thread for each
    /// element, so such a loop seldom runs twice.
    fn visits_output(&self, dialect: &Dialect) -> bool {
        let is_output = |object: Value| object.is_parameter_with("noalias");
        let writes = |it: Value| it.opcode() == opcode::STORE && underlying_objects(it.operand(1)).any(is_output);
        let reads_grid = |it: &Value| it.calls_intrinsic(dialect.grid_size) || it.calls_intrinsic(dialect.driver_memory);
        let operands = |it: Value| it.operands().filter(move |_| it.opcode() != 0 && it.opcode() != opcode::PHI);
        let steps_by_grid = |phi: Value| reach([phi.incoming_value(self.latch())], operands).iter().any(reads_grid);
        let mut counters = self.header().phis().filter(|&phi| self.is_predictable(phi));
        self.instructions().any(writes) && counters.any(steps_by_grid)
    }
}

/// How the branches of a loop are decided in its copies.
struct Plan {
    /// The exits and the checks that the copies leave out.
    removed: Vec<Check>,
    counters: Vec<Counter>,
    /// The tests of `removed` that no counter covers, each with whether it is the latch's.
    ahead: Vec<(Test, bool)>,
    /// Whether the copies keep any check.
    keeps_checks: bool,
    /// The loads that the counters and the tests show to be within their buffers.
    safe_loads: Vec<Value>,
}

impl Plan {
    /// Returns the plan for a loop, or `None` if it has an exit that cannot be foreseen or nothing to gain. `is_certain`
    /// says whether every iteration passes a basic block.
    fn new(body: &Body, entry: &mut Entry, is_certain: impl Fn(BasicBlock) -> bool) -> Option<Self> {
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
        let mut has_gain = body.loads().any(|load| is_in_buffer(load.operand(0)));
        for (block, check, is_check) in branches {
            let (counted, others): (Vec<_>, Vec<_>) = (Test::all_of(check.condition, check.passes_if).into_iter())
                .partition(|&test| Limit::of(test, &mut recurrences).is_some());
            let is_foreseen = others.is_empty() || is_certain(block) && others.iter().all(|it| body.is_predictable(it.condition));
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
            has_gain |= is_check;
        }
        limits.extend(essential(&covered, &entry.extents).into_iter().filter_map(|it| Limit::of(it, &mut recurrences)));

        // The loads that a kept check depends on are worth a test of their own, since all the copies' can then overlap.
        let checked = covered.iter().chain(ahead.iter().filter(|(_, is_latch)| !is_latch).map(|(test, _)| test));
        let bounds: Vec<_> = checked.filter_map(|test| test.bound()).collect();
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
        let counters = counters(&limits, recurrences.builder);
        has_gain.then_some(Self { removed, counters, ahead, keeps_checks: !kept.is_empty(), safe_loads })
    }

    /// Adds the unrolled loop in front of `body`.
    fn apply(self, body: &Body, copies: usize, entry: &mut Entry) {
        let (header, latch) = (body.header(), body.latch());
        let builder = entry.function.context().builder();
        let phis: Vec<_> = header.phis().collect();
        let initial = |phi: Value| phi.incoming_value(body.preheader);
        let next = |copy: &Duplicate, phi: Value| copy.value(phi.incoming_value(latch));

        // `start` chooses between the loops, `top` and `bottom` enclose the copies, and `after` follows them.
        let [start, top, bottom, after] = [(); 4].map(|()| header.new_sibling());
        let carried: Vec<_> = phis.iter().map(|&phi| builder.at_end(top).phi(phi.ty(), [(initial(phi), start)])).collect();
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
        let passes = all(builder, essential(&tests, &entry.extents).iter().map(|it| builder.comes_out(it.condition, it.outcome)));
        let rest = body.preheader.split_off_terminator();
        api::BuildCondBr(builder, passes, made[0].block(header), rest);

        let has_room = |counter: &Counter, count: Value| {
            let reach = builder.binary(opcode::MUL, counter.step, count.ty().const_int(copies as i64 - 1));
            builder.compare(predicate::SGT, count, reach)
        };
        api::BuildBr(builder.at_end(body.preheader), start);
        builder.at_end(start);
        api::BuildCondBr(builder, all(builder, self.counters.iter().map(|it| has_room(it, it.start))), top, rest);

        builder.at_end(bottom);
        let mut goes_on = Vec::new();
        for (counter, &count) in self.counters.iter().zip(&counts) {
            let used = builder.binary(opcode::MUL, counter.step, count.ty().const_int(copies as i64));
            let left = builder.binary(opcode::SUB, count, used);
            count.add_incoming(left, bottom);
            goes_on.push(has_room(counter, left));
        }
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
                let [stays, leaves] = [check.passes_if, !check.passes_if].map(|side| block.successors()[usize::from(!side)]);
                match entry.doomed.contains(leaves) {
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

/// Returns the limit within which a load stays in its buffer, if its address moves by a constant number of elements.
fn limit_of_load(load: Value, entry: &Entry, recurrences: &mut Recurrences<'_>) -> Option<Limit> {
    let address = recurrences.of(load.operand(0))?;
    let element = entry.extents.element(load, address.first)?;
    let bytes = constant(address.step).filter(|bytes| bytes % element.size == 0)?;
    let ty = element.bound.len.ty();
    let moving = Recurrence { first: element.bound.index.build(recurrences.builder, ty), step: ty.const_int(bytes / element.size) };
    Some(Limit { moving, relation: Relation::ULT, limit: element.bound.len })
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
