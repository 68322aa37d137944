//! Identifies what a thread is doing at a barrier or a shuffle, so that a group's threads can be checked to agree.
//!
//! The place in the source is not enough to tell calls apart: one line of a generic helper can be a call on any group,
//! with any type.

use super::Shuffle;

/// One of the steps that collectives are made of.
#[derive(Clone, Copy)]
pub enum Step {
    /// The barrier of a group within a wave.
    LanesSync,
    /// A ballot, or a query of the active lanes.
    Vote,
    /// A search for the lanes that hold the same value.
    Matching,
    /// A move of values between lanes.
    Shuffle(Shuffle),
    /// The barrier of a block's `sync`, or the one that ends a collective of the block.
    BlockSync,
    /// The barrier after which all of a block's threads read the values that its waves have written.
    BlockShare,
    /// The barrier after which only a block's first thread reads its waves' values, for a reduction over the grid.
    BlockGather,
    /// A grid's barrier.
    GridSync,
    /// A grid's barrier that is part of a multi-grid's barrier.
    MultiGridSync,
    /// A grid's barrier that is part of a multi-grid's barrier, at which the grids exchange the totals of a scan.
    MultiGridScan,
    /// A block of a cooperative launch returning from the kernel, which is checked as one more barrier.
    Return,
    /// An operation on matrix fragments, which needs every lane of a full wave, or a step of a pipeline.
    Matrix,
}

/// A [`Step`], the size of the values that it moves, and the rank that it broadcasts from, packed in a `u64`. All the
/// threads of a group must agree on it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Purpose(pub u64);

impl Purpose {
    /// The value of the low half when the step is not a broadcast. The ranks of threads that are resident at once are
    /// all below it.
    const NO_RANK: u32 = u32::MAX;

    /// The purpose of a step that moves values of type `T`, with no rank.
    #[inline(always)]
    pub fn of<T>(step: Step) -> Self {
        let code: u32 = match step {
            Step::LanesSync => 0,
            Step::Vote => 1,
            Step::Matching => 2,
            Step::BlockSync => 3,
            Step::BlockShare => 4,
            Step::BlockGather => 5,
            Step::GridSync => 6,
            Step::MultiGridSync => 7,
            Step::Return => 8,
            Step::MultiGridScan => 9,
            Step::Matrix => 10,
            Step::Shuffle(kind) => 16 | kind as u32,
        };
        Self(u64::from((size_of::<T>() as u32) << 8 | code) << 32 | u64::from(Self::NO_RANK))
    }

    /// Returns the purpose of the same step as part of a broadcast from `rank`.
    #[inline(always)]
    pub fn with_rank(self, rank: usize) -> Self {
        Self(u64::from(self.kind()) << 32 | u64::from(rank as u32))
    }

    /// The rank to broadcast from, or `None` if the purpose has none.
    #[inline(always)]
    pub fn rank(self) -> Option<u32> {
        Some(self.0 as u32).filter(|&rank| rank != Self::NO_RANK)
    }

    /// Whether the step is [`Step::Matrix`], whose rank stands for its arguments.
    #[cfg(not(hipr_device))]
    pub(crate) fn is_matrix(self) -> bool {
        self.kind() == Self::of::<()>(Step::Matrix).kind()
    }

    /// The high half, which encodes the step and the size of its values but not the rank.
    #[inline(always)]
    pub fn kind(self) -> u32 {
        (self.0 >> 32) as u32
    }
}
