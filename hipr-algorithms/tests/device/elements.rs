//! Element types that are `DeviceCopy` and not `Pod`, and a way to put them on a device.

use hipr::Result;
use hipr::prelude::*;

use crate::cases::Case;

/// The affine map `x * factor + offset`, modulo 2^32. It has padding.
#[hipr::device]
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
pub struct Affine {
    pub factor: u32,
    pub offset: u32,
    /// Whether it is made of an odd number of random maps.
    pub is_odd: bool,
}

#[hipr::device]
pub const SAME: Affine = Affine { factor: 1, offset: 0, is_odd: false };

/// Composes two maps, which is not commutative.
#[hipr::device]
pub fn then(first: Affine, second: Affine) -> Affine {
    Affine {
        factor: first.factor.wrapping_mul(second.factor),
        offset: first.offset.wrapping_mul(second.factor).wrapping_add(second.offset),
        is_odd: first.is_odd != second.is_odd,
    }
}

/// Makes a map whose factor is odd, so that no product wraps to zero and every map affects a result.
#[hipr::device]
pub fn affine(bits: u32) -> Affine {
    Affine { factor: bits | 1, offset: bits.rotate_left(9), is_odd: true }
}

/// A change to a number.
#[hipr::device]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceCopy)]
pub enum Edit {
    Keep,
    Add(u32),
    Set(u32),
}

/// Makes one edit of two, which is not commutative.
#[hipr::device]
pub fn merge(first: Edit, second: Edit) -> Edit {
    match (first, second) {
        (_, Edit::Keep) => first,
        (Edit::Add(a), Edit::Add(b)) => Edit::Add(a.wrapping_add(b)),
        (Edit::Set(a), Edit::Add(b)) => Edit::Set(a.wrapping_add(b)),
        _ => second,
    }
}

impl Case {
    /// Returns `len` random edits. Few are a `Set`, which hides all before it.
    pub fn edits(&mut self) -> Vec<Edit> {
        let edit = |bits: u32| match bits % 1024 {
            0 => Edit::Set(bits),
            1..100 => Edit::Keep,
            _ => Edit::Add(bits),
        };
        self.items().into_iter().map(edit).collect()
    }

    /// Makes an output of `len` copies of `value`.
    pub fn copies<T: DeviceCopy>(&self, value: T) -> Result<Buffer<T>> {
        self.gpu.upload(&vec![value; self.len])
    }

    /// Asserts that two slices are equal.
    #[track_caller]
    pub fn check_equal<T: PartialEq + std::fmt::Debug>(&self, got: &[T], expected: &[T]) {
        let place = format!("length {} and seed {} on {}", self.len, self.seed, self.gpu);
        assert_eq!(got.len(), expected.len(), "the lengths differ for {place}");
        if let Some(i) = (0..got.len()).find(|&i| got[i] != expected[i]) {
            panic!("item {i} is {:?} and not {:?}, for {place}", got[i], expected[i]);
        }
    }
}
