//! The code that AMD and NVIDIA GPUs share.

mod atomic;
mod divergence;
pub mod fragments;
mod guard;
pub mod half_types;
mod index;
mod memory;
pub mod output;
mod share;
mod shared_fill;
mod sync;
mod unwind;

pub use atomic::*;
pub use divergence::*;
pub use index::*;
pub use memory::*;
pub use share::Share;
pub use shared_fill::fill_shared;
pub use sync::*;
pub use unwind::*;
