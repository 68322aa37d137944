//! Runs AMD GPU code objects on the CPU, behind HIP's C interface.
//!
//! A [`Machine`] is a set of simulated GPUs with a driver of its own. It is stricter than hardware: it faults on any
//! access outside a live allocation, keeps caches stale for as long as it may, and reorders streams, blocks and waves
//! under a seed.
//!
//! ```
//! use hipr_sim::{Config, Gpu, Machine};
//!
//! let machine = Machine::new(Config::new([Gpu::new("gfx942")]))?;
//! let hip = machine.api();
//! let mut memory = std::ptr::null_mut();
//! machine.fail_next("hipMalloc", hip_sys::hipErrorOutOfMemory);
//! // SAFETY: `memory` is valid for a write.
//! let statuses = [(); 2].map(|()| unsafe { (hip.hipMalloc)(&mut memory, 100) });
//! assert_eq!(statuses, [hip_sys::hipErrorOutOfMemory, hip_sys::hipSuccess]);
//! assert_eq!(machine.live().bytes, 100);
//! # Ok::<(), hipr_sim::Error>(())
//! ```
//!
//! [`CodeObject`] reads and disassembles a code object without running it.

// The layers, from the outside in: `driver` implements HIP's functions and queues work, `gpu` holds memory and
// schedules waves, and `isa` executes instructions.
mod config;
mod driver;
mod error;
mod gpu;
mod isa;
mod machine;
mod object;
mod processor;

pub use config::{Config, Gpu};
pub use error::Error;
pub use isa::LoadCounts;
pub use machine::{Hold, Live, Machine};
pub use object::{Argument, CodeObject, Kernel, Line};
