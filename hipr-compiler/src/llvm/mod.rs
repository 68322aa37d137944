//! Bindings to the toolchain's libLLVM, which only the helper process opens.
//!
//! [`api`] has the raw C functions and their handle types, [`ir`] adds Rust methods to those handles, and [`dialect`]
//! has the names that differ by vendor.

pub mod api;
pub mod dialect;
pub mod ir;
