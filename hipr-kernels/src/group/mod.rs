//! Sets of threads that can wait for each other.

mod block;
mod grid;
mod lane_mask;
mod wave;

pub use block::{Block, this_block};
pub use grid::Grid;
pub use lane_mask::LaneMask;
pub use wave::{Wave, this_wave, wave_size};

/// A set of threads, as one of them sees it.
pub trait Group: Copy + sealed::Sealed {
    /// The number of threads in the group.
    #[doc(alias = "num_threads")]
    fn size(self) -> usize;

    /// This thread's number in the group, below [`size`](Self::size).
    #[doc(alias = "thread_rank")]
    fn rank(self) -> usize;

    /// Waits for every thread of the group. What each wrote before is then visible to all of them.
    ///
    /// All must reach the same call. If some do not, a GPU may hang, and the CPU device reports it.
    #[doc(alias = "__syncthreads", alias = "__syncwarp", alias = "barrier")]
    #[track_caller]
    fn sync(self);
}

mod sealed {
    pub trait Sealed {}
}
