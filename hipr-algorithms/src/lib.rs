//! Device-wide algorithms for hipr, written in safe Rust on its public API.

#![forbid(unsafe_code)]
#![cfg_attr(hipr_device, no_std)]
