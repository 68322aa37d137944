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
    /// How many times the grid has met those of other devices.
    pub meetings: Line,
    /// The call that the last block to come to a barrier was at, in a kernel whose barriers are checked.
    pub call: u64,
}

impl GridHeader {
    /// The size of the memory for a grid, this header included.
    pub const fn bytes_for(blocks: usize) -> usize {
        size_of::<Self>() + 2 * blocks * MAX_COLLECTIVE_BYTES
    }
}

/// Where one grid of a multi-grid shows how far it has come, in mapped host memory. Two sets of slots follow the last
/// post, each of [`MAX_COLLECTIVE_BYTES`] a grid.
#[repr(C, align(128))]
pub struct Post {
    /// The last meeting that the grid has come to.
    pub arrived: u32,
    /// The host sets this to 1 once the grid has ended, or has failed to start.
    pub ended: u32,
    /// What the grid came to its last even and odd meetings for, which must be the same in every grid.
    pub calls: [u64; 2],
}

impl Post {
    /// The message with which a grid panics if one that it waits for has ended.
    pub const ENDED_EARLY: &str = "another device's grid ended without reaching this barrier";

    /// The size of the posts and the slots of a multi-grid.
    pub const fn bytes_for(grids: usize) -> usize {
        grids * (size_of::<Self>() + 2 * MAX_COLLECTIVE_BYTES)
    }
}

/// The words that give a grid its place in a multi-grid.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Membership {
    /// A post for each grid, if there are several.
    pub posts: *mut Post,
    /// This grid's number.
    pub id: usize,
    /// The number of grids.
    pub count: usize,
    /// The threads of the grids before this one.
    pub threads_before: usize,
    /// The threads of all the other grids.
    pub threads_elsewhere: usize,
}

impl Membership {
    /// That of a grid launched by itself.
    pub const ALONE: Self =
        Self { posts: core::ptr::dangling_mut(), id: 0, count: 1, threads_before: 0, threads_elsewhere: 0 };
}
