//! NVIDIA GPUs.

mod agreeing;
mod atomic;
mod attendance;
mod cache;
pub mod clock;
pub mod half;
mod index;
pub mod integer;
mod lanes;
pub mod math;
#[macro_use]
pub mod matrix;
#[macro_use]
pub mod pipeline;
pub mod rounding;
pub mod surface;
mod sync;
pub mod texture;
mod wgmma;

pub use agreeing::*;
pub(crate) use atomic::{atomic_add_flushes, register, scope_name, update_ir};
pub use attendance::*;
pub use cache::*;
pub use index::*;
pub use lanes::*;
pub use sync::*;
