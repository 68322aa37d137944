//! Which thread of which block this OS thread is running.

use crate::abi::executor::BLOCK;
pub use crate::abi::executor::thread_rank;

#[inline(always)]
pub fn thread_index() -> [u32; 3] {
    let (rank, [width, height, depth]) = (thread_rank(), block_dim());
    match (height, depth) {
        (1, 1) => [rank, 0, 0],
        (_, 1) => [rank % width, rank / width, 0],
        _ => [rank % width, rank / width % height, rank / width / height],
    }
}

/// Defines functions that each return one field of the current `BlockPlace`.
macro_rules! block_facts {
    ($($function:ident: $type:ty = $field:ident;)*) => {$(
        #[inline(always)]
        pub fn $function() -> $type {
            BLOCK.with(|block| block.get().$field)
        }
    )*};
}

block_facts! {
    block_index: [u32; 3] = index;
    block_rank: usize = rank;
    block_dim: [u32; 3] = dim;
    block_size: u32 = size;
    grid_dim: [u32; 3] = grid_dim;
    block_count: usize = count;
    wave_size: u32 = wave_size;
}

/// Whether a row of the grid's blocks is sure to have fewer than 2^32 threads. The CPU device does not promise that.
#[inline(always)]
pub fn grid_rows_are_narrow() -> bool {
    false
}

/// Returns false, since only a GPU has compact entries.
#[inline(always)]
pub fn is_compact() -> bool {
    false
}

/// Returns false, since stable Rust cannot tell whether a value is a constant.
#[inline(always)]
pub fn is_constant(_value: usize) -> bool {
    false
}
