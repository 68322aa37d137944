//! From an optimised module to PTX.

pub mod barrier;
mod text;
pub mod wide_copy;
pub mod workarounds;
