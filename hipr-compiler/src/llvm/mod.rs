//! Bindings to the toolchain's libLLVM, which only the helper process opens.

pub mod api;
pub mod dialect;
pub mod ir;
mod types;
