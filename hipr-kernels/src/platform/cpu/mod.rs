//! The CPU device: kernels as native code, a block at a time on each OS thread.

mod atomic;
mod checker;
pub mod clock;
mod crash;
pub mod executor;
pub mod half;
mod index;
pub mod integer;
mod lanes;
pub mod math;
mod meeting;
mod memory;
pub mod output;
mod rendezvous;
pub mod rounding;
mod scheduler;
mod share;
mod stacks;
pub mod surface;
mod sync;
mod unwind;

pub use atomic::*;
pub use checker::allow_races;
pub use index::*;
pub use lanes::*;
pub use memory::*;
pub use share::Share;
pub use sync::*;
pub use unwind::{is_abandoned, panic_at, spare_element};
