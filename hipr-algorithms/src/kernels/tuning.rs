//! How much each thread and block takes on. Results are right with any values that keep the rules given here.
//!
//! They were chosen on an H200. A block's threads are a multiple of 64, so that it has whole waves everywhere.
//! `_BLOCKS` is how many must fit on a multiprocessor, which limits registers. `_BYTES` is a thread's share of a tile.

/// The narrowest wave, which decides how many waves a block can have.
pub const FEWEST_LANES: usize = 32;

/// The most items that a thread holds at once.
pub const MOST_ITEMS: usize = 64;

/// The items of `size` bytes each that fit in a thread's `bytes`.
pub const fn items(bytes: usize, size: usize) -> usize {
    match bytes / size {
        0 => 1,
        items @ ..MOST_ITEMS => items,
        _ => MOST_ITEMS,
    }
}

pub const REDUCE_THREADS: usize = 256;
pub const REDUCE_RESIDENT: u32 = 8;
/// The loads that a thread of a reduction or a histogram has in flight.
pub const STREAM_LOADS: usize = 4;

/// How far ahead of its own tile a block of a scan, selection or sort prefetches, and the bytes between its requests.
pub const AHEAD_BYTES: usize = 4 << 20;
pub const AHEAD_STEP: usize = 128;

pub const SCAN_THREADS: usize = 512;
pub const SCAN_BLOCKS: u32 = 2;
/// A multiple of 16. A look-back passes one wave of tiles in each trip to memory, so large tiles keep it short.
pub const SCAN_BYTES: usize = 128;

pub const SELECT_THREADS: usize = 512;
pub const SELECT_BLOCKS: u32 = 2;
pub const SELECT_BYTES: usize = 128;

pub const HISTOGRAM_THREADS: usize = 512;
/// With 32 copies of 256 bins, no two lanes that count bytes meet in a bank of shared memory.
pub const HISTOGRAM_COUNTERS: usize = 32 * 256;

/// At least one thread for each digit.
pub const SORT_THREADS: usize = 384;
pub const SORT_BLOCKS: u32 = 2;
/// The tile, and 1 KiB for each wave and two more, must fit in 48 KiB.
pub const SORT_BYTES: usize = 80;
/// No more than that. A thread holds a value and a slot beside each key.
pub const SORT_PAIR_BYTES: usize = 64;
/// The earlier tiles that a thread of a sort asks about at once.
pub const SORT_LOOK_BACK: usize = 4;

/// A block's threads along x and y, and each thread's columns and rows, which are multiples of 4.
pub const MATMUL_THREADS: [usize; 2] = [16, 8];
pub const MATMUL_SUMS: [usize; 2] = [8, 16];
pub const MATMUL_BLOCKS: u32 = 2;
/// The products that each sum takes between two barriers.
pub const MATMUL_DEPTH: usize = 8;

/// What only the host's choice of grid depends on.
pub mod grid {
    /// A reduction gives a block at least this many bytes, so up to here it takes one launch.
    pub const REDUCE_BLOCK_BYTES: usize = 32 << 10;
    pub const REDUCE_BLOCKS: usize = 4096;
    /// Segments that are shorter than this on average get a wave each, and not a block.
    pub const SHORT_SEGMENT_BYTES: usize = 8 << 10;
    /// A histogram gives a block at least this many bytes, which repays clearing its counters.
    pub const HISTOGRAM_BLOCK_BYTES: usize = 32 << 10;
    pub const HISTOGRAM_BLOCKS_PER_MULTIPROCESSOR: usize = 4;
}
