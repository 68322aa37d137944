//! The CPU device: kernels as native code. What a GPU does in hardware goes to the executor in `hipr-cpu`, through
//! [`abi::executor`](crate::abi::executor).

mod atomic;
mod checker;
pub mod clock;
pub mod half;
mod index;
pub mod integer;
mod lanes;
pub mod math;
pub mod matrix;
mod memory;
pub mod output;
pub mod rounding;
mod share;
pub mod surface;
mod sync;
pub mod texture;
mod unwind;

pub use atomic::*;
pub use checker::allow_races;
pub use index::*;
pub use lanes::*;
pub use memory::*;
pub use share::Share;
pub use sync::*;
pub use unwind::{is_abandoned, panic_at, spare_element};
