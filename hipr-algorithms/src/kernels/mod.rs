//! The kernels. Launch them through the functions at the crate's root.
//!
//! Those for the built-in numbers, operators, ranges and bins are built with this crate. The others are generic, and are built
//! for the types and closures of a program's calls when that program is. They are public so that its build can name them.

#![allow(clippy::needless_range_loop, reason = "indexing by constants is what keeps an array in registers")]

hipr::module_file!();

mod access;
#[cfg(feature = "attention")]
#[doc(hidden)]
pub mod attention;
mod bin_edge;
pub(crate) mod chain;
pub(crate) mod codec;
pub(crate) mod compaction;
pub(crate) mod counting;
#[cfg(feature = "generic")]
#[doc(hidden)]
pub mod indexed;
#[cfg(feature = "generic")]
mod mapping;
#[cfg(feature = "matmul")]
#[doc(hidden)]
pub mod multiply;
pub(crate) mod operator;
#[cfg(feature = "generic")]
#[doc(hidden)]
pub mod picking;
pub(crate) mod prefix;
mod product;
#[cfg(feature = "generic")]
#[doc(hidden)]
pub mod pyramid;
pub(crate) mod radix;
pub(crate) mod reduction;
#[cfg(feature = "scan")]
#[doc(hidden)]
pub mod scanning;
#[cfg(feature = "generic")]
#[doc(hidden)]
pub mod search;
pub(crate) mod short_sort;
#[cfg(all(feature = "generic", feature = "sort"))]
#[doc(hidden)]
pub mod threshold;
pub(crate) mod tuning;
#[cfg(feature = "generic")]
#[doc(hidden)]
pub mod zipped;

use hipr::prelude::*;

use chain::Link;
use codec::{Bits, Codec};
use compaction::{Predicate, Selection, Tally, Within};
use counting::{Binning, Bytes, Even};
use operator::Operator;
// A crate that lists this one as a device dependency names these in its instances.
#[doc(hidden)]
pub use operator::{Add, Extreme};
use product::staged_len;
use radix::{DIGITS, Digits, Pass};
use reduction::{Ranking, Segments};
use short_sort::{Column, ShortSort};
use tuning::*;

/// Reduces each segment of `input` to one item of `output`.
#[cfg(feature = "reduce")]
#[kernel(block = REDUCE_THREADS)]
pub fn reduce<O: Operator>(operator: O, input: &[O::Value], segments: Segments, output: Cells<O::Value>) {
    reduction::segments(operator, input, &segments, output);
}

/// [`reduce`] for the built-in operators.
#[cfg(feature = "reduce")]
#[kernel(block = REDUCE_THREADS, min_blocks = REDUCE_MIN_BLOCKS, instances(
    <Add<u32>>, <Add<u64>>, <Add<f32>>, <Add<f64>>, <Extreme<u32>>, <Extreme<u64>>, <Extreme<f32>>, <Extreme<f64>>,
))]
pub(crate) fn reduce_numbers<O: Operator>(
    operator: O,
    input: &[O::Value],
    segments: Segments,
    output: Cells<O::Value>,
) {
    reduction::segments(operator, input, &segments, output);
}

/// One round of `arg_min` or `arg_max`: each block writes the best of its `len` keys, and that key's index.
#[cfg(feature = "reduce")]
#[kernel(block = REDUCE_THREADS, instances(<u32>, <u64>))]
pub(crate) fn find_best<B: Bits>(
    ranking: Ranking,
    keys: &[B],
    indices: &[usize],
    len: usize,
    best_keys: Cells<B>,
    best_indices: Cells<usize>,
) {
    reduction::best_key(ranking, (keys, indices), len, (best_keys, best_indices));
}

/// Scans `input` into `output` in one pass, with one tile for each block.
///
/// The initial value is the first item of `stored`, or `initial` if `stored` is empty. `chain` holds the state of the
/// decoupled look-back, and must start as zeros.
#[cfg(feature = "scan")]
#[kernel(block = SCAN_THREADS, uninit_shared, min_blocks = SCAN_MIN_BLOCKS)]
pub fn scan<O: Operator>(
    operator: O,
    inclusive: bool,
    initial: O::Value,
    stored: &[O::Value],
    input: &[O::Value],
    output: Cells<O::Value>,
    chain: Cells<u64>,
    claimed_tile: Shared<u32, 1>,
    totals: Shared<O::Value, { SCAN_THREADS / FEWEST_LANES }>,
) {
    let initial = stored.first().copied().unwrap_or(initial);
    prefix::tile(
        operator,
        Link::claim(operator, chain, *claimed_tile),
        (initial, inclusive),
        (Some(input), output),
        *totals,
    );
}

/// [`scan`] for the built-in operators.
#[cfg(feature = "scan")]
#[kernel(block = SCAN_THREADS, uninit_shared, min_blocks = SCAN_MIN_BLOCKS, instances(
    <Add<u32>>, <Add<u64>>, <Add<f32>>, <Add<f64>>, <Extreme<u32>>, <Extreme<u64>>, <Extreme<f32>>, <Extreme<f64>>,
))]
pub(crate) fn scan_numbers<O: Operator>(
    operator: O,
    inclusive: bool,
    initial: O::Value,
    stored: &[O::Value],
    input: &[O::Value],
    output: Cells<O::Value>,
    chain: Cells<u64>,
    claimed_tile: Shared<u32, 1>,
    totals: Shared<O::Value, { SCAN_THREADS / FEWEST_LANES }>,
) {
    let initial = stored.first().copied().unwrap_or(initial);
    prefix::tile(
        operator,
        Link::claim(operator, chain, *claimed_tile),
        (initial, inclusive),
        (Some(input), output),
        *totals,
    );
}

/// Copies the items that pass `predicate` to the start of `selected`, in order. The other items go to the start of
/// `rejected`, unless it is empty.
#[cfg(feature = "select")]
#[kernel(block = SELECT_THREADS, uninit_shared, min_blocks = SELECT_MIN_BLOCKS)]
pub fn select<P: Predicate>(
    predicate: P,
    input: &[P::Value],
    selected: Cells<P::Value>,
    rejected: Cells<P::Value>,
    tally: Tally,
) {
    compaction::passing(predicate, input, &tally).write(selected, rejected);
}

/// [`select`] for a range of numbers.
#[cfg(feature = "select")]
#[kernel(block = SELECT_THREADS, uninit_shared, min_blocks = SELECT_MIN_BLOCKS, instances(<u32>, <u64>))]
pub(crate) fn select_within<B: Bits>(
    range: Within<B>,
    input: &[B],
    selected: Cells<B>,
    rejected: Cells<B>,
    tally: Tally,
) {
    compaction::passing(range, input, &tally).write(selected, rejected);
}

/// Copies the items whose flags are set to the start of `selected`, in order. The other items go to the start of
/// `rejected`, unless it is empty.
#[cfg(feature = "select")]
#[kernel(block = SELECT_THREADS, uninit_shared, instances(<u32>, <u64>))]
pub(crate) fn select_flagged<B: Bits>(
    flags: &[bool],
    input: &[B],
    selected: Cells<B>,
    rejected: Cells<B>,
    tally: Tally,
) {
    let selection = Selection::new(input, &tally, |start, _| {
        let flags = Selection::<B>::load_alongside(flags, start, false);
        Selection::<B>::mask_where(|i| flags[i])
    });
    selection.write(selected, rejected);
}

/// The first step of run-length encoding: writes the item and the start index of each run of equal items.
#[cfg(feature = "select")]
#[kernel(block = SELECT_THREADS, uninit_shared, instances(<u32>, <u64>))]
pub(crate) fn find_runs<B: Bits>(input: &[B], values: Cells<B>, starts: Cells<usize>, tally: Tally) {
    compaction::runs(input, values, starts, &tally);
}

/// The second step of run-length encoding: turns the runs' start indices into their lengths.
///
/// `runs[0]` is the number of runs, and the last run ends at `end`.
#[cfg(feature = "select")]
#[kernel]
pub(crate) fn measure_runs(runs: &[usize], starts: &[usize], end: usize, lengths: Cells<usize>) {
    let starts = &starts[..runs[0]];
    for i in grid_stride(starts.len()) {
        lengths.set(i, starts.get(i + 1).unwrap_or(&end) - starts[i]);
    }
}

/// Adds the number of samples in each bin to that bin's element of `counts`.
#[cfg(feature = "histogram")]
#[kernel(block = HISTOGRAM_THREADS, uninit_shared)]
pub fn histogram<B: Binning>(
    binning: B,
    samples: &[B::Sample],
    counts: Cells<u64>,
    counters: Shared<u32, HISTOGRAM_COUNTERS>,
) {
    counting::count(samples, (binning.bins(), 1), |sample, _| binning.bin(sample), counts, *counters);
}

/// [`histogram`] for a closure, and samples of any type.
#[cfg(feature = "histogram")]
#[doc(hidden)]
#[kernel(block = HISTOGRAM_THREADS, uninit_shared)]
pub fn histogram_with<T: DeviceCopy, Bin: Fn(T) -> usize>(
    bin: Bin,
    samples: &[T],
    counts: Cells<u64>,
    counters: Shared<u32, HISTOGRAM_COUNTERS>,
) {
    counting::count_any(samples, bin, counts, *counters);
}

/// [`histogram`] for the built-in binnings.
#[cfg(feature = "histogram")]
#[kernel(block = HISTOGRAM_THREADS, uninit_shared, instances(
    <Bytes>, <Even<u8, [u64; 2]>>, <Even<u16, [u64; 2]>>, <Even<u32, [u64; 2]>>,
    <Even<f32, [f64; 2]>>, <Even<f64, [f64; 2]>>,
))]
pub(crate) fn histogram_numbers<B: Binning>(
    binning: B,
    samples: &[B::Sample],
    counts: Cells<u64>,
    counters: Shared<u32, HISTOGRAM_COUNTERS>,
) {
    counting::count(samples, (binning.bins(), 1), |sample, _| binning.bin(sample), counts, *counters);
}

/// Makes the digit histograms for all the passes of a radix sort, reading each key once.
///
/// The count for a digit and a pass is at `counts[digit * size_of::<K>() + pass]`.
#[cfg(feature = "sort-keys")]
#[kernel(block = HISTOGRAM_THREADS, uninit_shared, instances(<u32>, <u64>))]
pub(crate) fn count_digits<K: Bits>(
    codec: Codec,
    digits: Digits,
    keys: &[K],
    counts: Cells<u64>,
    counters: Shared<u32, HISTOGRAM_COUNTERS>,
) {
    let passes = size_of::<K>() as u32;
    let digits_per_pass = DIGITS as u32;
    // Lanes that share a copy of the counters start at different passes, which avoids bank conflicts among them.
    let first = this_block().rank() as u32 / (FEWEST_LANES as u32 / passes);
    let bin = |key: K, i| {
        let pass = (first + i) % passes;
        let (shift, mask) = digits.field(pass);
        (codec.encode(key).bits_from(shift) & mask) * passes + pass
    };
    counting::count(keys, (passes * digits_per_pass, passes), bin, counts, *counters);
}

/// One pass of the onesweep radix sort: orders `keys` by one digit into `sorted_keys`. If `PAIRS`, each key's value
/// moves with it.
#[cfg(feature = "sort-keys")]
#[kernel(block = SORT_THREADS, uninit_shared, min_blocks = SORT_MIN_BLOCKS, instances(<u32, u32, false>, <u64, u32, false>))]
pub(crate) fn sort_pass<K: Bits, V: Bits, const PAIRS: bool>(
    pass: Pass,
    keys: &[K],
    sorted_keys: Cells<K>,
    values: &[V],
    sorted_values: Cells<V>,
) {
    pass.run::<K, V, PAIRS>((keys, sorted_keys), (values, sorted_values));
}

#[cfg(feature = "sort")]
hipr::instantiate!(
    sort_pass<u32, u32, true>,
    sort_pass<u32, u64, true>,
    sort_pass<u64, u32, true>,
    sort_pass<u64, u64, true>,
);

/// Sets each element to its index.
#[cfg(all(feature = "generic", feature = "sort"))]
#[kernel]
pub(crate) fn count_up(indices: Disjoint<usize>) {
    for (i, index) in indices {
        *index = i;
    }
}

/// Sorts a few thousand keys and their values, in one launch.
#[cfg(feature = "sort-keys")]
#[kernel(block = SHORT_SORT_THREADS, uninit_shared)]
pub(crate) fn sort_short(sort: ShortSort, keys: Column, values: Column) {
    sort.run(&keys, &values);
}

/// Sets `c` to `a * b`. Both factors are row-major: `a` has `depth` columns, and `b` has `depth` rows.
#[cfg(feature = "matmul")]
#[kernel(block = (MATMUL_THREADS[0], MATMUL_THREADS[1]), uninit_shared, min_blocks = MATMUL_MIN_BLOCKS)]
pub(crate) fn matmul(
    depth: usize,
    a: &[f32],
    b: &[f32],
    mut c: Disjoint2d<f32, { MATMUL_SUMS[0] }, { MATMUL_SUMS[1] }>,
    staged_a: Shared<Vector4<f32>, { staged_len(1) }>,
    staged_b: Shared<Vector4<f32>, { staged_len(0) }>,
) {
    let a = Slice2d::new(a, depth, c.height());
    let width = c.width();
    for mut tile in c.tiles() {
        let sums = product::tile(a, (b, width), tile.origin(), [*staged_b, *staged_a]);
        tile.for_each(|(i, j), _, c| *c = sums[j][i]);
    }
}
