//! The public functions. Each checks its arguments, allocates scratch and launches the kernels.

#[cfg(feature = "histogram")]
mod histogram;
#[cfg(feature = "matmul")]
mod matmul;
mod number;
mod operator;
#[cfg(feature = "reduce")]
mod reduce;
#[cfg(feature = "scan")]
mod scan;
#[cfg(feature = "select")]
mod select;
#[cfg(feature = "sort-keys")]
mod sort;
mod types;

use hipr::{Error, Result, Stream};

use crate::kernels::tuning::Tuning;

#[cfg(feature = "histogram")]
pub use histogram::{IntoBinning, histogram};
#[cfg(feature = "matmul")]
pub use matmul::matmul;
pub use number::Number;
pub use operator::{IntoOperator, Max, Min, Sum};
#[cfg(feature = "reduce")]
pub use reduce::{arg_max, arg_min, max, min, reduce, reduce_segments, sum};
#[cfg(feature = "scan")]
pub use scan::{Initial, exclusive_scan, inclusive_scan};
#[cfg(feature = "select")]
pub use select::{IntoPredicate, partition, partition_flagged, run_length_encode, select, select_flagged};
#[cfg(feature = "sort-keys")]
pub use sort::{Order, sort, sorted};
#[cfg(feature = "sort")]
pub use sort::{sort_bits, sort_pairs, sorted_pairs};
pub use types::{DeviceValue, DoubleBuffer, KeyValue};

/// Returns [`Error::InvalidArgument`] unless `holds` is true.
fn require(holds: bool, action: &'static str, reason: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::InvalidArgument { action, reason: reason() }) }
}

/// Returns the tuning of the kernels that run on a stream.
fn tuning(stream: &Stream) -> Tuning {
    let properties = stream.device().properties();
    Tuning::of(properties.vendor(), properties.wave_size as usize)
}
