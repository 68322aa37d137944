//! What a thread comes to a barrier or a shuffle for.
//!
//! The place in the source does not tell calls apart: one line of a generic helper can be a call on any group, with any type.

use super::Shuffle;

/// One of the steps that collectives are made of.
#[derive(Clone, Copy)]
pub enum Step {
    /// The barrier of a wave or a tile.
    LanesSync,
    /// A ballot, or a query of the active lanes.
    Vote,
    /// A search for the lanes that hold the same value.
    Matching,
    /// A move of values between lanes.
    Shuffle(Shuffle),
    /// The barrier of a block's `sync`, or one that ends its collective.
    BlockSync,
    /// The barrier at which all of a block's threads get its waves' values.
    BlockShare,
    /// The barrier at which its first thread alone does, for the grid.
    BlockGather,
    /// A grid's barrier.
    GridSync,
    /// A grid's barrier for the sake of a multi-grid.
    MultiGridSync,
    /// The same, where the grids trade the totals of a scan.
    MultiGridScan,
    /// What a block of a cooperative launch does when it returns.
    Return,
}

/// A [`Step`], the size of the values that it moves, and the rank that it broadcasts from. A group's threads must agree on it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Purpose(pub u64);

impl Purpose {
    /// The low half where there is no rank. The ranks of threads that are resident at once are all below it.
    const NO_RANK: u32 = u32::MAX;

    /// A step that moves values of type `T`.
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
            Step::Shuffle(kind) => 16 | kind as u32,
        };
        Self(u64::from((size_of::<T>() as u32) << 8 | code) << 32 | u64::from(Self::NO_RANK))
    }

    /// The same step, as part of a broadcast from `rank`.
    #[inline(always)]
    pub fn with_rank(self, rank: usize) -> Self {
        Self(u64::from(self.kind()) << 32 | u64::from(rank as u32))
    }

    /// The rank to broadcast from.
    #[inline(always)]
    pub fn rank(self) -> Option<u32> {
        Some(self.0 as u32).filter(|&rank| rank != Self::NO_RANK)
    }

    /// A number for all but the rank.
    #[inline(always)]
    pub fn kind(self) -> u32 {
        (self.0 >> 32) as u32
    }
}
