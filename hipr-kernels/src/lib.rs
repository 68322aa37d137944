//! What hipr kernels call: indices, memory views, groups and intrinsics.

#![no_std]

#[cfg(not(hipr_device))]
extern crate std;

#[doc(hidden)]
pub mod abi;
pub mod vector;

pub use half::{bf16, f16};
pub use vector::{Scalar, Vector, Vector2, Vector4};
