//! What is written once for both vendors.

mod atomic;
mod index;
mod memory;

pub use atomic::*;
pub use index::*;
pub use memory::*;
