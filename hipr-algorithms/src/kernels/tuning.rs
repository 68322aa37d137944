//! Tuning parameters: how much work each thread and block takes. Results are correct with any values that keep the
//! rules given here. The values were chosen on an H200.
//!
//! - `*_THREADS` is the size of a block. It must be a multiple of 64, so that a block has whole waves on every target.
//! - `*_MIN_BLOCKS` is how many blocks must fit on a multiprocessor at once, which limits a thread's registers.
//! - `*_BYTES`, for a scan, a selection or a sort, is the size of one thread's share of a tile.

/// The smallest wave size of any target. It bounds the number of waves in a block.
pub const FEWEST_LANES: usize = 32;

/// The most items that a thread holds at once.
pub const MOST_ITEMS: usize = 64;

/// How many items of `size` bytes fit in a thread's share of `bytes`, clamped to `1..=MOST_ITEMS`.
pub const fn items(bytes: usize, size: usize) -> usize {
    match bytes / size {
        0 => 1,
        items @ ..MOST_ITEMS => items,
        _ => MOST_ITEMS,
    }
}

pub const REDUCE_THREADS: usize = 256;
pub const REDUCE_MIN_BLOCKS: u32 = 8;
/// How many loads a thread of a reduction or a histogram has in flight at once.
pub const STREAM_LOADS: usize = 4;

/// How many bytes ahead of its own tile a block of a scan, a selection or a sort prefetches.
pub const PREFETCH_DISTANCE: usize = 4 << 20;
/// The distance in bytes between the addresses that a block prefetches.
pub const PREFETCH_STRIDE: usize = 128;

pub const SCAN_THREADS: usize = 512;
pub const SCAN_MIN_BLOCKS: u32 = 2;
/// A thread's share of a scan's tile, which must be a multiple of 16. A look-back passes only one tile for each lane in
/// each trip to memory, so large tiles keep it short.
pub const SCAN_BYTES: usize = 128;

pub const SELECT_THREADS: usize = 512;
pub const SELECT_MIN_BLOCKS: u32 = 2;
pub const SELECT_BYTES: usize = 128;

pub const HISTOGRAM_THREADS: usize = 512;
/// The number of counters in a histogram block's shared memory. With 32 copies of 256 bins, lanes that count bytes have
/// no bank conflicts.
pub const HISTOGRAM_COUNTERS: usize = 32 * 256;

/// The size of a sort's block, which needs at least one thread for each of the 256 digits.
pub const SORT_THREADS: usize = 384;
pub const SORT_MIN_BLOCKS: u32 = 2;
/// A thread's share of the keys in a sort's tile. The tile, 1 KiB of counters for each wave and 2 KiB of offsets must
/// together fit in 48 KiB of shared memory.
pub const SORT_BYTES: usize = 80;
/// A thread's share of the tile when keys have values. It must not exceed [`SORT_BYTES`], and is smaller because the
/// thread also holds a value and a slot for each key.
pub const SORT_PAIR_BYTES: usize = 64;
/// How many earlier tiles' status words a thread of a sort loads at once in its look-back.
pub const SORT_LOOK_BACK: usize = 4;

/// The size of a matrix product's block, along x and y.
pub const MATMUL_THREADS: [usize; 2] = [16, 8];
/// How many columns and rows of the product each thread computes. Both must be multiples of 4.
pub const MATMUL_SUMS: [usize; 2] = [8, 16];
pub const MATMUL_MIN_BLOCKS: u32 = 2;
/// The depth of a slab: how many products are added to each sum between two barriers.
pub const MATMUL_DEPTH: usize = 8;

/// Parameters that affect only the grid that the host chooses, and not the kernels' code.
pub mod grid {
    /// A reduction gives each block at least this many bytes, so an input up to this size takes one launch.
    pub const REDUCE_BLOCK_BYTES: usize = 32 << 10;
    /// The most blocks in the first round of a reduction.
    pub const REDUCE_BLOCKS: usize = 4096;
    /// If segments are shorter than this on average, each is reduced by a wave instead of a block.
    pub const SHORT_SEGMENT_BYTES: usize = 8 << 10;
    /// A histogram gives each block at least this many bytes, to amortise the clearing of its counters.
    pub const HISTOGRAM_BLOCK_BYTES: usize = 32 << 10;
    pub const HISTOGRAM_BLOCKS_PER_MULTIPROCESSOR: usize = 4;
}
