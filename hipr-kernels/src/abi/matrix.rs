//! What the runtime provides for a [`Pipeline`](crate::matrix::Pipeline) and for [`Matrices`](crate::matrix::Matrices).

/// The threads in the block of a kernel that takes a pipeline.
pub const PIPELINE_THREADS: u32 = 256;

/// The words of a tensor map, which describes a stack of matrices to Hopper's copy engine.
pub const TENSOR_MAP_WORDS: usize = 16;

/// The bytes in each row of the box that one copy through a tensor map moves. They are swizzled in shared memory.
pub const BOX_ROW_BYTES: usize = 128;

/// The rows of that box, which is one layer deep.
pub const BOX_ROWS: usize = 64;

/// Returns the bytes of shared memory that the runtime gives a pipeline. `is_hopper` is whether the device has compute
/// capability 9.0, whichever image it runs.
pub const fn pipeline_bytes(is_hopper: bool) -> usize {
    1024 * if is_hopper { 193 } else { 48 }
}
