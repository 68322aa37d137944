//! Device-wide algorithms for hipr, written in safe Rust on its public API.
//!
//! Each algorithm is one call, which queues work on a stream (or on a device's default stream) and returns without
//! waiting. It takes buffers or views of any offset and length, and gets its scratch from the device's allocator.
//!
//! ```
//! use hipr_algorithms::{Order, Sum, exclusive_scan, sort, sum};
//!
//! # fn main() -> hipr::Result<()> {
//! let gpu = hipr::Device::best()?;
//! let mut numbers = gpu.upload(&[3, -1, 2])?;
//! let mut sums = gpu.zeros(3)?;
//! sort(&gpu, &mut numbers, Order::Ascending)?;
//! let total = sum(&gpu, &numbers)?;
//! // The total goes from one call to the next without leaving the device.
//! exclusive_scan(&gpu, &numbers, &mut sums, &total, Sum)?;
//! assert_eq!((total.get()?, sums.to_vec()?), (4, vec![4, 3, 5]));
//! # Ok(()) }
//! ```
//!
//! # Closures
//!
//! [`for_each`] and [`map_reduce`] call a closure with the elements of any tuple of buffers and views. A closure can also be
//! the [operator](Combiner), the [predicate](Selector), the [binning](Binner) or the [key](sort_by_key) of the other
//! algorithms, for items of any `DeviceCopy` type.
//!
//! ```
//! use hipr_algorithms::{Sum, for_each, map_reduce};
//!
//! # fn main() -> hipr::Result<()> {
//! let gpu = hipr::Device::best()?;
//! let (x, mut y, a) = (gpu.upload(&[1.0f32, 2.0])?, gpu.upload(&[1.0f32, 0.0])?, 2.0f32);
//! for_each(&gpu, (&x, &mut y), hipr::closure!(|x, y| *y += a * x))?;
//! assert_eq!(map_reduce(&gpu, &y, hipr::closure!(|y| y * y), Sum)?.get()?, 25.0);
//! # Ok(()) }
//! ```
//!
//! The kernels for closures, for your own types, and for functions such as [`gather`] that take any type, are built with the
//! crate that calls them. If that crate has no `hipr::closure!` and no `#[hipr::device]` item, it needs the line
//! `hipr::find_instances!();`.
//!
//! # Your own operator
//!
//! An [`Operator`] can say that it is commutative or exact, which a closure cannot. This one composes affine maps
//! `x * a + b`, and is not commutative:
//!
//! ```
//! #[hipr::device]
//! #[derive(Clone, Copy, hipr::DeviceCopy)]
//! struct Then;
//!
//! #[hipr::device]
//! impl hipr_algorithms::Operator for Then {
//!     type Value = [f32; 2];
//!     fn identity(self) -> [f32; 2] { [1.0, 0.0] }
//!     fn combine(self, [a, b]: [f32; 2], [c, d]: [f32; 2]) -> [f32; 2] { [a * c, b * c + d] }
//! }
//!
//! # fn main() -> hipr::Result<()> {
//! let gpu = hipr::Device::best()?;
//! let steps = gpu.upload(&[[2.0, 1.0], [3.0, 0.0]])?;
//! assert_eq!(hipr_algorithms::reduce(&gpu, &steps, Then)?.get()?, [6.0, 3.0]);
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]
#![cfg_attr(hipr_device, no_std)]
#![cfg_attr(
    not(all(
        feature = "histogram",
        feature = "matmul",
        feature = "reduce",
        feature = "scan",
        feature = "select",
        feature = "sort"
    )),
    allow(dead_code, unused_imports, reason = "the algorithms share their helpers")
)]

#[cfg(not(hipr_device))]
mod host;
#[cfg(all(feature = "image", not(hipr_device)))]
pub mod image;
pub mod kernels;
#[cfg(all(feature = "random", not(hipr_device)))]
pub mod random;

#[cfg(not(hipr_device))]
pub use host::*;
pub use kernels::compaction::Predicate;
pub use kernels::counting::{Binning, Bytes};
#[cfg(feature = "matmul")]
pub use kernels::multiply::{AsStored, Orientation, Transposed};
pub use kernels::operator::Operator;
