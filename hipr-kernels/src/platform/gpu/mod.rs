//! What is written once for both vendors.

mod atomic;
mod guard;
pub mod half_types;
mod index;
mod memory;
pub mod output;
mod share;
mod sync;

pub use atomic::*;
pub use index::*;
pub use memory::*;
pub use share::Share;
pub use sync::*;
