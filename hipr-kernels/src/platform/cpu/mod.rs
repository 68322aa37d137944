//! The CPU device: kernels as native code, a block at a time on each OS thread.

mod atomic;
pub mod executor;
mod index;
mod lanes;
mod memory;
mod scheduler;
mod stacks;
mod sync;
mod unwind;

pub use atomic::*;
pub use index::*;
pub use lanes::*;
pub use memory::*;
pub use sync::*;
