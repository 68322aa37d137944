//! Other compilers' kernels, and what joins hipr to other crates. Each crate is behind a feature of its name.

mod external;
#[cfg(feature = "hip-runtime-sys")]
mod hip_runtime_sys;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "ndarray")]
mod ndarray;

pub use external::{ExternalKernel, ExternalLaunch, ExternalModule};
#[cfg(feature = "mpi")]
pub use mpi::Exchange;
