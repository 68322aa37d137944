//! The last steps of a device build, which differ by vendor.

pub mod amdgcn;
mod clamp;
mod common;
pub mod nvptx;
pub mod opaque;
pub mod workaround;
