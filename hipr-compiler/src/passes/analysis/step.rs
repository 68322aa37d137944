//! Bounds the step of a loop's counter (its induction variable): the amount by which it changes in one iteration.
//!
//! Only constants and the size of the grid go into such a bound. A step that depends on anything else may be 0, and so
//! proves nothing.

use super::flow::reach;
use super::uniformity::{Source, Uniformity};
use crate::llvm::api::{self, Value};
use crate::llvm::ir::opcode;

/// How many instructions deep the search from a counter's next value goes.
const DEPTH: u32 = 12;

/// Returns the largest constant that is accepted as a step or a bound in the type of `value`. It is at most a quarter
/// of the type's range, so that no such step can jump over all the values beyond such a bound.
pub fn largest_constant(value: Value) -> i64 {
    1 << (value.ty().integer_bits().unwrap_or(u64::BITS).clamp(2, 26) - 2)
}

/// The amount that is added to a value in each iteration of a loop. It always has the same sign, and is never 0.
#[derive(Clone, Copy)]
pub struct Step {
    range: Range,
    /// Whether LLVM knows that the counter never wraps, as it does for a `for` loop over a range or a slice.
    pub cannot_wrap: bool,
    /// Whether the counter is advanced by a saturating addition, and so may stop at its type's maximum.
    pub saturates: bool,
}

impl Step {
    /// Returns the step of the phi `counter`, which takes one of `next_values` in each iteration. Returns `None` if no
    /// valid step can be proved.
    pub fn of_counter(
        uniformity: &Uniformity<'_>,
        counter: Value,
        next_values: impl Iterator<Item = Value> + Clone,
    ) -> Option<Self> {
        let cannot_wrap = next_values.clone().all(|next| match next.opcode() {
            opcode::GET_ELEMENT_PTR => api::IsInBounds(next) != 0,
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

    /// Returns the step of `scaling`, a multiplication or a left shift whose first operand has this step. Returns
    /// `None` unless the second operand is a constant and the result is a valid step.
    pub fn scaled_by(self, scaling: Value) -> Option<Self> {
        Self { range: self.range.times(Range::exactly(factor(scaling)?))?, cannot_wrap: false, ..self }.checked(scaling)
    }

    /// Returns the negated step, which is that of `c - x` if `x` has this step.
    pub fn reversed(self) -> Self {
        Self { range: self.range.negated(), ..self }
    }

    pub fn is_up(self) -> bool {
        self.range.least > 0
    }

    /// Returns whether the step's magnitude is at most `size` in a grid of any size.
    pub fn is_at_most(self, size: i64) -> bool {
        !self.range.grows_with_grid && self.range.magnitude() <= size
    }

    /// Returns the step if it is valid for the scalar `value`. A step is not valid if it may be 0, or if it is so large
    /// for the type of `value` that its sign means nothing.
    fn checked(self, value: Value) -> Option<Self> {
        let fits = self.range.magnitude() <= largest_constant(value);
        (fits && value.ty().vector_size().is_none() && (self.range.least > 0 || self.range.most < 0)).then_some(self)
    }
}

/// The inclusive range of signed values that an integer can have in a grid of one block.
#[derive(Clone, Copy)]
struct Range {
    least: i64,
    most: i64,
    /// Whether the values move further from 0 in a larger grid.
    grows_with_grid: bool,
}

impl Range {
    /// The range of the number of blocks along one axis of the grid.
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

    /// Applies `operation` to the ends of two ranges. It must be non-decreasing in both operands when neither is
    /// negative. Returns `None` if either range has negative values, or if `operation` does.
    fn combine(self, other: Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let grows_with_grid = self.grows_with_grid || other.grows_with_grid;
        let (least, most) = (operation(self.least, other.least)?, operation(self.most, other.most)?);
        (self.least >= 0 && other.least >= 0).then_some(Self { least, most, grows_with_grid })
    }

    /// Multiplies this range by a range of factors that are not negative.
    fn times(self, factors: Self) -> Option<Self> {
        match self.most {
            ..0 => self.negated().combine(factors, i64::checked_mul).map(Self::negated),
            0.. => self.combine(factors, i64::checked_mul),
        }
    }

    /// Returns the smallest range that covers all of `ranges`, or `None` if any of them is unknown.
    fn union(mut ranges: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let first = ranges.next()??;
        ranges.try_fold(first, |all, range| {
            let Self { least, most, grows_with_grid } = range?;
            let grows_with_grid = grows_with_grid || all.grows_with_grid;
            Some(Self { least: least.min(all.least), most: most.max(all.most), grows_with_grid })
        })
    }
}

/// Returns the range of `value - counter`, if on every path `value` is `counter` plus or minus something, in one
/// instruction. It looks through selects and phis.
fn offset(uniformity: &Uniformity<'_>, value: Value, counter: Value, depth: u32) -> Option<Range> {
    let depth = depth.checked_sub(1)?;
    let added = |from: u32, by: u32| {
        (value.operand(from) == counter).then(|| range(uniformity, value.operand(by), depth)).flatten()
    };
    let offset = |choice| offset(uniformity, choice, counter, depth);
    match value.opcode() {
        opcode::ADD => added(0, 1).or_else(|| added(1, 0)),
        opcode::SUB => added(0, 1).map(Range::negated),
        opcode::GET_ELEMENT_PTR if value.operands().count() == 2 => added(0, 1),
        opcode::CALL if value.calls_intrinsic(&["uadd.sat"]) => {
            added(0, 1).or_else(|| added(1, 0)).filter(|it| it.least > 0)
        }
        opcode::SELECT => Range::union(value.operands().skip(1).map(offset)),
        opcode::PHI if value != counter => Range::union(value.operands().map(offset)),
        _ => None,
    }
}

/// Returns the range of an integer that is computed only from constants and the size of the grid.
fn range(uniformity: &Uniformity<'_>, value: Value, depth: u32) -> Option<Range> {
    let depth = depth.checked_sub(1)?;
    let operand = |index| range(uniformity, value.operand(index), depth);
    let range = match value.opcode() {
        0 => Range::exactly(value.constant_integers().next()?),
        opcode::FREEZE => operand(0)?,
        opcode::ZEXT => operand(0).filter(|range| range.least >= 0)?,
        // This is the result of a `*.with.overflow` intrinsic. The pair's other field is one bit wide, and too narrow
        // for any step.
        opcode::EXTRACT_VALUE if value.ty().integer_bits()? > 1 => operand(0)?,
        opcode::MUL => operand(0)?.times(operand(1)?)?,
        opcode::SHL => operand(0)?.times(Range::exactly(factor(value)?))?,
        opcode::LSHR | opcode::UDIV => operand(0)?.combine(Range::exactly(factor(value)?), i64::checked_div)?,
        opcode::SELECT => Range::union([operand(1), operand(2)].into_iter())?,
        // The only value that a kernel loads from the driver's memory is the size of its grid.
        opcode::LOAD if uniformity.source_of(value) == Source::Launch => Range::BLOCKS,
        _ if value.calls_intrinsic(uniformity.dialect().grid_size) => Range::BLOCKS,
        _ if value.calls_intrinsic(&["umul.with.overflow"]) => operand(0)?.times(operand(1)?)?,
        _ if value.calls_intrinsic(&["umax"]) => operand(0)?.combine(operand(1)?, |a, b| Some(a.max(b)))?,
        _ => return None,
    };
    let bits = value.ty().integer_bits().unwrap_or(u64::BITS);
    (bits <= u64::BITS && range.magnitude() <= 1 << (bits.clamp(2, 62) - 2)).then_some(range)
}

/// Returns the constant by which a shift, a multiplication or a division scales its first operand.
fn factor(scaling: Value) -> Option<i64> {
    let constant = scaling.operand(1).constant_integers().next()?;
    match scaling.opcode() {
        opcode::SHL | opcode::LSHR => (0..62).contains(&constant).then(|| 1 << constant),
        _ => Some(constant),
    }
}

/// Returns the sign-extended value of an integer constant of at most 64 bits, or `None` for any other value.
pub fn constant(value: Value) -> Option<i64> {
    value.constant_integers().next().filter(|_| matches!(value.ty().integer_bits(), Some(..=64)))
}
