//! The host half of hipr.
//!
//! A launch goes down through these files and never turns back: `argument` collects its words and borrows, `launch`
//! and `grid` check it, `queue` orders it by what `tracker` knows, and a `backend` hands it to the driver. A copy takes
//! the same way from `transfer`.

mod allocator;
mod argument;
mod array;
mod backend;
mod borrows;
mod buffer;
mod cache;
mod context;
mod cooperative;
mod device;
mod driver;
mod error;
mod event;
mod external;
mod fork;
mod future;
mod graph;
mod grid;
#[cfg(feature = "hip-runtime-sys")]
mod hip_runtime_sys;
mod interop;
mod kernel;
mod launch;
mod memory;
#[cfg(feature = "mpi")]
mod mpi;
mod multi_grid;
#[cfg(feature = "ndarray")]
mod ndarray;
mod output;
mod panics;
mod pinned;
mod queue;
mod ranges;
#[cfg(feature = "sim")]
pub mod sim;
mod stream;
mod tracker;
mod transfer;
mod unreported;
mod view;
mod work;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use argument::Argument;
pub use array::*;
pub use borrows::Borrows;
pub use buffer::Buffer;
pub use device::{Device, DeviceKind, MemoryUsage, Properties};
pub use driver::Driver;
pub use error::{Error, Result};
pub use event::Event;
pub use external::{ExternalKernel, ExternalLaunch, ExternalModule};
pub use future::{Completion, Download};
pub use graph::Graph;
pub use grid::Extent;
pub use interop::{DevicePtr, RawStream};
pub use launch::{HasGrid, Launch, Occupancy};
#[cfg(feature = "mpi")]
pub use mpi::Exchange;
pub use multi_grid::{CommonView, launch_multi_grid};
pub use pinned::Pinned;
pub use stream::Stream;
pub use view::{View, ViewMut, ViewMut2d};

/// The host's share of the crate's prelude.
pub(crate) mod prelude {
    pub use super::{Array1d, Array2d, Array3d, Buffer, Device, Event, Pinned, Stream, View, ViewMut};
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use super::argument::{Argument, Arguments};
    pub use super::kernel::{Kernel, Module};
    pub use super::launch::Launch;
}

/// Takes a lock, poisoned or not: no user's code runs under ours, and `Drop` must not panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Logs an error that has nobody to return to. A driver's lasting faults come back from the next call anyway.
fn log_failure(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "ignored");
    }
}
