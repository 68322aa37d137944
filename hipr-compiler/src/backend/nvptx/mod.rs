//! From an optimised module to PTX.

pub mod barrier;
pub mod wide_copy;
pub mod workarounds;
