//! What hipr kernels call: indices, memory views, groups and intrinsics.

#![no_std]

#[cfg(not(hipr_device))]
extern crate std;

#[doc(hidden)]
pub mod abi;
