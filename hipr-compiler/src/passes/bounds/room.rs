//! Works out, before a loop, for how many iterations its tests of recurrences are sure to pass.
//!
//! A test's *room* is the distance that its recurrence can move before the test may fail: the test passes in iteration `k`
//! if `k * |step| < room`. A room may be too small, but never too large. Rooms are cut to 31 bits, so that counting them
//! down takes one register.

use super::recurrence::{Recurrence, Recurrences};
use crate::llvm::api::{self, Builder, Value};
use crate::llvm::ir::{UNNAMED, opcode, predicate};
use crate::passes::analysis::condition::Test;
use crate::passes::analysis::relation::Relation;
use crate::passes::analysis::step::constant;

/// The largest room.
const MAX_ROOM: i64 = i32::MAX as i64;
/// The largest step for which there is any room. A room plus a few dozen such steps fits in 32 bits.
const MAX_STEP: i64 = 1 << 26;

/// The requirement that `relation` holds between a recurrence and a limit that does not change in the loop.
#[derive(Clone, Copy)]
pub struct Limit {
    pub moving: Recurrence,
    pub relation: Relation,
    pub limit: Value,
    /// The instruction that extends the recurrence to the width that the program tests, if there is one. While the limit holds,
    /// its value is a recurrence too.
    pub extension: Option<Value>,
}

impl Limit {
    /// Returns a limit that implies `test`, if the test is of that kind.
    pub fn of(test: Test, recurrences: &mut Recurrences<'_>) -> Option<Self> {
        let (left, relation, right) = test.comparison()?;
        Self::between(left, relation, right, recurrences)
            .or_else(|| Self::between(right, relation.swapped(), left, recurrences))
    }

    fn between(left: Value, relation: Relation, right: Value, recurrences: &mut Recurrences<'_>) -> Option<Self> {
        let builder = recurrences.builder;
        let limit = recurrences.of(right).filter(|it| it.is_invariant())?.first;
        if let Some(moving) = recurrences.of(left) {
            let [first, limit] = [moving.first, limit].map(|value| match value.ty().integer_bits() {
                Some(_) => value,
                None => api::BuildCast(builder, opcode::PTR_TO_INT, value, moving.step.ty(), UNNAMED),
            });
            let is_equality = relation.equal && !relation.less && !relation.greater;
            return (!is_equality).then_some(Self {
                moving: Recurrence { first, ..moving },
                relation,
                limit,
                extension: None,
            });
        }
        // A narrow index that is extended is below the limit if it is below both that and the end of its own type.
        if ![opcode::ZEXT, opcode::SEXT].contains(&left.opcode())
            || relation.is_signed
            || relation.greater
            || !relation.less
        {
            return None;
        }
        let moving = recurrences.of(left.operand(0))?;
        let ty = moving.first.ty();
        let end = (1 << (ty.integer_bits()? - u32::from(left.opcode() == opcode::SEXT))) - 1;
        let limit = least(builder, limit, limit.ty().const_int(end));
        Some(Self { moving, relation, limit: api::BuildTrunc(builder, limit, ty, UNNAMED), extension: Some(left) })
    }

    /// Returns whether `limits` say that a recurrence lies in a range which it moves towards the end of.
    pub fn form_range(limits: &[Self]) -> bool {
        let is_order = |it: &Self| it.moving.is_invariant() || it.relation.less != it.relation.greater;
        limits.iter().all(is_order) && limits.iter().any(|it| !it.moving.is_invariant() && !it.is_moving_away())
    }

    /// A step that is not a constant is taken to be positive. If it is not, it is too large for there to be any room.
    fn is_up(self) -> bool {
        constant(self.moving.step).is_none_or(|step| step >= 0)
    }

    fn is_moving_away(self) -> bool {
        let Relation { less, greater, .. } = self.relation;
        if self.is_up() { greater && !less } else { less && !greater }
    }

    /// Returns a limit in 32 bits that implies this one, if its index starts as a 32-bit number and rises by a small constant.
    fn narrowed(self, builder: Builder) -> Self {
        let Self { moving: Recurrence { first, step }, relation: Relation::ULT, limit, .. } = self else { return self };
        let is_narrow = first.opcode() == opcode::ZEXT && first.operand(0).ty().integer_bits() == Some(32);
        let Some(step) = constant(step).filter(|step| is_narrow && (1..=MAX_STEP).contains(step)) else { return self };
        let (first, limit) = (first.operand(0), least(builder, limit, limit.ty().const_int(u32::MAX.into())));
        let moving = Recurrence { first, step: first.ty().const_int(step) };
        Self { moving, limit: api::BuildTrunc(builder, limit, first.ty(), UNNAMED), ..self }
    }

    /// Inserts the computation of the room, in the type of the recurrence.
    fn room(self, builder: Builder) -> Value {
        let Self { moving: Recurrence { first, step }, relation, limit, .. } = self;
        let ty = first.ty();
        let holds = builder.compare(relation.predicate(), first, limit);
        let (is_up, is_away) = (self.is_up(), self.is_moving_away());
        let sign_bit = if relation.is_signed { i64::MIN >> (64 - ty.integer_bits().unwrap_or(64)) } else { 0 };
        // A recurrence that moves away from its limit passes until it wraps round.
        let end = if is_away { ty.const_int(if is_up { !sign_bit } else { sign_bit }) } else { limit };
        let distance =
            if is_up { builder.binary(opcode::SUB, end, first) } else { builder.binary(opcode::SUB, first, end) };
        let includes_end = if is_away { !is_up } else { relation.equal };
        let room = if includes_end { builder.binary(opcode::ADD, distance, ty.const_int(1)) } else { distance };
        builder.select(holds, if constant(step) == Some(0) { ty.const_int(-1) } else { room }, ty.const_int(0))
    }
}

/// A number that counts down as a loop runs. The next `n` iterations pass their tests if it exceeds `(n - 1) * step`.
/// Both parts are `i32`s that are not negative.
pub struct Counter {
    pub start: Value,
    pub step: Value,
}

/// Inserts the computation of counters for `limits`: one for all whose steps are constants, and one for each other step.
pub fn counters(limits: &[Limit], builder: Builder) -> Vec<Counter> {
    // An index that is checked against several lengths needs only the least of them.
    let mut merged: Vec<Limit> = Vec::new();
    for new in limits.iter().map(|limit| limit.narrowed(builder)) {
        let is_like = |old: &&mut Limit| {
            (old.moving.first, old.moving.step) == (new.moving.first, new.moving.step)
                && [old.relation, new.relation] == [Relation::ULT; 2]
        };
        match merged.iter_mut().find(is_like) {
            Some(old) => old.limit = least(builder, old.limit, new.limit),
            None => merged.push(new),
        }
    }
    let mut rooms: Vec<Counter> = Vec::new();
    for limit in merged {
        let step = limit.moving.step;
        let size = constant(step).map_or(step, |it| step.context().const_int(64, it.unsigned_abs()));
        keep_least(&mut rooms, Counter { start: widen(builder, limit.room(builder)), step: size }, builder);
    }
    let mut counters = Vec::new();
    for Counter { start, step } in rooms {
        let step = widen(builder, step);
        let (wide, narrow) = (step.ty(), step.ty().with_integer_bits(32));
        let is_small = builder.compare(predicate::ULE, step, wide.const_int(MAX_STEP));
        let [room, step] = [least(builder, start, wide.const_int(MAX_ROOM)), step].map(|value| {
            let value = builder.select(is_small, api::BuildTrunc(builder, value, narrow, UNNAMED), narrow.const_int(0));
            if value.is_constant() { value } else { api::BuildFreeze(builder, value, UNNAMED) }
        });
        let counter = match constant(step) {
            Some(0 | 1) => Counter { start: room, step: narrow.const_int(1) },
            Some(size) => {
                let rounded_up = builder.binary(opcode::ADD, room, narrow.const_int(size - 1));
                Counter { start: builder.binary(opcode::UDIV, rounded_up, step), step: narrow.const_int(1) }
            }
            None => Counter { start: room, step },
        };
        keep_least(&mut counters, counter, builder);
    }
    counters
}

/// Adds a counter to a list, or lowers the start of the one there that has the same step.
fn keep_least(counters: &mut Vec<Counter>, new: Counter, builder: Builder) {
    match counters.iter_mut().find(|old| old.step == new.step) {
        Some(old) => old.start = least(builder, old.start, new.start),
        None => counters.push(new),
    }
}

/// Extends an unsigned integer to 64 bits.
fn widen(builder: Builder, value: Value) -> Value {
    api::BuildIntCast2(builder, value, value.ty().with_integer_bits(64), 0, UNNAMED)
}

/// Returns the lesser of two unsigned integers.
fn least(builder: Builder, left: Value, right: Value) -> Value {
    if left == right { left } else { builder.select(builder.compare(predicate::ULT, left, right), left, right) }
}
