//! The host half of hipr.
//!
//! These are its layers, from the top. Each imports only those below it, which `cargo xtask lint` checks.
//!
//! | Layer | Job |
//! |---|---|
//! | `interop` | Other compilers' kernels, and conversions for other crates |
//! | `launch` | Binds a kernel's arguments, and checks its launch against the device |
//! | `device` | The handles that programs hold: `Driver`, `Device`, `Stream`, `Event`, `Graph` |
//! | `memory` | Buffers, views and arrays, their copies, and the bytes that each piece of work uses |
//! | `context` | What the handles to one device share: its allocator and its loaded kernels |
//! | `schedule` | Orders work across streams, and learns of its panics and its output |
//! | `backend` | Calls HIP, CUDA or the CPU device, and checks nothing |
//! | `kernel` | A kernel as the macros embed it |
//! | `common` | Errors and small utilities |

mod backend;
mod common;
mod context;
mod device;
mod interop;
mod kernel;
mod launch;
mod memory;
mod schedule;

pub use backend::{DeviceKind, Properties};
pub use common::{Error, Result};
pub use context::MemoryUsage;
#[cfg(feature = "sim")]
pub use device::sim;
pub use device::{Completion, Device, Download, Driver, Event, Graph, RawStream, Stream};
#[cfg(feature = "mpi")]
pub use interop::Exchange;
pub use interop::{ExternalKernel, ExternalLaunch, ExternalModule};
pub use launch::{Argument, CommonView, Extent, HasGrid, Launch, Occupancy, launch_multi_grid};
pub use memory::array::*;
pub use memory::{Borrows, Buffer, DevicePtr, Pinned, View, ViewMut, ViewMut2d};

/// The host's share of the crate's prelude.
pub(crate) mod prelude {
    pub use super::{Array1d, Array2d, Array3d, Buffer, Device, Event, Pinned, Stream, View, ViewMut};
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use super::kernel::{Kernel, Module};
    pub use super::launch::{Argument, Arguments, Launch};
}
