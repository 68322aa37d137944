//! `std` on a GPU: all of `core`, the float methods, and the routines that LLVM expects to find.
//!
//! That is enough for crates such as glam to build with their default features.

#![no_std]
#![feature(core_float_math, rustc_attrs)]

mod builtins;
mod float;

pub use core::*;
