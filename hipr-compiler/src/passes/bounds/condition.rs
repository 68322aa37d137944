//! Takes a branch's condition apart, into the tests that must each come out one way.

use super::extents::Extents;
use crate::llvm::api::Value;
use crate::llvm::ir::opcode;
use crate::passes::analysis::linear::Linear;
use crate::passes::analysis::relation::Relation;
use crate::passes::analysis::step::constant;

/// The largest distance between two indexes for which those between them are taken to need no test.
const MAX_SPAN: i64 = 1 << 24;

/// A value of type `i1`, and how it must come out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Test {
    pub condition: Value,
    pub outcome: bool,
}

impl Test {
    /// Returns tests that all pass exactly when `condition` comes out as `outcome`.
    pub fn all_of(condition: Value, outcome: bool) -> Vec<Self> {
        let is = |operand: u32, value: bool| constant(condition.operand(operand)).is_some_and(|it| (it != 0) == value);
        let both = |first, second| [first, second].map(|it| Self::all_of(condition.operand(it), outcome)).concat();
        match condition.opcode() {
            opcode::AND if outcome => both(0, 1),
            opcode::OR if !outcome => both(0, 1),
            // These selects are `a && b` and `a || b`.
            opcode::SELECT if outcome && is(2, false) => both(0, 1),
            opcode::SELECT if !outcome && is(1, true) => both(0, 2),
            opcode::XOR if is(1, true) => Self::all_of(condition.operand(0), !outcome),
            _ if constant(condition).is_some_and(|it| (it != 0) == outcome) => Vec::new(),
            _ => vec![Self { condition, outcome }],
        }
    }

    /// If this test compares two integers or addresses, returns them and the relation that must hold between them.
    pub fn comparison(self) -> Option<(Value, Relation, Value)> {
        let Self { condition, outcome } = self;
        (condition.opcode() == opcode::ICMP)
            .then(|| (condition.operand(0), Relation::of(condition, outcome), condition.operand(1)))
    }

    /// Returns the bound that this test checks, if it is one.
    pub fn bound(self) -> Option<Bound> {
        let (index, len) = match self.comparison()? {
            (index, Relation::ULT, len) => (index, len),
            (len, relation, index) if relation.swapped() == Relation::ULT => (index, len),
            _ => return None,
        };
        matches!(index.ty().integer_bits(), Some(32 | 64)).then(|| Bound { index: Linear::of(index), len })
    }
}

/// The statement that `index < len`, as unsigned numbers.
#[derive(Clone)]
pub struct Bound {
    pub index: Linear,
    pub len: Value,
}

impl Bound {
    /// Returns how far this bound's index is above that of `other`, if that is a constant and they have one length.
    fn distance_from(&self, other: &Self) -> Option<i64> {
        (self.len == other.len).then(|| self.index.distance_from(&other.index)).flatten()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.distance_from(other) == Some(0)
    }
}

/// Returns `tests` less those that follow from the rest: repeated ones, and those of an index that lies between two
/// others, as `i` does between `i - 1` and `i + 1`.
pub fn essential(tests: &[Test], extents: &Extents) -> Vec<Test> {
    let bounds: Vec<_> = tests.iter().map(|test| test.bound()).collect();
    let follows = |position: usize| {
        let Some(bound) = &bounds[position] else { return tests[..position].contains(&tests[position]) };
        let distances = || bounds.iter().flatten().filter_map(|other| other.distance_from(bound));
        // With a length in the upper half of its type, the outer indexes could both be in bounds by wrapping round.
        let is_between = distances().any(|it| (-MAX_SPAN..0).contains(&it))
            && distances().any(|it| (1..=MAX_SPAN).contains(&it))
            && extents.is_not_negative(bound.len);
        is_between || bounds[..position].iter().flatten().any(|other| other.is_same(bound))
    };
    (0..tests.len()).filter(|&position| !follows(position)).map(|position| tests[position]).collect()
}
