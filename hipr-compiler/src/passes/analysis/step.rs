//! Bounds the amount by which a loop's counter moves in one iteration.
//!
//! Only constants and the size of the grid go into such a bound. A step that depends on anything else may be 0.

use super::flow::reach;
use super::uniformity::{Source, Uniformity};
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

/// How many instructions are followed back from a counter's next value.
const DEPTH: u32 = 12;

/// The largest constant that is taken for a step or a bound of a value's type. It is at most a quarter of the type's
/// range, so that no such step jumps over all the values beyond such a bound.
pub fn largest_constant(value: Value) -> i64 {
    1 << (value.kind().integer_bits().unwrap_or(u64::BITS).clamp(2, 26) - 2)
}

/// The amount that is added to a value in each iteration. It always has the same sign, and is never 0.
#[derive(Clone, Copy)]
pub struct Step {
    range: Range,
    /// Whether LLVM knows that the counter never wraps, as that of a `for` over a range or a slice does not.
    pub cannot_wrap: bool,
    /// Whether the counter may stop at the end of its type.
    pub saturates: bool,
}

impl Step {
    /// The step of a phi that each iteration gives one of `next_values`.
    pub fn of_counter(
        uniformity: &Uniformity<'_>,
        counter: Value,
        next_values: impl Iterator<Item = Value> + Clone,
    ) -> Option<Self> {
        let cannot_wrap = next_values.clone().all(|next| match next.opcode() {
            opcode::ELEMENT_ADDRESS => api::IsInBounds(next) != 0,
            opcode::ADD => api::GetNUW(next) != 0 || api::GetNSW(next) != 0,
            _ => false,
        });
        let choices = |value: Value| {
            let is_choice = [opcode::SELECT, opcode::PHI].contains(&value.opcode()) && value != counter;
            is_choice.then(|| value.operands()).into_iter().flatten()
        };
        let saturates = reach(next_values.clone(), choices).iter().any(|sum| sum.calls_intrinsic(&["uadd.sat"]));
        let range = Range::union(next_values.map(|next| offset(uniformity, next, counter, DEPTH)))?;
        Self { range, cannot_wrap, saturates }.checked(counter)
    }

    /// The step of a product or a left shift, if its first operand has this step and its second is a constant.
    pub fn scaled_by(self, scaling: Value) -> Option<Self> {
        Self { range: self.range.times(Range::exactly(factor(scaling)?))?, cannot_wrap: false, ..self }.checked(scaling)
    }

    /// The step of a value from which one with this step is subtracted.
    pub fn reversed(self) -> Self {
        Self { range: self.range.negated(), ..self }
    }

    pub fn is_up(self) -> bool {
        self.range.least > 0
    }

    /// Whether its magnitude is never above `size`.
    pub fn is_at_most(self, size: i64) -> bool {
        !self.range.grows_with_grid && self.range.magnitude() <= size
    }

    /// Refuses a step that may be 0, or so large for the type of `value` that its sign means nothing.
    fn checked(self, value: Value) -> Option<Self> {
        let fits = self.range.magnitude() <= largest_constant(value);
        (fits && value.kind().lanes().is_none() && (self.range.least > 0 || self.range.most < 0)).then_some(self)
    }
}

/// The signed values that an integer can have in a grid of one block.
#[derive(Clone, Copy)]
struct Range {
    least: i64,
    most: i64,
    /// Whether a larger grid moves them further from 0.
    grows_with_grid: bool,
}

impl Range {
    const BLOCKS: Self = Self { least: 1, most: 1, grows_with_grid: true };

    fn exactly(value: i64) -> Self {
        Self { least: value, most: value, grows_with_grid: false }
    }

    fn magnitude(self) -> i64 {
        self.least.saturating_abs().max(self.most.saturating_abs())
    }

    fn negated(self) -> Self {
        Self { least: self.most.saturating_neg(), most: self.least.saturating_neg(), ..self }
    }

    /// Applies an operation that never decreases in either operand, as long as neither is negative.
    fn combine(self, other: Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let grows_with_grid = self.grows_with_grid || other.grows_with_grid;
        let (least, most) = (operation(self.least, other.least)?, operation(self.most, other.most)?);
        (self.least >= 0 && other.least >= 0).then_some(Self { least, most, grows_with_grid })
    }

    /// Multiplies by a range of factors that are not negative.
    fn times(self, factors: Self) -> Option<Self> {
        match self.most {
            ..0 => self.negated().combine(factors, i64::checked_mul).map(Self::negated),
            0.. => self.combine(factors, i64::checked_mul),
        }
    }

    fn union(mut ranges: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let first = ranges.next()??;
        ranges.try_fold(first, |all, range| {
            let Self { least, most, grows_with_grid } = range?;
            let grows_with_grid = grows_with_grid || all.grows_with_grid;
            Some(Self { least: least.min(all.least), most: most.max(all.most), grows_with_grid })
        })
    }
}

/// What one instruction adds to `counter` to make `value`, on each way there.
fn offset(uniformity: &Uniformity<'_>, value: Value, counter: Value, depth: u32) -> Option<Range> {
    let depth = depth.checked_sub(1)?;
    let added = |from: u32, by: u32| {
        (value.operand(from) == counter).then(|| range(uniformity, value.operand(by), depth)).flatten()
    };
    let offset = |choice| offset(uniformity, choice, counter, depth);
    match value.opcode() {
        opcode::ADD => added(0, 1).or_else(|| added(1, 0)),
        opcode::SUBTRACT => added(0, 1).map(Range::negated),
        opcode::ELEMENT_ADDRESS if value.operands().count() == 2 => added(0, 1),
        opcode::CALL if value.calls_intrinsic(&["uadd.sat"]) => {
            added(0, 1).or_else(|| added(1, 0)).filter(|it| it.least > 0)
        }
        opcode::SELECT => Range::union(value.operands().skip(1).map(offset)),
        opcode::PHI if value != counter => Range::union(value.operands().map(offset)),
        _ => None,
    }
}

/// The range of an integer that is made of constants and the size of the grid.
fn range(uniformity: &Uniformity<'_>, value: Value, depth: u32) -> Option<Range> {
    let depth = depth.checked_sub(1)?;
    let operand = |index| range(uniformity, value.operand(index), depth);
    let range = match value.opcode() {
        0 => Range::exactly(value.constant_integers().next()?),
        opcode::FREEZE => operand(0)?,
        opcode::ZERO_EXTEND => operand(0).filter(|range| range.least >= 0)?,
        // The other field of such a pair is one bit wide, and too narrow for any step.
        opcode::EXTRACT_VALUE if value.kind().integer_bits()? > 1 => operand(0)?,
        opcode::MULTIPLY => operand(0)?.times(operand(1)?)?,
        opcode::SHIFT_LEFT => operand(0)?.times(Range::exactly(factor(value)?))?,
        opcode::UNSIGNED_SHIFT | opcode::UNSIGNED_DIVIDE => {
            operand(0)?.combine(Range::exactly(factor(value)?), i64::checked_div)?
        }
        opcode::SELECT => Range::union([operand(1), operand(2)].into_iter())?,
        // The one thing that a kernel loads from the driver is its grid's size.
        opcode::LOAD if uniformity.source_of(value) == Source::Launch => Range::BLOCKS,
        _ if value.calls_intrinsic(&["nvvm.read.ptx.sreg.nctaid"]) => Range::BLOCKS,
        _ if value.calls_intrinsic(&["umul.with.overflow"]) => operand(0)?.times(operand(1)?)?,
        _ if value.calls_intrinsic(&["umax"]) => operand(0)?.combine(operand(1)?, |a, b| Some(a.max(b)))?,
        _ => return None,
    };
    let bits = value.kind().integer_bits().unwrap_or(u64::BITS);
    (bits <= u64::BITS && range.magnitude() <= 1 << (bits.clamp(2, 62) - 2)).then_some(range)
}

/// The constant by which a shift, a product or a quotient scales its first operand.
fn factor(scaling: Value) -> Option<i64> {
    let constant = scaling.operand(1).constant_integers().next()?;
    match scaling.opcode() {
        opcode::SHIFT_LEFT | opcode::UNSIGNED_SHIFT => (0..62).contains(&constant).then(|| 1 << constant),
        _ => Some(constant),
    }
}
