//! Which thread of which block this OS thread is running.

use core::cell::Cell;

/// What all the threads of a block have in common.
#[derive(Clone, Copy)]
pub(super) struct BlockPlace {
    pub index: [u32; 3],
    pub rank: usize,
    pub dim: [u32; 3],
    pub size: u32,
    pub grid_dim: [u32; 3],
    pub count: usize,
    pub wave_size: u32,
}

impl BlockPlace {
    /// What code outside a kernel sees.
    pub const ALONE: Self =
        Self { index: [0; 3], rank: 0, dim: [1; 3], size: 1, grid_dim: [1; 3], count: 1, wave_size: 32 };
}

std::thread_local! {
    pub(super) static BLOCK: Cell<BlockPlace> = const { Cell::new(BlockPlace::ALONE) };
    pub(super) static THREAD_RANK: Cell<u32> = const { Cell::new(0) };
}

#[inline(always)]
pub fn thread_rank() -> u32 {
    THREAD_RANK.get()
}

#[inline(always)]
pub fn thread_index() -> [u32; 3] {
    let (rank, [width, height, depth]) = (thread_rank(), block_dim());
    match (height, depth) {
        (1, 1) => [rank, 0, 0],
        (_, 1) => [rank % width, rank / width, 0],
        _ => [rank % width, rank / width % height, rank / width / height],
    }
}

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

#[inline(always)]
pub fn grid_rows_are_narrow() -> bool {
    false
}
