//! NVIDIA GPUs.

mod atomic;
mod index;
mod lanes;
mod sync;

pub(crate) use atomic::{register, scope_name, update_ir};
pub use index::*;
pub use lanes::*;
pub use sync::*;
