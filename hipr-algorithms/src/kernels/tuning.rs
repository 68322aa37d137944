//! Tuning parameters: how much work each thread and block takes. Results are correct with any values that keep the
//! rules given here.
//!
//! What may differ between families of GPU is in [`Tuning`]. The rest fixes the shape of a kernel, and so is the same on all:
//!
//! - `*_THREADS` is the size of a block. It must be a multiple of 64, so that a block has whole waves on every target.
//! - `*_MIN_BLOCKS` is how many blocks must fit on a multiprocessor at once, which limits a thread's registers.

use hipr::Vendor;

/// The parameters of one family of GPU. A kernel and the host code that launches it must use the same.
///
/// Each `*_bytes` is the size of one thread's share of a tile.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// A multiple of 16. A look-back passes only one tile for each lane in each trip to memory, so large tiles keep it short.
    pub scan_bytes: usize,
    pub select_bytes: usize,
    /// At most [`MOST_SORT_BYTES`].
    pub sort_bytes: usize,
    /// The same when keys have values. A thread then also holds a value and a slot for each key.
    pub sort_pair_bytes: usize,
    pub histogram_blocks_per_multiprocessor: usize,
}

impl Tuning {
    /// These values were the fastest on an H200.
    const NVIDIA: Self = Self {
        scan_bytes: 128,
        select_bytes: 128,
        sort_bytes: 88,
        sort_pair_bytes: 80,
        histogram_blocks_per_multiprocessor: 4,
    };
    /// For GCN and CDNA, which have 64 lanes. These values were not timed. With a larger tile the sort needs scratch, and a
    /// multiprocessor's 64 KiB of shared memory hold two blocks of a histogram.
    const CDNA: Self =
        Self { sort_bytes: 64, sort_pair_bytes: 64, histogram_blocks_per_multiprocessor: 2, ..Self::NVIDIA };
    /// For RDNA, which has 32 lanes, and twice the shared memory in each multiprocessor. These were not timed either.
    const RDNA: Self = Self { histogram_blocks_per_multiprocessor: 4, ..Self::CDNA };

    /// The tuning of a device. The CPU has that of the AMD family with as many lanes.
    #[inline(always)]
    pub const fn of(vendor: Option<Vendor>, wave_size: usize) -> Self {
        match (vendor, wave_size) {
            (Some(Vendor::Nvidia), _) => Self::NVIDIA,
            (_, 64) => Self::CDNA,
            _ => Self::RDNA,
        }
    }

    /// The tuning of the device that runs the calling kernel. On a GPU it is a constant.
    #[inline(always)]
    pub fn current() -> Self {
        Self::of(hipr::vendor(), hipr::wave_size())
    }
}

/// The smallest wave size of any target. It bounds the number of waves in a block.
pub const FEWEST_LANES: usize = 32;

/// The most items that a thread holds at once.
pub const MOST_ITEMS: usize = 64;

/// How many items of `size` bytes fit in a thread's share of `bytes`, clamped to `1..=MOST_ITEMS`.
#[inline(always)]
pub const fn items(bytes: usize, size: usize) -> usize {
    match bytes.checked_div(size) {
        None | Some(0) => 1,
        Some(items @ ..MOST_ITEMS) => items,
        _ => MOST_ITEMS,
    }
}

pub const REDUCE_THREADS: usize = 256;
/// NVIDIA rounds this limit down to the registers of 8 blocks. With that few, CDNA would spill.
pub const REDUCE_MIN_BLOCKS: u32 = 7;
/// How many loads a thread of a reduction or a histogram has in flight at once.
pub const STREAM_LOADS: usize = 4;
/// A thread that maps and reduces makes fewer loads at once, if those bring this many bytes.
pub const STREAM_BYTES: usize = 64;

/// How many items of a pyramid's level have one total in the next.
pub const FAN: usize = 8;

/// How many bytes ahead of its own tile a block of a scan, a selection or a sort prefetches.
pub const PREFETCH_DISTANCE: usize = 4 << 20;
/// The same for each of the two inputs of a sort of pairs.
pub const PAIR_PREFETCH_DISTANCE: usize = 1536 << 10;
/// The distance in bytes between the addresses that a block prefetches.
pub const PREFETCH_STRIDE: usize = 128;

pub const SCAN_THREADS: usize = 512;
pub const SCAN_MIN_BLOCKS: u32 = 2;

pub const SELECT_THREADS: usize = 512;
pub const SELECT_MIN_BLOCKS: u32 = 2;

pub const HISTOGRAM_THREADS: usize = 512;
/// The number of counters in a histogram block's shared memory. With 32 copies of 256 bins, lanes that count bytes have
/// no bank conflicts.
pub const HISTOGRAM_COUNTERS: usize = 32 * 256;

/// The size of a sort's block, which needs at least one thread for each of the 256 digits.
pub const SORT_THREADS: usize = 384;
pub const SORT_MIN_BLOCKS: u32 = 2;
/// The largest share of a sort's tile that a thread has in any family. The tile, 1 KiB of counters for each wave and 2 KiB of
/// offsets must together fit in 48 KiB of shared memory.
pub const MOST_SORT_BYTES: usize = 88;
/// How many earlier tiles' status words a thread of a sort loads at once in its look-back.
pub const SORT_LOOK_BACK: usize = 4;

/// The most keys of a short sort. Each block holds 8 bytes of shared memory for each of them.
pub const SHORT_SORT_KEYS: usize = 4096;
pub const SHORT_SORT_THREADS: usize = 512;
/// How many keys each block of a short sort places. The block needs at least two threads for each.
pub const SHORT_SORT_BLOCK_KEYS: usize = 32;

/// The size of a matrix product's block, along x and y.
pub const MATMUL_THREADS: [usize; 2] = [16, 8];
/// How many columns and rows of the product each thread computes. Both must be multiples of 4.
pub const MATMUL_SUMS: [usize; 2] = [8, 16];
pub const MATMUL_MIN_BLOCKS: u32 = 2;
/// The depth of a slab: how many products are added to each sum between two barriers.
pub const MATMUL_DEPTH: usize = 8;

/// Parameters that affect only the grid that the host chooses, and not the kernels' code.
pub mod grid {
    /// With at least this many rows, each thread of a `for_each` takes a run of them. Fewer might then leave a GPU idle.
    pub const RUN_ROWS: usize = 1 << 20;
    /// The most threads of a gather, for each multiprocessor. Each thread of a longer one takes several items.
    pub const STRIDING_THREADS: usize = 1 << 14;
    /// The most threads of a kernel that strides over its input.
    pub const MOST_THREADS: usize = 1 << 31;
    /// A sort is a short one only if it has at most this many pairs of keys for each multiprocessor.
    pub const SHORT_SORT_PAIRS: usize = 1 << 18;
    /// A reduction gives each block at least this many bytes, so an input up to this size takes one launch.
    pub const REDUCE_BLOCK_BYTES: usize = 32 << 10;
    /// The most blocks in the first round of a reduction.
    pub const REDUCE_BLOCKS: usize = 4096;
    /// If segments are shorter than this on average, each is reduced by a wave instead of a block.
    pub const SHORT_SEGMENT_BYTES: usize = 8 << 10;
    /// A histogram gives each block at least this many bytes, to amortise the clearing of its counters.
    pub const HISTOGRAM_BLOCK_BYTES: usize = 32 << 10;
}
