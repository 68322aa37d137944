//! AMD GPUs.

mod atomic;
mod attendance;
pub mod clock;
pub mod half;
mod index;
pub mod integer;
mod lanes;
pub mod math;
pub mod matrix;
pub mod rounding;
mod transpose;
#[macro_use]
pub mod surface;
mod sync;
pub mod texture;

pub(crate) use atomic::{atomic_add_flushes, scope_name, update_ir};
pub use attendance::*;
pub use index::*;
pub use lanes::*;
pub use sync::*;
