//! The memory through which the blocks of a cooperative launch synchronise.
//!
//! Each launch has its own, cleared before it starts, so a launch that panicked halfway through a barrier leaves no
//! state behind. HIP passes a barrier counter too, but in a structure whose layout is private and has changed.

/// The size in bytes of the largest value that a collective of a block or a grid accepts.
pub const MAX_COLLECTIVE_BYTES: usize = 128;

/// A counter that has a cache line to itself.
#[repr(C, align(256))]
pub struct Line(pub u32);

/// The start of a cooperative launch's memory. Two sets of slots follow it, each with [`MAX_COLLECTIVE_BYTES`] for
/// every block.
#[repr(C)]
pub struct GridHeader {
    /// How many times any block has arrived at a barrier. It wraps.
    pub arrivals: Line,
    /// The number of the last barrier that every block has reached. Only a large grid uses it, and polls it instead of
    /// `arrivals`.
    pub opened: Line,
    /// How many multi-grid barriers (meetings) this grid has arrived at.
    pub meetings: Line,
    /// A token that identifies the call which the latest block to reach a barrier was at. Only a kernel whose barriers
    /// are checked for divergence uses it.
    pub call: u64,
}

impl GridHeader {
    /// The size of the memory for a grid, this header included.
    pub const fn bytes_for(blocks: usize) -> usize {
        size_of::<Self>() + 2 * blocks * MAX_COLLECTIVE_BYTES
    }
}

/// One grid's progress through the barriers of a multi-grid, in mapped host memory.
///
/// There is a post for each grid. Two sets of slots follow the last one, each with [`MAX_COLLECTIVE_BYTES`] for every
/// grid.
#[repr(C, align(128))]
pub struct Post {
    /// The number of the last multi-grid barrier that the grid has arrived at.
    pub arrived: u32,
    /// The host sets this to 1 once the grid has ended, or has failed to start.
    pub ended: u32,
    /// The grid's `Purpose` at its last even-numbered and odd-numbered barriers. Every grid must have the same.
    pub calls: [u64; 2],
}

impl Post {
    /// The message with which a grid panics if one that it waits for has ended.
    pub const ENDED_EARLY: &str = "another device's grid ended without reaching this barrier";

    /// The size in bytes of the posts and the slots of a multi-grid.
    pub const fn bytes_for(grids: usize) -> usize {
        grids * (size_of::<Self>() + 2 * MAX_COLLECTIVE_BYTES)
    }
}

/// The words of a launch's arguments that describe the grid's position in a multi-grid.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Membership {
    /// A post for each grid, if there are several.
    pub posts: *mut Post,
    /// This grid's number.
    pub id: usize,
    /// The number of grids.
    pub count: usize,
    /// The number of threads in the grids before this one.
    pub threads_before: usize,
    /// The number of threads in all the other grids.
    pub threads_elsewhere: usize,
}

impl Membership {
    /// The membership of a grid that is launched by itself, as a multi-grid of one.
    pub const ALONE: Self =
        Self { posts: core::ptr::dangling_mut(), id: 0, count: 1, threads_before: 0, threads_elsewhere: 0 };
}
