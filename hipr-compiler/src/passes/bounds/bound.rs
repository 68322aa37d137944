//! The tests that are bounds checks, and which of them follow from others.

use super::extents::Extents;
use crate::llvm::api::{self, Builder, Value};
use crate::llvm::ir::{UNNAMED, opcode, predicate};
use crate::passes::analysis::condition::Test;
use crate::passes::analysis::linear::Linear;
use crate::passes::analysis::relation::Relation;

/// The largest distance between two indexes for which those between them are taken to need no test.
const MAX_SPAN: i64 = 1 << 24;

/// The statement that `index < len`, as unsigned numbers.
#[derive(Clone)]
pub struct Bound {
    pub index: Linear,
    pub len: Value,
}

impl Bound {
    /// Returns the bound that a test checks, if it is one.
    pub fn of(test: Test) -> Option<Self> {
        let (index, len) = index_and_len(test)?;
        matches!(index.ty().integer_bits(), Some(32 | 64)).then(|| Self { index: Linear::of(index), len })
    }

    /// Returns how far this bound's index is above that of `other`, if that is a constant and they have one length.
    fn distance_from(&self, other: &Self) -> Option<i64> {
        (self.len == other.len).then(|| self.index.distance_from(&other.index)).flatten()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.distance_from(other) == Some(0)
    }
}

/// Returns the two sides of a test that `index < len`.
fn index_and_len(test: Test) -> Option<(Value, Value)> {
    match test.comparison()? {
        (index, Relation::ULT, len) => Some((index, len)),
        (len, relation, index) if relation.swapped() == Relation::ULT => Some((index, len)),
        _ => None,
    }
}

/// Inserts the computation of whether all of `tests` pass. The result is never poison.
pub fn all_pass(tests: &[Test], extents: &Extents, builder: Builder) -> Value {
    let mut passes = api::GetBuilderContext(builder).const_int(1, 1);
    // Of the indexes that are extended from 32 bits in one way, and have one length, only the greatest is tested. That takes one
    // instruction for each.
    let mut greatest: Vec<(i32, Value, Value)> = Vec::new();
    for test in essential(tests, extents) {
        let is_extended = |index: Value| {
            [opcode::ZEXT, opcode::SEXT].contains(&index.opcode()) && index.operand(0).ty().integer_bits() == Some(32)
        };
        let Some((index, len)) = index_and_len(test).filter(|&(index, _)| is_extended(index)) else {
            passes = builder.binary(opcode::AND, passes, builder.comes_out(test.condition, test.outcome));
            continue;
        };
        let narrow = api::BuildFreeze(builder, index.operand(0), UNNAMED);
        match greatest.iter_mut().find(|&&mut (extension, other, _)| (extension, other) == (index.opcode(), len)) {
            Some((.., most)) => *most = builder.select(builder.compare(predicate::UGT, narrow, *most), narrow, *most),
            None => greatest.push((index.opcode(), len, narrow)),
        }
    }
    greatest.into_iter().fold(passes, |passes, (extension, len, index)| {
        let is_inside =
            builder.compare(predicate::ULT, api::BuildCast(builder, extension, index, len.ty(), UNNAMED), len);
        builder.binary(opcode::AND, passes, builder.comes_out(is_inside, true))
    })
}

/// Returns `tests` less those that follow from the rest: repeated ones, and those of an index that lies between two
/// others, as `i` does between `i - 1` and `i + 1`.
pub fn essential(tests: &[Test], extents: &Extents) -> Vec<Test> {
    let bounds: Vec<_> = tests.iter().map(|&test| Bound::of(test)).collect();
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
