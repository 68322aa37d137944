//! The public functions. Each checks its arguments, allocates scratch and launches the kernels.

#[cfg(feature = "attention")]
mod attention;
#[cfg(feature = "reduce")]
mod by_key;
mod combiner;
#[cfg(feature = "matmul")]
mod factor;
#[cfg(feature = "generic")]
mod for_each;
#[cfg(feature = "histogram")]
mod histogram;
#[cfg(feature = "generic")]
mod indexed;
#[cfg(all(feature = "generic", feature = "sort"))]
mod keyed;
#[cfg(feature = "reduce")]
mod map_reduce;
#[cfg(feature = "matmul")]
mod matmul;
mod number;
mod operator;
mod origin;
#[cfg(feature = "matmul")]
mod precision;
#[cfg(feature = "generic")]
mod pyramid;
#[cfg(feature = "reduce")]
mod reduce;
#[cfg(feature = "scan")]
mod scan;
mod scanner;
#[cfg(feature = "generic")]
mod search;
#[cfg(feature = "select")]
mod select;
#[cfg(feature = "sort-keys")]
mod sort;
#[cfg(feature = "generic")]
mod tally;
mod types;

use hipr::{Buffer, DeviceCopy, Error, Result, Stream};

use crate::kernels::tuning::Tuning;
use crate::kernels::tuning::grid::STRIDING_THREADS;

#[cfg(feature = "attention")]
pub use attention::{AttentionOptions, Half, attention};
#[cfg(feature = "reduce")]
pub use by_key::reduce_by_key;
pub use combiner::{Combiner, WithIdentity, with_identity};
#[cfg(feature = "matmul")]
pub use factor::{Factor, IntoFactor, tf32, transposed};
#[cfg(feature = "generic")]
pub use for_each::{Visit, for_each};
#[cfg(feature = "histogram")]
pub use histogram::{Binner, IntoBinning, histogram};
#[cfg(feature = "generic")]
pub use indexed::{gather, scatter, scatter_unique};
#[cfg(all(feature = "generic", feature = "sort"))]
pub use keyed::{arg_sort, sort_by_key, top_k, top_k_by_key};
#[cfg(feature = "reduce")]
pub use map_reduce::{Map, Monoid, map_reduce};
#[cfg(feature = "matmul")]
pub use matmul::{Factors, matmul, matmul_with};
pub use number::{Number, Operand};
pub use operator::{IntoOperator, Max, Min, Sum};
#[cfg(feature = "matmul")]
pub use precision::{Precision, Yields};
#[cfg(feature = "reduce")]
pub use reduce::{arg_max, arg_min, max, min, reduce, reduce_segments, sum};
#[cfg(feature = "scan")]
pub use scan::{Initial, exclusive_scan, exclusive_scan_in_place, inclusive_scan, inclusive_scan_in_place};
pub use scanner::Scanner;
#[cfg(feature = "generic")]
pub use search::{binary_search, lower_bound, partition_points, upper_bound};
#[cfg(feature = "select")]
pub use select::{IntoPredicate, Selector, partition, partition_flagged, run_length_encode, select, select_flagged};
#[cfg(feature = "sort-keys")]
pub use sort::{Order, sort, sorted};
#[cfg(feature = "sort")]
pub use sort::{sort_bits, sort_pairs, sorted_pairs};
pub use types::{DeviceValue, DoubleBuffer, KeyValue};

/// The most blocks of a kernel that strides over its tiles. Every device accepts this many along x.
const MOST_TILES: usize = 1 << 22;

/// Returns [`Error::InvalidArgument`] unless `holds` is true.
fn require(holds: bool, action: &'static str, reason: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::InvalidArgument { action, reason: reason() }) }
}

/// Returns the tuning of the kernels that run on a stream.
fn tuning(stream: &Stream) -> Tuning {
    let properties = stream.device().properties();
    Tuning::of(properties.vendor(), properties.wave_size as usize)
}

/// Makes a short buffer of `len` copies of a value of any type, without waiting for the stream's earlier work.
fn copies<T: DeviceCopy>(stream: &Stream, value: T, len: usize) -> Result<Buffer<T>> {
    stream.duplicate(&stream.pinned(&vec![value; len])?)
}

/// Returns the number of threads for a kernel that is faster if each has several of its `len` outputs.
fn striding(stream: &Stream, len: usize) -> usize {
    len.min(stream.device().properties().multiprocessors as usize * STRIDING_THREADS)
}
