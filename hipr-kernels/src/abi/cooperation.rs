//! The memory through which the blocks of a cooperative launch meet.
//!
//! Each launch has its own, cleared before it starts, so one that panicked halfway through a barrier leaves nothing
//! behind. HIP passes a counter too, but in a record whose layout is private and has changed.

/// The largest value that a block or a grid can combine.
pub const MAX_COLLECTIVE_BYTES: usize = 128;

/// A counter that shares its cache line with nothing.
#[repr(C, align(256))]
pub struct Line(pub u32);

/// The start of a launch's memory. Two sets of slots follow, each of [`MAX_COLLECTIVE_BYTES`] a block.
#[repr(C)]
pub struct GridHeader {
    /// How many times any block has arrived at a barrier. It wraps.
    pub arrivals: Line,
    /// The last barrier that every block has reached, if the grid is large.
    pub opened: Line,
}

impl GridHeader {
    /// The size of the memory for a grid, this header included.
    pub const fn bytes_for(blocks: usize) -> usize {
        size_of::<Self>() + 2 * blocks * MAX_COLLECTIVE_BYTES
    }
}
